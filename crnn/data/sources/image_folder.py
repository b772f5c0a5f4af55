"""Finding a list's images. Sets number their files alike, so a folder that only might fit is never taken."""

import itertools
import logging
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from crnn.errors import CrnnError
from crnn.files.paths import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)

_NEARLY_ALL = 0.8
_PROBED_FOLDERS = 50
_MAX_PREFIX_PARTS = 20


class Place(NamedTuple):
    """A list's paths start from `folder`, once they have lost `prefix`."""

    folder: Path
    prefix: str = ""


def image_file(root: str, name: str, prefix: str = "") -> str:
    # Plain strings: pathlib would cost more than reading the image does.
    file = os.path.join(root, name.removeprefix(prefix))  # noqa: PTH118
    if file.lower().endswith(IMAGE_SUFFIXES):
        return file
    # Some tools list an id and leave the suffix out.
    return next(filter(os.path.isfile, (file + suffix for suffix in ("", *IMAGE_SUFFIXES))), file)


def find_images(listing: Path, names: list[str], chosen: Path | None, lie_beside: bool = False) -> Place:
    """`names` are a sample of the list's. With `lie_beside`, the format keeps list and images together."""
    if chosen is not None and not chosen.is_dir():
        raise CrnnError(f"`image_folder` {chosen} is not a folder")

    def found(place: Place) -> frozenset[str]:
        files = (image_file(str(place.folder), name, place.prefix) for name in names)
        return frozenset(map(os.path.realpath, filter(os.path.isfile, files)))

    names = list(dict.fromkeys(names))
    written = Place(chosen or listing.parent)
    as_written = found(written)
    if len(as_written) >= _NEARLY_ALL * len(names):
        return written
    prefixes = list(_prefixes(names))
    if chosen:
        allowed = [Place(chosen, prefix) for prefix in prefixes]
    else:
        allowed = list(_usual_places(listing, names, prefixes, lie_beside))
    # Two spellings of the same files are one place.
    fitting = {files: place for place in allowed if len(files := found(place)) >= _NEARLY_ALL * len(names)}
    if len(fitting) > 1:
        one, other, *_ = (min(files) for files in fitting)
        raise CrnnError(
            f"{listing}: its images could be those in {Path(one).parent} or in {Path(other).parent}. "
            "Name the right one with `image_folder=FOLDER`."
        )
    for files, place in fitting.items():
        if as_written <= files:
            instead = f", not in {place.prefix}" if place.prefix else ""
            logger.info("%s: images are in %s%s", listing, place.folder, instead)
            return place
    nearby = (
        [] if chosen else [Place(each, prefix) for each in _nearby(listing) for prefix in ("", *prefixes)]
    )
    likeliest = max([written, *allowed, *nearby], key=lambda place: len(found(place)))
    if likeliest != written:
        advice = (
            f"{listing}: of {len(names)} images looked for, such as {names[0]}, {len(as_written)} are found "
            f"from {written.folder}. {likeliest.folder} has {len(found(likeliest))} of their names, but "
            "these may be other images. Correct the paths, or name the folder that they start from with "
            "`image_folder=FOLDER`."
        )
        if as_written or likeliest in allowed:
            raise CrnnError(advice)
        logger.warning("%s", advice)  # Each row then reports its image as missing.
    return written


def _prefixes(names: list[str]) -> Iterator[str]:
    """For each depth, the leading folders that most paths have."""
    for depth in range(1, _MAX_PREFIX_PARTS):
        heads = (name.removesuffix(name.split("/", depth)[-1]) for name in names if name.count("/") >= depth)
        yield from (prefix for prefix, _ in Counter(heads).most_common(1))


def _usual_places(listing: Path, names: list[str], prefixes: list[str], lie_beside: bool) -> Iterator[Place]:
    home = listing.parent
    yield from (Place(home / "images"), Place(home / listing.stem))
    # A set that was moved, or is listed from further up, is known by a folder's name, not a file's alone.
    for prefix in prefixes:
        rest = next(name for name in names if name.startswith(prefix)).removeprefix(prefix)
        if lie_beside or "/" in posixpath.normpath(rest) or Path(prefix).name == home.resolve().name:
            yield Place(home, prefix)


def _nearby(listing: Path) -> list[Path]:
    """Folders to suggest in a message."""
    with os.scandir(listing.parent) as entries:
        inside = sorted(itertools.islice((Path(each) for each in entries if each.is_dir()), _PROBED_FOLDERS))
    return [listing.parent, *inside, listing.parent.resolve().parent, Path.cwd()]
