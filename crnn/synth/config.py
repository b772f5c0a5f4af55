"""The `synth` section of a config."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import NonNegativeFloat, model_validator

from crnn.files.text import read_text
from crnn.section import FilePath, NameOrPath, OneOrMany, Section, Share, key

StyleName = Literal["clean", "paper", "cell", "pen", "screen", "shop", "photo", "video", "display"]
_STYLES = {
    "paper": 0.29, "cell": 0.03, "pen": 0.025, "screen": 0.06,
    "shop": 0.335, "photo": 0.125, "video": 0.12, "display": 0.015,
}  # fmt: skip


class SynthConfig(Section):
    fonts: Annotated[list[NameOrPath], OneOrMany] = key(
        ["bundled", "system"], "those two words, font files and folders", min_length=1
    )
    looks: dict[StyleName, NonNegativeFloat] = key(
        _STYLES, "weights of these styles and of `clean`; one that is not named has none"
    )
    backgrounds: Annotated[list[FilePath], OneOrMany] = key(
        [], "photographs, or folders of them, to put behind text"
    )
    min_length: int = key(1, "the fewest characters a line", ge=1)
    max_length: int = key(40, "the most, up to 500", ge=1, le=500)
    rare: Share = key(0.08, "the share of words replaced by characters drawn evenly from the alphabet")
    everyday: Share = key(0.35, "the share of the other words that come from the lists of everyday words")
    misprints: Share = key(0.0, "the share of lines in which a look-alike replaces one Chinese character")
    corpus: Annotated[list[FilePath], OneOrMany] = key([], "text files of your own")
    patterns: Annotated[list[str], OneOrMany] = key([], "regular expressions to draw lines from")
    own_share: Share = key(1.0, "the share of lines from your corpus and patterns, if there are any")
    blank: Share = key(0.005, "the share of images with no text")
    vertical: Share = key(0.03, "the share of Chinese lines set as a column on its side")
    traditional: Share = key(
        0.05,
        "the share of lines drawn in traditional forms; a form that the alphabet lacks keeps its "
        "simplified label",
    )

    @model_validator(mode="after")
    def _consistent(self) -> "SynthConfig":
        if self.min_length > self.max_length:
            raise ValueError(f"min_length ({self.min_length}) is above max_length ({self.max_length})")
        if not any(self.looks.values()):
            raise ValueError("looks needs one weight above 0, such as {paper: 1}")
        return self


def corpus_chars(files: Iterable[str]) -> list[str]:
    return sorted({char for file in files for char in set(read_text(file)) if char.isprintable()})
