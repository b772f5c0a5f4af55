"""Store checkpoints' mean as the bundled model: its weights in float16, and the graph that reads them."""

import argparse
from dataclasses import replace

from crnn import Recognizer
from crnn.data.sources import open_source
from crnn.decoding.confidence import fit_calibration
from crnn.decoding.language_model import DEFAULT_WEIGHT
from crnn.evaluation.metrics import fold
from crnn.models.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from crnn.models.description import UNCALIBRATED, Calibration, Decoding
from crnn.models.locate import BUNDLED_FILE
from crnn.models.native.bundle import write_graph
from crnn.reading.engines.bundled import BUNDLED_GRAPH
from crnn.reading.engines.with_torch import TorchEngine
from crnn.training.export import rendered_lines

MAX_BYTES, CALIBRATION_LINES = 12_000_000, 1200


def mean_of(names: list[str]) -> Checkpoint:
    """Points along one run, which read real lines better together than the last does alone."""
    *earlier, last = map(load_checkpoint, names)
    kinds = {(each.description.spec, each.description.alphabet.chars) for each in (*earlier, last)}
    if len(kinds) > 1:
        raise SystemExit("the checkpoints differ in their network or alphabet")
    for count, each in enumerate(earlier, 2):
        weights = each.network.state_dict()
        for name, tensor in last.network.state_dict().items():
            if tensor.is_floating_point():
                tensor.lerp_(weights[name], 1 / count)
    return last


def calibration_on(checkpoint: Checkpoint, lists: list[str]) -> Calibration:
    """Each list counts with about as many lines. A line is right if it is so with `--fold`."""
    engine = TorchEngine(checkpoint.description, checkpoint.network)
    recognizer = Recognizer(engine, Decoding(DEFAULT_WEIGHT), {"second_look": True})
    outcomes = []
    for source in map(open_source, lists):
        rows = range(0, len(source), len(source) // CALIBRATION_LINES + 1)
        for row, reading in zip(rows, recognizer.read(map(source.image_bytes, rows)), strict=True):
            outcomes.append((reading.confidence, fold(reading.text) == fold(source.label(row))))
    return fit_calibration(outcomes)


def store_weights(checkpoint: Checkpoint, calibration: Calibration) -> None:
    weights = checkpoint.network.half().state_dict()
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise SystemExit("some weights are too large for float16")
    decoding = Decoding(DEFAULT_WEIGHT, calibration=calibration)
    save_checkpoint(BUNDLED_FILE, replace(checkpoint.description, decoding=decoding), weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", nargs="*", help="with none, only the graph is written again")
    parser.add_argument("--float", action="store_true", help="read in float32, not in int8")
    parser.add_argument("--calibrate", nargs="+", metavar="LIST", help="labelled lines to fit confidence on")
    args = parser.parse_args()
    if args.checkpoints:
        checkpoint = mean_of(args.checkpoints)
        calibration = calibration_on(checkpoint, args.calibrate) if args.calibrate else UNCALIBRATED
        print(f"calibration: {calibration}")
        store_weights(checkpoint, calibration)
    gap = write_graph(BUNDLED_FILE, BUNDLED_GRAPH, not args.float, rendered_lines)
    for file in (BUNDLED_FILE, BUNDLED_GRAPH):
        print(f"{file}: {file.stat().st_size:,} bytes")
    print(f"the graph's probabilities differ from torch's by {gap:.1g}")
    if BUNDLED_FILE.stat().st_size > MAX_BYTES:
        raise SystemExit(f"the weights are over {MAX_BYTES:,} bytes; do not commit them")


if __name__ == "__main__":
    main()
