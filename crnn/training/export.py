"""Exporting a model."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from crnn.decoding.language_model import with_lm
from crnn.errors import CrnnError
from crnn.files.alphabets import load_alphabet
from crnn.files.outputs import Output, check_outputs
from crnn.files.paths import with_home
from crnn.models.checkpoint import load_checkpoint, without_counts
from crnn.models.export import is_export
from crnn.models.family import families
from crnn.models.locate import PRETRAINED, ForeignOptions, locate, origin_of
from crnn.preprocess import Preprocess
from crnn.synth.config import SynthConfig
from crnn.synth.renderer import Renderer

log = logging.getLogger(__name__)


def export(
    output: str | os.PathLike[str],
    checkpoint: str | Path = PRETRAINED,
    *,
    int8: bool = False,
    target: str | None = None,
    lm: str | os.PathLike[str] | None = None,
    keep_counts: bool = False,
    overwrite: bool = False,
    **foreign: Any,
) -> Path:
    """Write a model as `crnn export` does, and return the file's or folder's path. `target` is `--for`.

    `foreign` takes `alphabet`, `preset`, `width`, `mean` and `std`, as `Recognizer.load` does.
    """
    path = with_home(os.fspath(output))
    writers = {name: each for each in families() for name in each.export_targets}
    if target is not None and target not in writers:
        raise CrnnError(f"cannot export for {target}; the choices are {', '.join(writers)}")
    if target and (keep_counts or lm not in (None, "none")):
        option = "`keep_counts`" if keep_counts else "`lm`"
        raise CrnnError(f"an export for {target} is decoded greedily and cannot carry {option}; leave it out")
    names = writers[target].export_folders.get(target, ()) if target else ()
    if names and path.suffix.lower() == ".onnx":
        raise CrnnError(f"an export for {target} is a folder of {', '.join(names)}; give a folder's name")
    if not names and path.suffix.lower() != ".onnx":
        raise CrnnError(f"{path} must end in .onnx; give the model to export as `checkpoint`")
    files = [path / name for name in names] or [path]
    refusal = "exists and is not an export of crnn's. Choose another name, or pass `overwrite`."
    outputs = [Output(file, lambda _: overwrite or is_export(files[0]), refusal) for file in files]
    check_outputs(outputs, [locate(checkpoint)])
    loaded = load_checkpoint(checkpoint, ForeignOptions(**foreign))
    if not keep_counts:
        loaded = without_counts(loaded, "`keep_counts`")
    model = replace(loaded.description, decoding=with_lm(loaded.description.decoding, lm))
    model = replace(model, origin=origin_of(checkpoint, model))
    family = writers[target] if target else model.spec.family
    gap = family.export(replace(loaded, description=model), files[0], target, int8, rendered_lines)
    log.info("checked at several widths: probabilities differ from the original's by %.1g", gap)
    return path


def rendered_lines(preprocess: Preprocess, count: int) -> list[np.ndarray]:
    """Inputs like real ones. Their text need not be in the model's alphabet."""
    renderer = Renderer(SynthConfig(fonts=["bundled"]), load_alphabet("default"), preprocess.height)
    return [preprocess(renderer.line(Random(seed), preprocess.mode).image) for seed in range(count)]
