"""Paths as users type them: homes, folders and wildcards."""

import glob
import logging
import os
import re
import shutil
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from crnn.errors import CrnnError

log = logging.getLogger(__name__)

_READABLE = """.jpg .jpeg .png .bmp .tif .tiff .webp .gif .jfif .pgm .ppm .avif .avifs .apng .jpe .mpo .jp2
    .j2k .jpx .pbm .pnm .pfm .dib .tga .pcx .dds .ico .psd .qoi .sgi .ras .xbm .xpm"""
# Pillow reads these only with a plug-in, if at all.
_UNREADABLE = ".heic .heif .hif .jxl .jxr .svg .eps .djvu .dng .cr2 .nef .arw"
IMAGE_SUFFIXES = (*_READABLE.split(), *_UNREADABLE.split())


def with_home(path: str | Path) -> Path:
    """`~` expanded. Where it names no home, as in `~old.pt`, pathlib would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder() -> Path:
    return Path(os.environ.get("CRNN_CACHE") or platformdirs.user_cache_path("crnn", appauthor=False))


def remove_unused(cache: Path) -> None:
    """The entries of a cache folder that were not touched for 30 days."""
    for entry in cache.iterdir():
        with suppress(OSError):
            if time.time() - entry.stat().st_mtime > 30 * 24 * 3600:
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)


def package_folder(package: str) -> Path:
    """Where a package that we use only for its data files lies, without importing it."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise CrnnError(f"the package {package} is missing; reinstall crnn with pip")
    return Path(spec.origin).parent


def expand(name: str, with_pdfs: bool = False) -> list[str]:
    """A folder's images, subfolders included, or a wildcard's matches. With none, the name itself."""
    path = Path(name)
    try:
        is_folder, exists = path.is_dir(), path.exists()
    except OSError:  # Not a possible path; loading it will say so.
        return [name]
    if is_folder:
        found = [file for file in path.rglob("*") if not _is_hidden(file.relative_to(path))]
        return _images_among(found, with_pdfs) or [name]
    if exists or not re.search(r"[*?[]", name):
        return [name]
    # Windows shells leave wildcards to the program.
    return _images_among([Path(match) for match in glob.glob(name, recursive=True)], with_pdfs) or [name]  # noqa: PTH207


def _is_hidden(relative: Path) -> bool:
    return any(part.startswith(".") for part in relative.parts)


def _images_among(files: list[Path], with_pdfs: bool) -> list[str]:
    images = [
        file for file in files if file.suffix.lower() in (*IMAGE_SUFFIXES, ".pdf") and not file.is_dir()
    ]
    if unreadable := {file.suffix.lower() for file in images} - {*_READABLE.split(), ".pdf" * with_pdfs}:
        from PIL import Image

        unreadable -= {
            suffix for suffix, name in Image.registered_extensions().items() if name not in ("EPS", "PDF")
        }
    if left_out := [file for file in images if file.suffix.lower() in unreadable]:
        kinds = ", ".join(sorted(unreadable))
        log.warning(
            "left out %d %s files, such as %s; %s",
            len(left_out),
            kinds,
            left_out[0],
            "`crnn ocr` reads PDFs" if ".pdf" in unreadable else "convert them to PNG",
        )
    names = [str(file) for file in images if file.suffix.lower() not in unreadable]
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name))
