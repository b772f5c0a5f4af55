from dataclasses import dataclass

import numpy as np
import pytest
import torch
from PIL import Image

from crnn.alphabet import Alphabet
from crnn.models.description import Description, NetworkSpec
from crnn.preprocess import Preprocess
from crnn.training.input.batches import GPU_ROOM, Pools
from crnn.training.input.feeds import Sample
from crnn.training.ranks import Ranks
from crnn.training.run import Run
from crnn.training.settings import load_config
from tests.ppocr import write_recogniser


@dataclass
class Lines:
    """Each line's label is its position, so that it can be traced."""

    height: int
    widths: range

    def sample(self, position, skips):
        width = self.widths[position * 7919 % len(self.widths)]
        return Sample(np.zeros((self.height, width), np.float16), [position + 1], np.zeros(1))


def parts_of_a_step(layout, height, lines, widths, **options):
    model = Description(NetworkSpec(layout, height, (), 0), Alphabet("a"), Preprocess(height))
    (parts,) = Pools([Lines(height, widths)], [1], model, 0, lines, 1, **options)[0].steps
    assert sorted(torch.cat([part.labels for part in parts]).tolist()) == list(range(1, lines + 1))
    return [(len(part.images), part.images.shape[3]) for part in parts]


@pytest.mark.parametrize(
    ("layout", "height", "lines", "widths", "room"),
    [
        ("modern", 32, 1024, range(100, 400), GPU_ROOM),
        ("modern", 32, 1024, range(1000, 1300), GPU_ROOM),
        ("modern", 32, 128, range(1000, 1300), 1),
        ("classic", 32, 32, range(1000, 1300), 1),
        ("ppocr", 48, 8, range(1500, 2000), 1),
    ],
)
def test_an_ordinary_batch_stays_whole(layout, height, lines, widths, room):
    assert len(parts_of_a_step(layout, height, lines, widths, room=room)) == 1


@pytest.mark.parametrize(
    ("layout", "height", "lines", "columns"), [("ppocr", 48, 8, 16_384), ("modern", 32, 32, 196_608)]
)
def test_long_lines_run_in_bounded_parts_and_none_is_lost(layout, height, lines, columns):
    parts = parts_of_a_step(layout, height, lines, range(200 * height, 205 * height))
    assert len(parts) > 1 and all(count * width <= columns for count, width in parts)


def test_a_pool_of_long_lines_is_smaller_and_a_line_past_the_bound_is_listed(cli, tmp_path):
    for name, width in (("long", 2400), ("endless", 2800)):
        Image.new("L", (width, 8)).save(tmp_path / f"{name}.png")
    (tmp_path / "list.tsv").write_text("long.png\tab\n" * 200 + "endless.png\tab\n")
    words = [f"finetune.checkpoint={write_recogniser(tmp_path / 'rec.onnx')}", "train.batch_size=8"]
    assert "line too wide" in cli("check", tmp_path / "list.tsv", *words).out
    words += [f"data.train={tmp_path / 'list.tsv'}", f"output={tmp_path / 'run'}"]
    run = Run(load_config(None, words), Ranks(torch.device("cpu")), resume=False)
    assert (len(run.datasets.feeds[0].rows), run.pools.size) == (200, 8)
