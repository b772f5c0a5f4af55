"""What a folder holds: databases, a label list, a text file beside each image, or labels in the names."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from crnn.data.skips import BAD_LABEL, BAD_ROW, MISSING_IMAGE, Skip
from crnn.data.sources.labels import LabelDecoder
from crnn.data.sources.list_layout import IMAGE_SUFFIX
from crnn.data.sources.list_rows import has_two_rows
from crnn.data.sources.listed import Row
from crnn.data.sources.lmdb import DATA_FILE
from crnn.errors import CrnnError
from crnn.files.outputs import head_of
from crnn.files.paths import IMAGE_SUFFIXES

BOXES_FILE = "boxes.jsonl"  # `crnn cut` writes it; it names images but has no labels.
_NOT_LABELS = (BOXES_FILE, "fileState.txt")  # The second is PPOCRLabel's.
_LIST_SUFFIXES = (".txt", ".tsv", ".csv", ".json", ".jsonl")
_USUAL_LIST = re.compile(r"(?i)(?:tmp_)?labels\.\w+")
_NAMES_AN_IMAGE = re.compile((IMAGE_SUFFIX + r'"?[\t,;| }\]]').encode())
_NUMBERED = re.compile(r"(.+)_\d+", re.DOTALL)
_WORDS = re.compile(r"[A-Za-z' ]+|.*[^\x00-\x7f].*")
_ENCODING_SAMPLE = 200


@dataclass
class Folder:
    """Images and texts are relative to `path`, in a fixed order."""

    path: Path
    data_files: list[Path] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)

    def lists(self) -> list[Path]:
        """The label lists at its top level."""
        stems = {_stem(image) for image in self.images}
        texts = (
            name for name in self.texts if "/" not in name and stems.isdisjoint((_stem(name), _gt_stem(name)))
        )
        return [self.path / name for name in texts if _is_list(self.path / name)]

    def has_sidecars(self) -> bool:
        texts = self.sidecars()
        return 2 * sum(_stem(image) in texts for image in self.images) >= max(1, len(self.images))

    def sidecars(self) -> dict[str, str]:
        """By their images' stems. x.gt.txt is the truth, so it wins over an x.txt that a recogniser wrote."""
        texts = [name for name in self.texts if name.lower().endswith(".txt")]
        return {
            _gt_stem(name): name for name in sorted(texts, key=lambda name: _gt_stem(name) != _stem(name))
        }

    def has_labels_in_names(self) -> bool:
        """True of 你好_7.jpg among other words, and not of img_001.jpg or 20455828_2605100732.jpg."""
        labels = [match[1] for image in self.images if (match := _numbered(image))]
        words = {label for label in labels if _WORDS.fullmatch(label)}
        return len(words) > max(1, len(self.images) / 2)


def look_in(path: Path) -> Folder:
    def refuse(error: OSError) -> None:
        raise CrnnError(f"cannot read {error.filename}: {error.strerror}")

    folder = Folder(path)
    visited = set()
    for parent, children, names in os.walk(path, onerror=refuse, followlinks=True):
        here = Path(parent)
        if here.resolve() in visited:
            children.clear()
            continue
        visited.add(here.resolve())
        children[:] = sorted(name for name in children if not name.startswith((".", "__MACOSX")))
        prefix = "" if here == path else f"{here.relative_to(path).as_posix()}/"
        # "._x.jpg" is macOS's metadata for x.jpg, and no image.
        for name in sorted(name for name in names if not name.startswith("._")):
            if name == DATA_FILE:
                folder.data_files.append(here / name)
            elif name.lower().endswith(IMAGE_SUFFIXES):
                folder.images.append(prefix + name)
            elif name.lower().endswith(_LIST_SUFFIXES) and name not in _NOT_LABELS:
                folder.texts.append(prefix + name)
    return folder


def filename_rows(folder: Folder) -> Iterator[Row | Skip]:
    for image in folder.images:
        if match := _numbered(image):
            yield Row(0, image, match[1])
        else:
            yield Skip(str(folder.path / image), BAD_ROW, "its name is not TEXT_NUMBER")


def sidecar_rows(folder: Folder) -> Iterator[Row | Skip]:
    texts = folder.sidecars()
    labelled = [image for image in folder.images if _stem(image) in texts]
    sample = labelled[:: max(1, len(labelled) // _ENCODING_SAMPLE)]
    decode = LabelDecoder(_head_or_nothing(folder.path / texts[_stem(image)]) for image in sample)
    for image in folder.images:
        if _stem(image) not in texts:
            yield Skip(str(folder.path / image), BAD_LABEL, f"there is no {_stem(image)}.txt")
            continue
        file = folder.path / texts[_stem(image)]
        try:
            yield Row(0, image, decode(head_of(file)))
        except (OSError, CrnnError) as error:
            yield Skip(str(file), BAD_LABEL, getattr(error, "strerror", None) or str(error))
    for stem in sorted(texts.keys() - {_stem(image) for image in labelled}):
        yield Skip(str(folder.path / texts[stem]), MISSING_IMAGE, "no image has its name")


def _stem(name: str) -> str:
    # kraken and Calamari mark their preprocessed images x.bin.png and x.nrm.png.
    return re.sub(r"\.(bin|nrm)$", "", name.rpartition(".")[0])


def _gt_stem(name: str) -> str:
    return _stem(name).removesuffix(".gt")


def _numbered(image: str) -> re.Match[str] | None:
    return _NUMBERED.fullmatch(_stem(image.rpartition("/")[2]))


def _is_list(file: Path) -> bool:
    # Without its zero bytes, UTF-16 has the same ASCII as the other encodings.
    head = _head_or_nothing(file).replace(b"\0", b"")
    is_two_row = has_two_rows(head.decode("latin-1").replace("\r", "").split("\n")[:-1])
    return bool(_USUAL_LIST.fullmatch(file.name) or _NAMES_AN_IMAGE.search(head) or is_two_row)


def _head_or_nothing(file: Path) -> bytes:
    try:
        return head_of(file)
    except OSError:
        return b""
