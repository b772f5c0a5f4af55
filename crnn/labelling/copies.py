"""Finding the lines of copied images that are not named after their ids, such as an earlier release's."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from PIL import Image
from tqdm import tqdm

from crnn.errors import CrnnError
from crnn.files.images import load_image
from crnn.labelling.lines import Lines, copies_folder, digest

_COPY = re.compile(r"-images/[0-9a-f-]{24,25}\.png$")


def match_copies(lines: Lines, listed: Collection[str], set_aside: Collection[str]) -> dict[str, str]:
    """The line for each path that has one. Listed copies are compared by their pixels.

    A line that was set aside has no copy. Its position stands in, unless the copies show that lines moved.
    """
    if not any(map(_COPY.search, (*listed, *set_aside))):
        return {}
    by_position = {_positional_path(lines, position): line for position, line in enumerate(lines.ids)}
    wanted: dict[str, list[str]] = defaultdict(list)
    for path in filter(_COPY.search, listed):
        with suppress(CrnnError):
            wanted[_pixel_digest(load_image(lines.output.parent / path, "RGB"))].append(path)
    found: dict[str, str] = {}
    likeliest_first = dict.fromkeys([*filter(None, map(by_position.get, listed)), *lines.by_id])
    for line in tqdm(likeliest_first, "matching copies", leave=False, delay=2, disable=None):
        if not wanted:
            break
        with suppress(CrnnError):
            found |= dict.fromkeys(wanted.pop(_pixel_digest(lines.image(line)), ()), line)
    if all(found.get(path) == by_position[path] for path in listed if path in by_position):
        found |= {path: by_position[path] for path in set_aside if path in by_position}
    return found


def _pixel_digest(image: Image.Image) -> str:
    return digest(repr(image.size).encode() + image.tobytes())


def _positional_path(lines: Lines, position: int) -> str:
    where = lines.locate(position)
    where = where.removeprefix(str(lines.source.path)) if lines.source else lines.relative(where)
    origin, name = (
        hashlib.blake2b(os.fsencode(text), digest_size=size).hexdigest()
        for text, size in ((lines.relative(str(lines.data)), 4), (where, 8))
    )
    return f"{copies_folder(lines.output).name}/{origin}-{name}.png"
