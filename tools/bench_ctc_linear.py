"""Time, peak memory and gradient error of `linear_ctc_loss` beside the two-step forms.

It runs on random weights and, given a checkpoint, on that model's features for freshly rendered lines.
"""

from __future__ import annotations

import argparse
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from random import Random

import torch
import torch.nn.functional as F
from bench_ctc_measure import (
    Contenders,
    describe,
    median_milliseconds,
    peak_megabytes,
    print_row,
    three_figures,
)
from torch import Tensor

from crnn.ctc import ctc_loss, linear_ctc_loss, resolve_backend

FRAMES, SAMPLES, CLASSES, WIDTH, LENGTH = 70, 64, 6764, 192, 10

# Features, weight, bias, flat labels, input lengths, label lengths.
Batch = list[Tensor]


def random_batch(frames: int, samples: int, classes: int, width: int) -> Batch:
    head = torch.nn.Linear(width, classes).requires_grad_(False)
    labels = torch.randint(1, classes, (samples * LENGTH,))
    lengths = torch.full((samples,), frames), torch.full((samples,), LENGTH)
    return [torch.randn(frames, samples, width), head.weight, head.bias, labels, *lengths]


@torch.no_grad()
def trained_batch(checkpoint: str, style: str) -> Batch:
    """A model's own logits, in the standard shape as far as its sizes allow.

    A larger alphabet is cut to its first classes. Fewer features are rotated into more dimensions, which
    leaves the logits as they were. Every line is scaled to the same number of frames, so none is padding.
    """
    from crnn.alphabet import Alphabet
    from crnn.models.checkpoint import load_checkpoint
    from crnn.preprocess import stack
    from crnn.synth.config import SynthConfig
    from crnn.synth.renderer import Renderer

    loaded = load_checkpoint(checkpoint)
    network, spec = loaded.network, loaded.description.spec
    alphabet = Alphabet(loaded.description.alphabet.chars[: CLASSES - 1])
    preprocess = replace(loaded.description.preprocess, width=FRAMES * spec.stride)
    config = SynthConfig(fonts=["bundled"], looks={style: 1}, blank=0, vertical=0, traditional=0)
    renderer, rng, lines = Renderer(config, alphabet, spec.height), Random(0), []
    while len(lines) < SAMPLES:
        line = renderer.line(rng)
        if 0.85 < line.image.width / (FRAMES * spec.stride) < 1.15 and 2 * len(line.text) < FRAMES:
            lines.append(line)
    images, widths = map(torch.from_numpy, stack([preprocess(line.image) for line in lines]))
    features = network.features(images, widths).transpose(0, 1).contiguous()
    weight, bias = network.head.weight[:CLASSES].clone(), network.head.bias[:CLASSES].clone()
    if features.shape[2] < WIDTH:
        rotation = torch.linalg.qr(torch.randn(WIDTH, features.shape[2])).Q.T
        features, weight = features @ rotation, weight @ rotation
    labels = torch.tensor([each for line in lines for each in alphabet.encode(line.text)])
    return [
        features,
        weight,
        bias,
        labels,
        spec.frames(widths),
        torch.tensor([len(line.text) for line in lines]),
    ]


def contenders(batch: Batch, device: torch.device) -> Contenders:
    layer, targets = [each.detach().to(device).requires_grad_() for each in batch[:3]], batch[3:]
    labels = targets[0].to(device)

    def differentiated(forward: Callable[[], Tensor]) -> Callable[[], object]:
        return lambda: torch.autograd.grad(forward(), layer)

    return {
        "fused": differentiated(lambda: linear_ctc_loss(*layer, *targets)),
        "fused, tolerance=0": differentiated(lambda: linear_ctc_loss(*layer, *targets, tolerance=0)),
        "linear + ours": differentiated(lambda: ctc_loss(F.linear(*layer), *targets)),
        "linear + torch": differentiated(
            lambda: F.ctc_loss(F.linear(*layer).log_softmax(2, torch.float32), labels, *targets[1:])
        ),
    }


def memory_of(name: str, batch: Batch, device: torch.device) -> float:
    # Libraries load on a tiny batch, where they are not counted as the loss's memory.
    contenders(random_batch(2 * LENGTH, 2, 30, 8), device)[name]()
    return peak_megabytes(contenders(batch, device)[name], device)


def measure(title: str, batch: Batch, device: torch.device, seconds: float) -> None:
    field = contenders(batch, device)
    if device.type == "cuda":
        memory = {name: memory_of(name, batch, device) for name in field}
    else:
        # A fresh process each, so that none inherits another's buffers.
        memory = {}
        for name in "fused", "linear + torch":
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                memory[name] = process.submit(memory_of, name, batch, device).result()
    times = median_milliseconds(field, device, seconds)

    exact = [each.to(device, torch.float64).requires_grad_() for each in batch[:3]]
    loss = F.ctc_loss(F.linear(*exact).log_softmax(2), batch[3].to(device), *batch[4:])
    pairs = zip(field["fused"](), torch.autograd.grad(loss, exact), strict=True)
    error = max(float((actual - expected).norm() / expected.norm()) for actual, expected in pairs)
    shape = (*batch[0].shape[:2], *batch[1].shape)
    cells = [
        three_figures(spent) + (f" ({memory[name]:.0f})" if name in memory else "")
        for name, spent in times.items()
    ]
    speedup = times["linear + torch"] / times["fused"]
    print_row([title, str(shape), f"{loss.item():.2g}", *cells, f"{speedup:.1f}", f"{error:.0e}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu or cuda")
    parser.add_argument("--checkpoint", help="a trained model: a file, or 'pretrained'")
    parser.add_argument("--seconds", type=float, default=2, help="the least time spent timing a batch")
    arguments = parser.parse_args()
    device = arguments.device
    resolve_backend(device, device.type)

    torch.manual_seed(0)
    batches = {"random": random_batch(FRAMES, SAMPLES, CLASSES, WIDTH)}
    if device.type == "cuda":
        large = random_batch(100, 512, 8448, 256)
        batches["random, bfloat16"] = [each.bfloat16() for each in large[:3]] + large[3:]
    if arguments.checkpoint:
        batches |= {
            f"trained, {style}": trained_batch(arguments.checkpoint, style) for style in ("clean", "shop")
        }
    print(
        f"{describe(device)}. Median ms (peak extra MB). Error is against float64, in the worst gradient.\n"
    )
    names = contenders(batches["random"], device)
    print_row(["weights", "(T, N, C, D)", "loss", *names, "torch / fused", "error"], header=True)
    for title, batch in batches.items():
        measure(title, batch, device, arguments.seconds)


if __name__ == "__main__":
    main()
