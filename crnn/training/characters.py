"""Learning characters from fonts alone. Their look-alikes are rendered as often, so that neither wins."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from PIL import Image, ImageOps

from crnn.alphabet import Alphabet, describe_char, is_han
from crnn.decoding.decoder import Decoder
from crnn.errors import CrnnError
from crnn.files.alphabets import gb2312_hanzi
from crnn.files.outputs import Output, check_outputs, replacing
from crnn.files.text import text_or_file
from crnn.models.checkpoint import Checkpoint
from crnn.reading.engines.with_torch import TorchEngine
from crnn.reading.reader import Reader
from crnn.synth.fonts import find_fonts
from crnn.synth.glyphs import Font, LookAlikes, glyph
from crnn.training.config import Config, SourceConfig
from crnn.training.settings import quietly

log = logging.getLogger(__name__)

FOLDER = "characters"
MAX_CHARACTERS = 5000
_BY_MODEL, _LOOK_ALIKES = 3, 4  # For each character: the model's own confusions, and with those by shape.
_TRIED_FONTS, _EM = 3, 40
_TRAINING_LINES, _VALIDATION_LINES = 30_000, 200
_SHARE_BESIDE_OTHERS = 0.3


def characters_in(given: str | Path) -> str:
    """The different characters of a text or a file."""
    if not (chars := "".join(filter(_is_visible, dict.fromkeys(text_or_file(given, "`add_characters`"))))):
        raise CrnnError(f"`add_characters`: {str(given)!r} holds no characters")
    return chars


def write_character_texts(config: Config) -> None:
    """Write the texts that `with_character_lines` renders."""
    if config.alphabet != "auto" or not config.finetune.add_characters:
        raise CrnnError("`add_characters` extends the checkpoint's alphabet; leave out the keys that fix it")
    summary = _text_file(config, "look-alikes-of")
    check_outputs([Output(summary.parent, lambda _: summary.exists(), is_folder=True)])
    with quietly():
        start = config.finetune.load()
    alphabet, fonts = start.description.alphabet, find_fonts(config.synth.fonts, _EM)
    wanted = _to_learn(config.finetune.characters, alphabet)
    if absent := [char for char in wanted if not any(font.has(char) for font in fonts)]:
        raise CrnnError(
            f"no font has {', '.join(map(describe_char, absent[:50]))}{' and more' * (len(absent) > 50)}. "
            "Install a font that does, such as BabelStone Han, or add its file: "
            '"synth.fonts=[bundled, system, FONT.ttf]"'
        )
    others = {char for char in alphabet.chars if len(char) == 1 and any(font.has(char) for font in fonts)}
    others -= set(wanted)
    by_shape = LookAlikes(fonts, sorted(others))
    groups = {}
    for char in wanted:
        confused = [each for each in _confusions(start, fonts, char) if each in others]
        alike = [each for each in by_shape.of(char) if each in others]
        groups[char] = "".join(dict.fromkeys(confused[:_BY_MODEL] + alike))[:_LOOK_ALIKES]
    shown = "  ".join(f"{char} ({alikes})" for char, alikes in list(groups.items())[:40])
    log.info("learning %s characters, beside their look-alikes: %s", f"{len(wanted):,}", shown)

    with replacing(summary) as scratch:
        scratch.write_text(
            "".join(f"{char}\t{alikes}\n" for char, alikes in groups.items()), encoding="utf-8"
        )

    look_alikes = sorted(set("".join(groups.values())))
    common = sorted(others.intersection(gb2312_hanzi(level=1)) or others - {" "}) or wanted
    rng = Random(config.seed)
    for name, chars, count in (
        ("train", wanted + look_alikes, _TRAINING_LINES),
        ("new", wanted, _VALIDATION_LINES),
        ("look-alikes", look_alikes or common, _VALIDATION_LINES),
    ):
        with replacing(_text_file(config, name)) as scratch:
            lines = _lines(chars, common, max(count, 20 * len(chars)), rng)
            scratch.write_text("\n".join(lines), encoding="utf-8")


def with_character_lines(config: Config) -> Config:
    """With sources that render the characters, to train on and to validate on."""
    if not config.finetune.characters:
        return config

    def rendered(name: str, **keys: object) -> SourceConfig:
        own = {"corpus": [str(_text_file(config, name))], "patterns": [], "own_share": 1}
        plain = {"blank": 0, "traditional": 0, "misprints": 0}
        return SourceConfig.model_validate({"name": name, "synth": own | plain} | keys)

    train, val = config.data.train, config.data.val
    others = sum(entry.weight or 1 for entry in train)
    weight = others * _SHARE_BESIDE_OTHERS / (1 - _SHARE_BESIDE_OTHERS) or 1
    if val or not any(entry.path for entry in train):  # Otherwise lines are held out, as in any fine-tune.
        val = [*val, *(rendered(name, count=_VALIDATION_LINES) for name in ("new", "look-alikes"))]
    sources = {"train": [*train, rendered("train", weight=weight)], "val": val}
    return config.model_copy(update={"data": config.data.model_copy(update=sources)})


def _text_file(config: Config, name: str) -> Path:
    return Path(config.output) / FOLDER / f"{name}.txt"


def _is_visible(char: str) -> bool:
    # Python does not know the newest ideographs, and names are often kept in the private use area.
    return (char.isprintable() or is_han(char) or "\ue000" <= char <= "\uf8ff") and not (
        char.isspace() or "\ufe00" <= char <= "\ufe0f" or "\U000e0000" <= char <= "\U000e01ef"
    )


def _to_learn(chars: str, alphabet: Alphabet) -> list[str]:
    """Those that the model lacks or has seldom seen, so that a list of whole names can be given."""
    everyday = set(gb2312_hanzi(level=2))
    wanted = [char for char in chars if char not in alphabet or (is_han(char) and char not in everyday)]
    if not wanted:
        raise CrnnError(f"`add_characters`: the model already has all of {chars[:40]}, and none is rare")
    if len(wanted) > MAX_CHARACTERS:
        raise CrnnError(f"`add_characters` takes up to {MAX_CHARACTERS:,} new ones, not {len(wanted):,}")
    return wanted


def _confusions(start: Checkpoint, fonts: Sequence[Font], char: str) -> list[str]:
    """What the model takes the character for, the likeliest first."""
    engine = TorchEngine(start.description, start.network)
    reader = Reader(engine, Decoder(start.description.alphabet, alternatives=_LOOK_ALIKES), second_look=False)
    glyphs = [found for font in fonts if (found := glyph(font, char))][:_TRIED_FONTS]
    images = [ImageOps.expand(Image.fromarray(255 - found.mask), _EM // 8, 255) for found in glyphs]
    votes = defaultdict[str, float](float)
    for reading in reader.stream(images):
        for each in () if isinstance(reading, CrnnError) else reading.alternatives:
            votes[each.text] += each.confidence
    return sorted(votes, key=lambda text: -votes[text])


def _lines(chars: Sequence[str], common: Sequence[str], count: int, rng: Random) -> Iterator[str]:
    """Short, since a step's cost is its width, and in random company, so that only the shape tells."""
    for _ in range(count):
        line = rng.choices(chars, k=rng.randint(1, 3)) + rng.choices(common, k=rng.randint(0, 2))
        yield "".join(rng.sample(line, len(line)))
