"""Working out the description that other projects' checkpoints leave out."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from crnn.errors import CrnnError
from crnn.files.alphabets import load_alphabet
from crnn.models.description import Description, NetworkSpec
from crnn.models.locate import ForeignOptions
from crnn.preprocess import MIN_WIDTH, Preprocess

log = logging.getLogger(__name__)

# For each preset, its layout and its preprocessing.
PRESETS = {
    "crnn-pytorch": ("classic", Preprocess(32, 100, mean=0.5, std=0.5)),
    "chineseocr": ("classic", Preprocess(32, mean=0.5, std=0.5)),
    "sierkinhane": ("classic", Preprocess(32, None, 160 / 280, "bicubic", mean=0.588, std=0.193)),
    "clovaai": ("easyocr", Preprocess(32, 100, resample="bicubic", mean=0.5, std=0.5)),
    "easyocr": ("easyocr", Preprocess(64, resample="bicubic", mean=0.5, std=0.5, pad_to=64)),
}

# For each layout: its convolutions, its first LSTM, its output layer, and the preset to guess.
_LAYOUTS = {
    "classic": ([f"cnn.conv{index}" for index in range(7)], "rnn.0.rnn", "rnn.1.embedding", "chineseocr"),
    "easyocr": (
        [f"FeatureExtraction.ConvNet.{index}" for index in (0, 3, 6, 8, 11, 14, 18)],
        "SequenceModeling.0.rnn",
        "Prediction",
        "easyocr",
    ),
}


def describe_weights(weights: dict[str, Any], options: ForeignOptions, path: Path) -> Description | None:
    if (layout := _layout_of(weights)) is None:
        return None
    convolutions, lstm, head, guess = _LAYOUTS[layout]
    classes = len(weights[f"{head}.weight"])
    if options.alphabet is None:
        raise CrnnError(
            f"{path} is another project's checkpoint and does not hold its alphabet; "
            f"give `alphabet=FILE` with its {classes - 1:,} characters"
        )
    alphabet = load_alphabet(options.alphabet, classes=classes)
    channels = tuple(len(weights[f"{name}.weight"]) for name in convolutions)
    spec = NetworkSpec(layout, 0, channels, weights[f"{lstm}.weight_hh_l0"].shape[-1])
    preset, presets = options.preset or guess, presets_for(spec)
    if preset not in presets:
        raise CrnnError(f"preset {preset} does not fit {path}; its layout takes {', '.join(presets)}")
    preprocess = _adjusted(PRESETS[preset][1], options)
    log.log(
        logging.INFO if options.preset else logging.WARNING,
        "%s: preset %s (height %d, width %s, mean %g, std %g)%s",
        *(path, preset, preprocess.height, preprocess.width or "by ratio", preprocess.mean, preprocess.std),
        "" if options.preset else f". This is a guess: `preset` takes {', '.join(presets)}",
    )
    return Description(replace(spec, height=preprocess.height), alphabet, preprocess)


def _layout_of(weights: dict[str, Any]) -> str | None:
    for layout, (convolutions, lstm, head, _) in _LAYOUTS.items():
        if {f"{lstm}.weight_hh_l0", *(f"{name}.weight" for name in (*convolutions, head))} <= weights.keys():
            return layout
    return None


def presets_for(spec: NetworkSpec) -> list[str]:
    return [name for name, (layout, _) in PRESETS.items() if layout == spec.name]


def _adjusted(preprocess: Preprocess, options: ForeignOptions) -> Preprocess:
    if options.width == "keep":
        preprocess = replace(preprocess, width=None, width_scale=1.0)
    elif options.width is not None:
        if not (str(options.width).isdecimal() and MIN_WIDTH <= int(options.width) <= 16384):
            raise CrnnError(
                f"`width` must be 'keep' or from {MIN_WIDTH} to 16384 pixels, not {options.width}"
            )
        preprocess = replace(preprocess, width=int(options.width))
    if options.mean is not None:
        if not 0 <= options.mean <= 1:
            raise CrnnError(f"`mean` is for pixels from 0 to 1, so {options.mean} is out of range")
        preprocess = replace(preprocess, mean=options.mean)
    if options.std is not None:
        if not 0 < options.std < math.inf:
            raise CrnnError(f"`std` must be above 0, not {options.std}")
        preprocess = replace(preprocess, std=options.std)
    return preprocess
