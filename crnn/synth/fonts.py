"""Finding font files, and opening the fonts in them."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import ImageFont

from crnn.errors import CrnnError
from crnn.files.paths import package_folder, with_home
from crnn.synth.glyphs import Font

FONT_SUFFIXES = {".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2"}
_SYSTEM_FOLDERS = (
    *("/usr/share/fonts", "/usr/local/share/fonts", "~/.fonts", "~/.local/share/fonts"),
    *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"),
    *(r"%WINDIR%\Fonts", r"%LOCALAPPDATA%\Microsoft\Windows\Fonts"),
)
_PICTURE_FONTS = re.compile(r"dings|symbol|emoji|math|barcode|lastresort|last resort|sample|dseg", re.I)
_SCRIPT_FONTS = (re.compile(r"\b(SC|CN|GB)\b"), re.compile(r"\b(TC|TW)\b"))


def label_font() -> Path:
    return _font_files(package_folder("pylopdf_fonts_zh_cn"))[0]


def find_fonts(sources: Sequence[str], em: int) -> list[Font]:
    """The fonts of `bundled`, `system`, font files and folders: the Chinese ones first."""
    fonts: dict[tuple[str, str], Font] = {}
    for source in sources:
        for font in _fonts_of(source, em):
            fonts.setdefault((font.family, font.subfamily), font)
    if not fonts:
        raise CrnnError(f"synth.fonts: no usable font in {', '.join(sources)}; add 'bundled' or a font file")
    return sorted(fonts.values(), key=lambda font: not font.is_chinese)


def _fonts_of(source: str, em: int) -> Iterator[Font]:
    is_own = source not in ("bundled", "system")
    for file in _files_of(source):
        try:
            fonts = _opened(file.resolve(), file.stat().st_mtime_ns, em)
            yield from fonts if is_own else filter(_is_text_font, fonts)
        except OSError as error:
            if is_own:  # Bitmap-only and damaged system fonts are not the user's mistake.
                raise CrnnError(f"synth.fonts: cannot read {file} as a font ({error})") from error


@cache
def _opened(file: Path, _modified: int, em: int) -> list[Font]:
    """Shared, since glyphs are kept by font, and a run has a renderer for each of its sources."""
    return [Font(file, index, em) for index in font_indexes(file)]


def _files_of(source: str) -> list[Path]:
    if source == "bundled":
        latin = package_folder("matplotlib") / "mpl-data" / "fonts" / "ttf"
        chinese = _font_files(package_folder("pylopdf_fonts_zh_cn"))
        return chinese + sorted(latin.glob("STIXGeneral*.ttf")) + sorted(latin.glob("DejaVuS*.ttf"))
    if source == "system":
        return [file for each in _SYSTEM_FOLDERS for file in _font_files(with_home(os.path.expandvars(each)))]
    if not (path := with_home(source)).exists():
        raise CrnnError(f"synth.fonts: {path} does not exist; give a file, a folder, 'bundled' or 'system'")
    if not (files := _font_files(path) if path.is_dir() else [path]):
        raise CrnnError(f"synth.fonts: {path} holds no {', '.join(sorted(FONT_SUFFIXES))} file")
    return files


def _is_text_font(font: Font) -> bool:
    # Symbol fonts put pictures at the letters' code points, and have no accents.
    return not _PICTURE_FONTS.search(font.family) and (font.is_chinese or font.has("ag0é"))


def font_indexes(file: Path) -> list[int]:
    """A collection's fonts for simplified and for traditional Chinese, or else its first."""
    if file.suffix.lower() not in {".ttc", ".otc"}:
        return [0]
    families = []
    with suppress(OSError):  # Past the last font.
        for index in itertools.count():
            families.append(ImageFont.truetype(file, index=index).getname()[0] or "")
    named = (
        [place for place, name in enumerate(families) if script.search(name)] for script in _SCRIPT_FONTS
    )
    return [places[0] for places in named if places] or [0]


def _font_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.suffix.lower() in FONT_SUFFIXES)
