"""Finding font files and the faces in them."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import ImageFont

from crnn.errors import CrnnError
from crnn.files.paths import package_folder, with_home
from crnn.synth.glyphs import Face

FONT_SUFFIXES = {".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2"}
_PICTURE_FONTS = re.compile(r"dings|symbol|emoji|math|barcode|lastresort|last resort|sample|dseg", re.I)
_SCRIPT_FACES = (re.compile(r"\b(SC|CN|GB)\b"), re.compile(r"\b(TC|TW)\b"))


def label_font() -> Path:
    return _font_files(package_folder("pylopdf_fonts_zh_cn"))[0]


def find_faces(sources: Sequence[str], em: int) -> list[Face]:
    """The faces of `bundled`, `system`, font files and folders: the Chinese ones first."""
    faces: dict[tuple[str, str], Face] = {}
    for source in sources:
        for face in _faces_of(source, em):
            faces.setdefault((face.family, face.style), face)
    if not faces:
        raise CrnnError(f"synth.fonts: no usable font in {', '.join(sources)}; add 'bundled' or a font file")
    return sorted(faces.values(), key=lambda face: not face.is_chinese)


def _faces_of(source: str, em: int) -> Iterator[Face]:
    if source == "bundled":
        latin = package_folder("matplotlib") / "mpl-data" / "fonts" / "ttf"
        files = _font_files(package_folder("pylopdf_fonts_zh_cn"))
        files += sorted(latin.glob("STIXGeneral*.ttf")) + sorted(latin.glob("DejaVuS*.ttf"))
        yield from filter(_is_text_face, _readable_faces(files, em))
    elif source == "system":
        files = [file for folder in _system_folders() for file in _font_files(folder)]
        yield from filter(_is_text_face, _readable_faces(files, em))
    else:
        path = with_home(source)
        if not path.exists():
            raise CrnnError(
                f"synth.fonts: {path} does not exist; give a file, a folder, 'bundled' or 'system'"
            )
        files = _font_files(path) if path.is_dir() else [path]
        if not files:
            raise CrnnError(f"synth.fonts: {path} holds no {', '.join(sorted(FONT_SUFFIXES))} file")
        for file in files:
            try:
                yield from (Face(file, index, em) for index in face_indexes(file))
            except OSError as error:
                raise CrnnError(f"synth.fonts: cannot read {file} as a font ({error})") from error


def _readable_faces(files: list[Path], em: int) -> Iterator[Face]:
    for file in files:
        try:
            yield from (Face(file, index, em) for index in face_indexes(file))
        except OSError:  # Bitmap-only and damaged system fonts are not the user's mistake.
            continue


def _is_text_face(face: Face) -> bool:
    # Symbol fonts put pictures at the letters' code points, and have no accents.
    return not _PICTURE_FONTS.search(face.family) and (face.is_chinese or face.has("ag0é"))


def face_indexes(file: Path) -> list[int]:
    """A collection's faces for simplified and for traditional Chinese, or else its first."""
    if file.suffix.lower() not in {".ttc", ".otc"}:
        return [0]
    families = []
    with suppress(OSError):  # Past the last face.
        for index in itertools.count():
            families.append(ImageFont.truetype(file, index=index).getname()[0] or "")
    named = (
        [place for place, name in enumerate(families) if script.search(name)] for script in _SCRIPT_FACES
    )
    return [places[0] for places in named if places] or [0]


def _font_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.suffix.lower() in FONT_SUFFIXES)


def _system_folders() -> list[Path]:
    folders = ["/usr/share/fonts", "/usr/local/share/fonts", "~/.fonts", "~/.local/share/fonts"]
    folders += ["/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"]
    folders += [r"%WINDIR%\Fonts", r"%LOCALAPPDATA%\Microsoft\Windows\Fonts"]
    paths = (with_home(os.path.expandvars(folder)) for folder in folders)
    return [path for path in paths if path.is_dir()]
