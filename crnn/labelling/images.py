"""The images to be labelled: a labelled source's, or a folder's."""

import hashlib
import logging
import os
import re
from contextlib import suppress
from pathlib import Path

from crnn.data.sources import Source, open_source
from crnn.data.sources.folders import look_in
from crnn.errors import CrnnError
from crnn.files.atomic import replacing
from crnn.files.images import load_image, read_image_file

log = logging.getLogger(__name__)

_UNLISTABLE = re.compile(r"[\x00-\x1f\\\ud800-\udfff]|^[\s\[]")


class Images:
    """`names` are the images' paths in the output, and identify them after a restart.

    An image that is no file of its own, or has a name that a list cannot hold, is copied beside the output.
    """

    def __init__(self, data: Path, output: Path, **source_options: str | None) -> None:
        self._output = output
        self._source, self._files = _opened(data, output, source_options)
        self._folders: dict[str, str] = {}
        self._copies = f"{output.stem}-images"
        self._origin = hashlib.blake2b(os.fsencode(self._relative(str(data))), digest_size=4).hexdigest()
        self.names = [self._name(index, file) for index, file in enumerate(self._files)]

    def __len__(self) -> int:
        return len(self._files)

    @property
    def is_labelled(self) -> bool:
        return self._source is not None

    def label(self, index: int) -> str | None:
        with suppress(CrnnError):
            return self._source.label(index) if self._source else None
        return None

    def title(self, index: int) -> str:
        is_copied = self.names[index].startswith(f"{self._copies}/")
        return self._source.locate(index) if self._source and is_copied else self.names[index]

    def file_bytes(self, index: int) -> bytes:
        if self._source:
            return self._source.image_bytes(index)
        try:
            return read_image_file(str(self._files[index]))
        except OSError as error:
            raise CrnnError(f"cannot read {self._files[index]}: {error.strerror}") from error

    def make_listable(self, index: int) -> None:
        if self.names[index].startswith(f"{self._copies}/{self._origin}-"):
            image = load_image(self.file_bytes(index), "RGB")
            with replacing(self._output.parent / self.names[index], sweep=False) as scratch:
                image.save(scratch)

    def _name(self, index: int, file: str | None) -> str:
        if file is not None and not _UNLISTABLE.search(name := self._relative(file)):
            return name
        # By what it is, not by its place, which changes when images are added.
        source = self._source
        identity = (
            source.locate(index).removeprefix(str(source.path)) if source else self._relative(str(file))
        )
        digest = hashlib.blake2b(os.fsencode(identity), digest_size=8).hexdigest()
        return f"{self._copies}/{self._origin}-{digest}.png"

    def _relative(self, file: str) -> str:
        folder, name = os.path.split(file)
        if folder not in self._folders:
            self._folders[folder] = Path(folder).resolve().as_posix() + "/"
            with suppress(ValueError):  # On another drive.
                relative = Path(os.path.relpath(self._folders[folder], self._output.parent)).as_posix()
                self._folders[folder] = "" if relative == "." else f"{relative}/"
        return self._folders[folder] + name


def _opened(
    data: Path, output: Path, options: dict[str, str | None]
) -> tuple[Source | None, list[str | None]]:
    present = 0
    if data.is_dir() and not any(options.values()):
        folder = look_in(data)
        lists = [file for file in folder.lists() if file.resolve() != output]
        if not (lists or folder.data_files or folder.has_sidecars()):
            copies = str(output.with_name(f"{output.stem}-images")) + os.sep
            root = data.resolve()
            files = [f"{root}{os.sep}{name}" for name in folder.images]
            if not (files := [file for file in files if not file.startswith(copies)]):
                raise CrnnError(f"{data} holds no images; give a folder of lines, a label list or an LMDB")
            return None, list(files)
        if len(lists) == 1 and not folder.data_files:
            data = lists[0]
        elif not lists and not folder.data_files:
            options = {"format": "sidecar"}
        present = len(folder.images)
    source = open_source(data, **options)
    for skip in source.bad_rows:
        log.warning("%s is left out: %s", skip.where, skip.detail)
    if present > len(source):
        log.warning(
            "%s labels %d of the folder's %d images, and only those are shown. To label them all, name "
            "that list as the output, or move it away",
            *(source.path, len(source), present),
        )
    if source.path.resolve() == output:
        raise CrnnError(
            f"{output} is the data itself, which is never changed; choose another name for the output"
        )
    return source, [source.image_path(index) for index in range(len(source))]
