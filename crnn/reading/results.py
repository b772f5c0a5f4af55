"""What reading gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Char:
    """A character and its box, in the original image's pixels."""

    char: str
    confidence: float
    left: int
    right: int
    top: int
    bottom: int


@dataclass(frozen=True)
class Alternative:
    text: str
    confidence: float


@dataclass(frozen=True)
class Reading:
    """`confidence`, from 0 to 1, estimates the chance that the whole text is right.

    The image was turned anticlockwise by `rotation` degrees to be read.
    """

    text: str
    confidence: float
    chars: tuple[Char, ...] = ()
    vertical: bool = False
    several_lines: bool = False
    rotation: float = 0.0
    alternatives: tuple[Alternative, ...] = ()
