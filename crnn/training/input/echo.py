"""Data echoing: a GPU trains faster than lines can be rendered, so it sees each batch several times."""

from collections.abc import Callable, Generator
from contextlib import closing
from itertools import count

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from crnn.training.input.batches import Batch

_LAG = 97  # Fresh batches between two uses of one.
_KNOT_SPACING, _MOST_WARP, _MOST_SHIFT = 16, 0.9, 1.5  # In pixels.
_MOST_CLUTTER, _MOST_GRAIN, _MOST_TONE = 0.25, 0.15, 0.15  # In standard deviations of a line.

Steps = Generator[list[Batch], None, None]


def echoed(fresh_from: Callable[[int], Steps], first_step: int, echo: int, device: torch.device) -> Steps:
    """Every `echo`th step is fresh. Each still follows from its number alone, so resuming is exact."""
    if echo == 1:
        yield from fresh_from(first_step)
        return
    reach = (echo - 1) * _LAG
    loaded = max(0, first_step // echo - reach)
    kept: dict[int, list[Batch]] = {}
    generator = torch.Generator(device)
    with closing(fresh_from(loaded)) as fresh:
        for step in count(first_step):
            newest, repeat = divmod(step, echo)
            while loaded <= newest:
                kept[loaded] = [
                    part._replace(images=part.images.to(device, non_blocking=True)) for part in next(fresh)
                ]
                kept.pop(loaded - reach - 1, None)
                loaded += 1
            parts = kept[(newest - repeat * _LAG) % (newest + 1)]
            generator.manual_seed(step)
            yield [part._replace(images=_distorted(part, generator)) for part in parts] if repeat else parts


def _distorted(batch: Batch, generator: torch.Generator) -> Tensor:
    """Strokes moved by about a pixel, another tone and grain, and another line showing through."""
    images, device = batch.images.float(), batch.images.device
    lines, _, height, width = images.shape
    warp, shift, clutter, grain, tone = torch.rand(5, lines, 1, 1, 1, generator=generator, device=device)
    knots = torch.randn(lines, 2, 4, width // _KNOT_SPACING + 2, generator=generator, device=device)
    flow = interpolate(knots * (warp * _MOST_WARP), (height, width), mode="bilinear", align_corners=True)
    x = flow[:, :1] + (2 * shift - 1) * _MOST_SHIFT + torch.arange(width, device=device)
    x = x.minimum(batch.widths.to(device, non_blocking=True).view(-1, 1, 1, 1) - 2)
    y = flow[:, 1:] + torch.arange(height, device=device)[:, None]
    grid = torch.stack((x[:, 0] * (2 / (width - 1)), y[:, 0] * (2 / (height - 1))), 3) - 1
    moved = grid_sample(images, grid, "bicubic", "border", align_corners=True)
    moved.addcmul_(moved.abs(), 2 * tone - 1, value=_MOST_TONE)
    moved.addcmul_(images.roll(1, 0).flip(2), (2 * clutter - 1) ** 5, value=_MOST_CLUTTER)
    noise = torch.randn(images.shape, generator=generator, device=device)
    return moved.addcmul_(noise, grain**3, value=_MOST_GRAIN)
