"""Further views of a line that was read with doubt, and choosing among all its readings."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from PIL import Image

from crnn.decoding.decoder import Decoded
from crnn.preprocess import is_tall
from crnn.reading.colours import against_border
from crnn.reading.crops import is_dust
from crnn.reading.framing import Framed
from crnn.reading.views import View, merit

# In confidence a character.
_REFRAME_BELOW, _UNSTACK_BELOW, _TURN_BELOW = 0.91, 0.85, 0.6
_TEXT_FROM = 0.2  # Blank paper nearly always reads below this.
_WIDEN_BELOW = 0.9  # In confidence a line.
_WIDER, _FEWEST_NARROW = 1.25, 3
_TURN_PENALTY, _COLUMN_PENALTY = 0.6, 0.85  # Most crops are lines, and the right way up.
_TIE_PENALTY = 0.96  # For a whole line. A column such as 米田 reads as well on its side, backwards.
_ROOM_FOR_A_LINE = 100  # Pixels. What reads as one character may then be a line in a wide margin.
_THINNEST_CHARACTER = 4  # Height over width.


class Attempt(NamedTuple):
    """`probed` is whatever the caller wanted to know of the view's scores."""

    view: View
    decoded: Decoded
    probed: Any
    standing: float = 1.0

    @property
    def merit(self) -> float:
        return merit(self.view, self.decoded) * self.standing


@dataclass
class Line:
    """An image on its way through the reader."""

    index: int
    image: Image.Image
    colours: Image.Image | None = None  # Those that `image` has lost.
    attempts: list[Attempt] = field(default_factory=list)
    trimmed: Framed | None = None
    is_blank: bool = False

    @property
    def best(self) -> Attempt:
        return max(self.attempts, key=lambda attempt: attempt.merit)

    def reframed_views(self) -> list[tuple[View, float]]:
        if self._is_settled(_REFRAME_BELOW):
            return []
        self.is_blank = is_dust(self.image, self.best.decoded.clarity >= _TEXT_FROM)
        self.trimmed = None if self.is_blank else Framed.whole(self.image).trimmed()
        if self.trimmed is None:
            return []
        if (
            min(self.trimmed.image.size) < min(self.image.size) / 3
        ):  # It was too small to read, and passed for 一.
            self.attempts = [attempt._replace(standing=_TURN_PENALTY) for attempt in self.attempts]
        if not is_tall(*self.trimmed.image.size):
            return [(View(self.trimmed), 1)]
        standing = 1 if is_tall(*self.image.size) else _TURN_PENALTY  # It is likelier a lone 1.
        side = self.trimmed.turned(90).trimmed()
        return [
            (View(self.trimmed), 1),
            *((View(each, True), standing) for each in (side, self.trimmed.unstacked()) if each),
        ]

    def padded_views(self) -> list[tuple[View, float]]:
        if self.is_blank or is_tall(*self.image.size) or self._is_settled(_REFRAME_BELOW):
            return []
        framed = Framed.whole(self.image)
        if self.colours:
            framed = framed._replace(image=against_border(self.colours))
        return [(View(framed.padded()), self.attempts[0].standing)]

    def turned_views(self) -> list[tuple[View, float]]:
        if self.best.view.vertical and abs(self.best.view.framed.rotation) < 45:
            # A model that knows characters on their side also reads a sideways line as a column, backwards.
            other_side = (self.trimmed or Framed.whole(self.image)).turned(270).trimmed()
            return [(View(other_side, True), self._tied_standing())] if other_side else []
        if self.trimmed is None or self._is_settled(_TURN_BELOW):
            return []
        framed, (width, height) = self.trimmed, self.trimmed.image.size
        if is_tall(width, height):
            return [(View(each, True), 1) for each in [framed.turned(270).trimmed()] if each]
        turns = (180,) if is_tall(height, width) else (90, 180, 270)
        return [(View(framed.turned(degrees)), _TURN_PENALTY) for degrees in turns]

    def column_views(self) -> list[tuple[View, float]]:
        """Of a column that a detector has laid on its side. Even a model that knows those reads it worse."""
        if (
            self.trimmed is None
            or not is_tall(*self.trimmed.image.size[::-1])
            or self._is_settled(_UNSTACK_BELOW)
        ):
            return []
        return [(View(each), _COLUMN_PENALTY) for each in [self.trimmed.turned(270).unstacked()] if each]

    def upside_down_views(self) -> list[tuple[View, float]]:
        """Such a model also reads a line that is upside down as a laid column, backwards."""
        if self.trimmed is None or self.best.standing != _COLUMN_PENALTY:
            return []
        return [(View(self.trimmed.turned(180)), self._tied_standing())]

    def widened_views(self) -> list[tuple[View, float]]:
        """Narrow letters and points crowd the frames, which need a blank between doubles."""
        view, decoded, _, standing = self.best
        narrow = sum(char.isascii() for char in decoded.chars)
        if self.is_blank or view.vertical or narrow < max(_FEWEST_NARROW, len(decoded.chars) / 2):
            return []
        is_sure = decoded.clarity ** len(decoded.chars) >= _WIDEN_BELOW
        return [] if is_sure else [(View(view.framed.widened(_WIDER)), standing)]

    def _tied_standing(self) -> float:
        """For a view that may give the best reading's characters in the other order."""
        return self.best.standing * _TIE_PENALTY ** (1 / max(2, len(self.best.decoded.chars)))

    def _is_settled(self, bar: float) -> bool:
        best = self.best
        if len(best.decoded.chars) <= 2 and min(self.image.size) >= _ROOM_FOR_A_LINE and not self.trimmed:
            return False
        if self.image.height > _THINNEST_CHARACTER * self.image.width and not best.view.vertical:
            return False
        return best.decoded.clarity >= bar
