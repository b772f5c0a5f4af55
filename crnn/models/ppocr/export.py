"""An export that PP-OCR's pipelines take as a recogniser of their own."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample

from crnn.alphabet import Alphabet
from crnn.models.checkpoint import Checkpoint, with_alphabet
from crnn.models.export import CALIBRATION_LINES, quantised, traced, write_checked
from crnn.models.family import SampleLines
from crnn.models.ppocr.folder import write_settings
from crnn.models.ppocr.importing import (
    CHARACTERS_KEY,
    DECODING_KEY,
    HEIGHT,
    LEAST_WIDTH,
    ORIGIN_KEY,
    preprocess_for,
)
from crnn.models.ppocr.network import GraphNetwork
from crnn.models.ppocr.skeleton import put_together, store_as_int8
from crnn.models.sessions import open_session
from crnn.preprocess import MIN_SPREAD, MIN_WIDTH, stack

_CHECKED_BATCHES = (slice(0, 1), slice(1, 4), slice(4, 12))
_LUMA_OF_BGR = (0.114, 0.587, 0.299)


def export_for_ppocr(
    checkpoint: Checkpoint, path: Path, int8: bool, sample_lines: SampleLines, with_settings: bool = False
) -> float:
    """Returns how far the file's probabilities are from the original's."""
    checkpoint = _with_space_last(checkpoint)
    model, network = checkpoint.description, checkpoint.network
    preprocess = model.preprocess if isinstance(network, GraphNetwork) else preprocess_for()
    checked = _CHECKED_BATCHES[-1].stop
    if isinstance(network, GraphNetwork):
        weights = {name: each.contiguous().numpy() for name, each in network.graph_weights().items()}
        graph = put_together(model.spec.graph, weights)
        if int8:
            store_as_int8(graph)

        def original(images: Tensor) -> Tensor:
            return network(images, torch.zeros(1)).softmax(2)

    else:
        original = _Adapter(checkpoint).eval()
        example = (torch.ones(2, 3, HEIGHT, LEAST_WIDTH),)
        graph = traced(
            original, example, {"x": {0: "lines", 3: "width"}}, {"probabilities": {0: "lines", 1: "frames"}}
        )
        if int8:
            unchecked = sample_lines(preprocess, checked + CALIBRATION_LINES)[checked:]
            graph = quantised(graph, ({"x": line[None]} for line in unchecked))

    def gaps_of(file: Path) -> Iterator[np.ndarray]:
        session, lines = open_session(file, "cpu"), sample_lines(preprocess, checked)
        for images, _ in (stack(lines[batch]) for batch in _CHECKED_BATCHES):
            with torch.no_grad():
                expected = original(torch.from_numpy(images)).numpy()
            (found,) = session.run(None, {session.get_inputs()[0].name: images})
            # int8 is judged by the mean, which the padding would water down.
            yield np.abs(found - expected).max(2)[_spans_text(expected, found) | (not int8)]

    # Its readers split the list at every kind of line break, and append the space themselves.
    chars = [char if char.splitlines() == [char] else "\ufffd" for char in model.alphabet.chars[:-1]]
    metadata = {
        CHARACTERS_KEY: "\n".join(chars),
        DECODING_KEY: json.dumps(asdict(model.decoding), ensure_ascii=False),
        ORIGIN_KEY: model.origin,
    }
    gap = write_checked(graph, metadata, path, int8, gaps_of)
    if with_settings:
        write_settings(path.parent, chars, preprocess.height)
    return gap


def _spans_text(*chances: np.ndarray) -> np.ndarray:
    """(N, T), true up to each line's last character in any of the probabilities (N, T, C)."""
    has_char = np.any([each.argmax(2) for each in chances], 0)
    has_char[:, 0] = True
    return has_char[:, ::-1].cumsum(1)[:, ::-1] > 0


def _with_space_last(checkpoint: Checkpoint) -> Checkpoint:
    chars = checkpoint.description.alphabet.chars
    if chars[-1] == " ":
        return checkpoint
    head = checkpoint.network.head
    places = [0, *(index for index, char in enumerate(chars, 1) if char != " ")]
    moved = with_alphabet(checkpoint, Alphabet([*(chars[index - 1] for index in places[1:]), " "]))
    with torch.no_grad():  # By place, since a foreign alphabet may hold a character twice.
        moved.network.head.weight[:-1], moved.network.head.bias[:-1] = head.weight[places], head.bias[places]
        if " " not in chars:
            moved.network.head.bias[-1] = -1e4
    return moved


class _Adapter(nn.Module):
    """From PP-OCR's input to one of our networks', and from its logits to PP-OCR's output."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.network, self._preprocess = checkpoint.network, checkpoint.description.preprocess

    def forward(self, x: Tensor) -> Tensor:
        # No 8-bit pixel scales to an exact zero, so the zeros are the padding.
        columns = torch.arange(x.shape[3]) + 1
        given = ((x[:, 0, 0] != 0) * columns).amax(1).clamp(min=1).float()
        grey = ((x + 1) * 127.5 * torch.tensor(_LUMA_OF_BGR)[:, None, None]).sum(1, keepdim=True)
        images, widths = self._resized(grey, given)
        inside = (torch.arange(images.shape[3]) < widths[:, None])[:, None, None].float()
        chances = self.network.read_padded(self._normalised(images, inside) * inside, widths).softmax(2)
        is_beyond = torch.arange(chances.shape[1]) >= self.network.spec.frames(widths)[:, None]
        return torch.where(is_beyond[..., None], (torch.arange(chances.shape[2]) == 0).float(), chances)

    def _resized(self, grey: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        """Each line by its own width. Past its end, its last column is repeated."""
        preprocess = self._preprocess
        scaled = (given * (preprocess.height * preprocess.width_scale / HEIGHT)).round().clamp(min=MIN_WIDTH)
        scaled = torch.full_like(given, preprocess.width) if preprocess.width else scaled
        widths = ((scaled / preprocess.pad_to).ceil() * preprocess.pad_to).long()
        # Readers place characters by their share of the frames, so the frames span the padding too.
        spanned = torch.ones_like(grey[0, 0, 0]).sum() * (scaled / given).max()
        width: Any = widths.max() if preprocess.width else torch.maximum(widths.max(), spanned.long())
        centres = torch.arange(width) + 0.5
        xs = (
            torch.minimum(centres * (given / scaled)[:, None], (given - 1.5).clamp(min=0.5)[:, None])
            / grey.shape[3]
        )
        ys = (torch.arange(preprocess.height) + 0.5) / preprocess.height
        grid = torch.stack(torch.broadcast_tensors(xs[:, None], ys[None, :, None]), 3) * 2 - 1
        return grid_sample(grey, grid, "bicubic", "border", align_corners=False).clamp(0, 255), widths

    def _normalised(self, images: Tensor, inside: Tensor) -> Tensor:
        preprocess = self._preprocess
        if preprocess.mean is not None and preprocess.std is not None:
            return (images / 255 - preprocess.mean) / preprocess.std

        def mean(values: Tensor) -> Tensor:
            return (values * inside).sum((2, 3), keepdim=True) / (
                inside.sum(3, keepdim=True) * preprocess.height
            )

        images = images - mean(images)
        images = images / mean(images * images).sqrt().clamp(min=MIN_SPREAD)
        return torch.where(mean(images * images * images) >= 0, images, -images)
