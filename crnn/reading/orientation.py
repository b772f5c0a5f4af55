"""Whether a line that reads poorly is turned or is a column, judged on a short piece of each view."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from crnn.decoding.decoder import Decoded
from crnn.preprocess import is_tall
from crnn.reading.colour import against_border, without_seal
from crnn.reading.framing import Framed
from crnn.reading.normaliser import LOOSE

_PIECE = 4  # Line heights.
_TURNED = 0.8  # The prior of a short turned line, and so the score under which a first reading is poor.
# A tall crop is a narrow character, a column or a sideways line. A model may read characters on their side
# too, and then reads each of these backwards in another's view, so the likelier view wins a tie.
_COLUMN, _OTHER_SIDE, _UNSTACKED = 1.1, 1.06, 1.05
_TOO_SMALL = 5.0  # A line that was shown too small passes for 一 with confidence.
_STEEP = 25  # Degrees.
_WIDER = 1.35  # Narrow letters crowd the frames of a grey model. PP-OCR's gain nothing from it.
_REFRAME_BELOW = 0.8  # In confidence a line.
_CROWDED = 3  # Frames a character. With fewer, the text may be too small for its points to show.
_FEW = 2  # So few characters read well by chance, even in a wrong view.


class Attempt(NamedTuple):
    """`probed` is whatever the caller wanted to know of the view's scores."""

    view: Framed
    decoded: Decoded
    probed: Any

    def score(self) -> float:
        return -1 if len(self.decoded.chars) < self.view.least_chars else self.decoded.score * self.view.prior


@dataclass
class Line:
    """An image on its way through the reader. `colours` are those that `image` has lost.

    `is_straightened` says whether its first view passes through the normaliser.
    """

    index: int
    image: Image.Image
    colours: Image.Image | None = None
    is_blank: bool = False
    is_straightened: bool = False
    best: Attempt = field(init=False)
    pieces: list[Attempt] = field(default_factory=list)

    @cached_property
    def trimmed(self) -> Framed:
        return Framed.whole(self.image).straightened()

    @cached_property
    def closer(self) -> Framed:
        return self.trimmed.closer()

    def first_view(self) -> list[Framed]:
        return [self.trimmed if self.is_straightened else Framed.whole(self.image)]

    def consider(self, attempt: Attempt) -> None:
        """Keep the better. A turned reading is right only if the other is wrong, as with = and Ⅱ."""
        if attempt.score() <= self.best.score():
            return
        other, is_turned = self.best.decoded, abs(attempt.view.rotation - self.best.view.rotation) > 45
        if is_turned and not attempt.view.vertical and other.chars not in ([], attempt.decoded.chars):
            attempt = attempt._replace(decoded=attempt.decoded.discounted(1 - other.confidence))
        self.best = attempt

    def turns(self, second_look: bool, is_upright: bool) -> list[Framed]:
        """The views to try a piece of. Without a second look, a column is still read."""
        # A score counts by the character, but a long line is no less likely to be turned than a short one.
        first, turned = self.best.view, _TURNED ** (_PIECE / max(_PIECE, len(self.best.decoded.chars)))
        if not is_tall(*first.image.size) and (self.best.score() >= turned or not second_look):
            return []
        first = self.closer if second_look else first
        if is_tall(*first.image.size):
            columns = {_COLUMN: first.turned(90), _UNSTACKED: first.unstacked()}
            if second_look:
                columns[_OTHER_SIDE] = first.turned(270)
                columns = {prior: view.straightened().closer() for prior, view in columns.items()}
            # With no room for two squares, a narrow 出 is likelier than a column of 山山.
            room = min(1, first.image.height / first.image.width / 2) ** 0.5
            return [
                view._replace(vertical=True, prior=prior * room, least_chars=2)
                for prior, view in columns.items()
            ]
        is_wide = is_tall(*first.image.size[::-1])
        views = [
            first.turned(degrees) for degrees in (() if is_upright else (180,) if is_wide else (90, 180, 270))
        ]
        if is_wide:  # A column that lies on its side. A model knows few of the rarer characters that way.
            views.append(first.turned(270).unstacked()._replace(prior=_UNSTACKED / _COLUMN))
        return [view._replace(prior=view.prior * turned) for view in views]

    def second_views(self, second_look: bool) -> list[Framed]:
        piece = max([self.best, *self.pieces], key=Attempt.score)
        reframed = self.reframed() if second_look else []
        if piece is self.best:
            return reframed
        # A turned view is trimmed too, so it gains as much over a line that was shown too small.
        gain = max((view.prior for view in reframed), default=1)
        return [piece.view._replace(prior=piece.view.prior * gain), *reframed]

    def reframed(self) -> list[Framed]:
        """Other views of a doubtful line. If the first was straightened, only for a seal or for clutter."""
        first, length = self.best.view, len(self.best.decoded.chars)
        is_sure = self.best.score() ** length >= _REFRAME_BELOW
        if length > _FEW and is_sure:
            if np.ptp(self.best.decoded.centres) > _CROWDED * (length - 1):
                return []
            views = []
        elif self.is_straightened:
            faded = self.colours and without_seal(self.colours)
            # Fewer characters would mean that the colour was the text's own.
            views = [Framed.whole(faded).straightened()._replace(least_chars=length)] if faded else []
        else:
            mixed = (
                Framed.whole(against_border(self.colours)).straightened() if self.colours else self.trimmed
            )
            views = [mixed.padded(1), *([self.trimmed.padded(_WIDER)] if self.image.mode == "L" else [])]
        if self.closer.image.height < LOOSE * first.image.height:
            # A part of a character must not replace it, as 小 would replace 示.
            views.append(self.closer._replace(least_chars=max(length, 2) if is_sure else 0))
        return [view._replace(prior=_TOO_SMALL) if _shows_larger(view, first) else view for view in views]


def _shows_larger(view: Framed, first: Framed) -> bool:
    """A steep band is thin for another reason: it may hold one stroke of a character."""
    return view.image.height < first.image.height / 3 and abs(view.rotation) < _STEEP


def piece_of(image: Image.Image) -> Image.Image:
    """The start of a line, cut where there is least ink, since half a character reads poorly."""
    least, height = _PIECE * image.height, image.height
    if not 0 < least + height < image.width:
        return image
    shades = np.asarray(image.crop((least, 0, least + height, height)).convert("L"))
    return image.crop((0, 0, least + int(shades.std(0).argmin()), height))
