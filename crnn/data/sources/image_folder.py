"""Finding a list's images, wherever they have been put or moved."""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from crnn.errors import CrnnError
from crnn.files.paths import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)

_PROBED_FOLDERS = 200
_MAX_STALE_PARTS = 20


def image_file(root: str, name: str, stale: str = "") -> str:
    # Plain strings: pathlib would cost more than reading the image does.
    file = os.path.join(root, name.removeprefix(stale))  # noqa: PTH118
    if file.lower().endswith(IMAGE_SUFFIXES):
        return file
    # Some tools list an id and leave the suffix out.
    return next(filter(os.path.isfile, (file + suffix for suffix in ("", *IMAGE_SUFFIXES))), file)


def find_image_folder(listing: Path, names: list[str], chosen: Path | None) -> tuple[Path, str]:
    """The folder that holds some of `names`, and their stale prefix, if any."""
    if chosen is not None and not chosen.is_dir():
        raise CrnnError(f"`image_folder` {chosen} is not a folder")

    def found(folder: Path, stale: int) -> int:
        return sum(os.path.isfile(image_file(str(folder), name.split("/", stale)[-1])) for name in names)  # noqa: PTH113

    for stale in range(min(_MAX_STALE_PARTS, max(name.count("/") for name in names)) + 1):
        groups: Iterable[list[Path]] = [[chosen]] if chosen else _usual_folders(listing)
        if stale:  # A shortened path is a guess, so it must fit one folder alone.
            groups = [list({folder.resolve(): folder for group in groups for folder in group}.values())]
        for folders in groups:
            hits = {folder: found(folder, stale) for folder in folders}
            best = [folder for folder, count in hits.items() if count and count == max(hits.values())]
            if len(best) > 1:
                raise CrnnError(
                    f"{listing}: its images could be those in {best[0]} or in {best[1]}. "
                    "Name the right one with `image_folder=FOLDER`."
                )
            if best:
                return best[0], _stale_prefix(listing, names, stale, best[0], chosen is not None)
    return chosen or listing.parent, ""


def _stale_prefix(listing: Path, names: list[str], stale: int, folder: Path, is_chosen: bool) -> str:
    prefixes = sorted({"/".join(name.split("/", stale)[:-1]) for name in names})
    if len(prefixes) > 1:  # a/1.jpg and b/1.jpg would become one image.
        raise CrnnError(
            f"{listing}: its images are not under {prefixes[0]} or {prefixes[1]}, though {folder} has files "
            "of their names. Mend the paths, or name the folder that they start from with "
            "`image_folder=FOLDER`."
        )
    is_sibling = folder.parent == listing.parent != folder and folder.name not in ("images", listing.stem)
    if stale and is_sibling and not is_chosen:  # train/1.jpg is not val/1.jpg.
        raise CrnnError(
            f"{listing}: its images are not under {prefixes[0]}. If those in {folder} are meant, "
            f"say so with `image_folder={folder}`."
        )
    if stale or folder != listing.parent:
        logger.info("%s: images are in %s%s", listing, folder, f", not in {prefixes[0]}" if stale else "")
    return f"{prefixes[0]}/" if stale else ""


def _usual_folders(listing: Path) -> Iterator[list[Path]]:
    """Where tools put the images, from the most to the least usual."""
    home = listing.parent
    yield from (
        [folder] for folder in (home, home / "images", home / listing.stem, home.resolve().parent, Path.cwd())
    )
    with os.scandir(home) as entries:
        folders = (Path(entry) for entry in entries if entry.is_dir())
        yield sorted(itertools.islice(folders, _PROBED_FOLDERS))
