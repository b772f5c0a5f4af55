"""Paths as users type them: homes, folders and wildcards."""

import glob
import os
import re
from importlib.util import find_spec
from pathlib import Path

from crnn.errors import CrnnError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".jfif", ".pgm", ".ppm")


def with_home(path: str | Path) -> Path:
    """`~` expanded. Where it names no home, as in `~old.pt`, pathlib would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def package_folder(package: str) -> Path:
    """Where a package that we use only for its data files lies, without importing it."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise CrnnError(f"the package {package} is missing; reinstall crnn with pip")
    return Path(spec.origin).parent


def expand(name: str) -> list[str]:
    """A folder's images, subfolders included, or a wildcard's matches. With none, the name itself."""
    path = Path(name)
    try:
        is_folder, exists = path.is_dir(), path.exists()
    except OSError:  # Not a possible path; loading it will say so.
        return [name]
    if is_folder:
        found = [file for file in path.rglob("*") if not _is_hidden(file.relative_to(path))]
        return _images_among(found) or [name]
    if exists or not re.search(r"[*?[]", name):
        return [name]
    # Windows shells leave wildcards to the program.
    return _images_among([Path(match) for match in glob.glob(name, recursive=True)]) or [name]  # noqa: PTH207


def _is_hidden(relative: Path) -> bool:
    return any(part.startswith(".") for part in relative.parts)


def _images_among(files: list[Path]) -> list[str]:
    names = [str(file) for file in files if file.suffix.lower() in IMAGE_SUFFIXES and not file.is_dir()]
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name))
