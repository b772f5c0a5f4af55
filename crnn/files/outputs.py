"""Safe writes: checking outputs before work starts, and replacing a file when it is whole."""

import glob
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from crnn.errors import CrnnError
from crnn.files.paths import with_home

_HEAD_BYTES = 2**16


class Output(NamedTuple):
    """What is at `path` is replaced if it is empty or `may_replace` says so. `refusal` follows the path."""

    path: Path
    may_replace: Callable[[Path], bool] = lambda _: False
    refusal: str = "exists, and this command did not write it. Choose another name, or remove it."
    is_folder: bool = False


def check_outputs(outputs: Iterable[Output], inputs: Iterable[str | Path | None] = ()) -> None:
    """Raise unless every output can be written with no loss. An input that names no file is ignored."""
    outputs = list(outputs)
    read = [with_home(each) for each in inputs if each and os.path.exists(with_home(each))]  # noqa: PTH110
    for one, other in permutations((output.path for output in outputs), 2):
        if _holds(one, other):
            raise CrnnError(f"two outputs would be written to {one}; give them different paths")
    for output in outputs:
        try:
            _check(output, read)
        except OSError as error:
            raise CrnnError(f"cannot write {output.path}: {error.strerror}") from None


def head_of(file: Path) -> bytes:
    """Enough of a file to tell what wrote it."""
    with file.open("rb") as opened:
        return opened.read(_HEAD_BYTES)


def _holds(outer: Path, inner: Path) -> bool:
    """Whether `inner` is `outer` or lies in it, by whatever links or spelling."""
    outer, inner = (Path(os.path.realpath(path)) for path in (outer, inner))
    try:
        return inner.is_relative_to(outer) or any(map(outer.samefile, (inner, *inner.parents)))
    except OSError:  # One of them is not there yet.
        return False


def _check(output: Output, inputs: list[Path]) -> None:
    path = output.path
    if path.exists() and not output.is_folder and not path.is_file():
        raise CrnnError(
            f"{path} is a {'folder' if path.is_dir() else 'device or a pipe'}; give a file's name"
        )
    if lost := next((each for each in inputs if _holds(path, each)), None):
        raise CrnnError(f"cannot write {path}: {lost} is an input. Inputs and outputs need different paths.")
    if path.exists() and not (
        path.is_dir() == output.is_folder and (_is_empty(path) or output.may_replace(path))
    ):
        raise CrnnError(f"{path} {output.refusal}")
    _check_writable(path if output.is_folder else path.parent)


def _is_empty(path: Path) -> bool:
    return not (any(path.iterdir()) if path.is_dir() else path.stat().st_size)


def _check_writable(folder: Path) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        fault = "is read-only" if nearest.is_dir() else "is not a folder"
        raise CrnnError(f"cannot write in {folder}: {nearest} {fault}. Choose another place.")


@contextmanager
def replacing(path: Path, sweep: bool = True) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds.

    A crash or a full disk leaves the old file whole. A file that is replaced keeps its mode.
    `sweep` first removes what a killed writer left, which takes long in a folder of many files.
    """
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        leftovers = f".{glob.escape(path.stem)}.*partial{glob.escape(path.suffix)}"
        for leftover in path.parent.glob(leftovers) if sweep else ():
            leftover.unlink(missing_ok=True)
        if replaces := path.is_file():
            scratch.touch(0o600)  # What was private is at no moment readable by others.
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if replaces:
            shutil.copymode(path, scratch)
        scratch.replace(path)
    except OSError as error:
        raise CrnnError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if scratch.is_file():
            scratch.unlink()
