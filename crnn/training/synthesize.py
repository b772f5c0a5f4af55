"""Writing out the lines that a config renders."""

import logging
import os
from contextlib import closing
from pathlib import Path

from crnn.cores import usable_cores
from crnn.data.lmdb_writer import lmdb_output, write_lmdb
from crnn.errors import CrnnError
from crnn.files.alphabets import load_alphabet
from crnn.files.outputs import Output, check_outputs
from crnn.files.paths import expand
from crnn.synth.config import corpus_chars
from crnn.synth.output import SHEET_LINES, render_samples, write_sheet
from crnn.synth.renderer import Renderer
from crnn.training.settings import Overrides, load_config

log = logging.getLogger(__name__)


def synthesize(
    output: str | os.PathLike[str],
    count: int | None = None,
    config: str | os.PathLike[str] | None = None,
    overrides: Overrides = (),
    *,
    overwrite: bool = False,
) -> None:
    """Render lines into an LMDB, or into a .png or .jpg as a contact sheet, as `crnn synth` does."""
    path = Path(output)
    is_sheet = path.suffix.lower() in {".png", ".jpg", ".jpeg"}
    count = SHEET_LINES if count is None and is_sheet else count
    if count is None or count < 1:
        raise CrnnError("give the number of lines, such as `count=10000`")
    loaded = load_config(config, overrides)
    alphabet = load_alphabet("default" if loaded.alphabet in ("auto", "labels") else loaded.alphabet)
    # What training would draw: its first rendered source, if the config has one.
    settings = next((loaded.synth_for(each) for each in loaded.data.train if not each.path), loaded.synth)
    sheet = Output(path, lambda _: overwrite, "exists. Choose another name, or pass `overwrite`.")
    photos = (photo for name in settings.backgrounds for photo in expand(name))
    check_outputs([sheet if is_sheet else lmdb_output(path, overwrite)], photos)
    if loaded.alphabet == "auto":
        alphabet = alphabet.extended(corpus_chars(settings.corpus))
    renderer = Renderer(settings, alphabet, loaded.model.height)
    workers = usable_cores() if loaded.data.workers == "auto" else loaded.data.workers
    samples = render_samples(renderer, count, f"synth/{loaded.seed}", workers if count >= 2000 else 0)
    with closing(samples):  # After an error, the workers would go on rendering.
        if is_sheet:
            write_sheet(path, samples)
        else:
            write_lmdb(path, samples, count, overwrite)
    log.info("wrote %s: lines %s", path, renderer.describe())
