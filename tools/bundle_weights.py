"""Store a checkpoint as the bundled model: its weights alone in float16, and the graph that reads them."""

import argparse
from dataclasses import replace

from crnn.decoding.language_model import DEFAULT_WEIGHT
from crnn.models.checkpoint import load_checkpoint, save_checkpoint
from crnn.models.description import Decoding
from crnn.models.locate import BUNDLED_FILE
from crnn.models.native.bundle import write_graph
from crnn.reading.engines.bundled import BUNDLED_GRAPH
from crnn.training.export import rendered_lines

MAX_BYTES = 12_000_000


def store_weights(name: str) -> None:
    checkpoint = load_checkpoint(name)
    weights = checkpoint.network.half().state_dict()
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise SystemExit("some weights are too large for float16")
    save_checkpoint(BUNDLED_FILE, replace(checkpoint.description, decoding=Decoding(DEFAULT_WEIGHT)), weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", nargs="?", help="without one, only the graph is written again")
    parser.add_argument("--float", action="store_true", help="read in float32, not in int8")
    args = parser.parse_args()
    if args.checkpoint:
        store_weights(args.checkpoint)
    gap = write_graph(BUNDLED_FILE, BUNDLED_GRAPH, not args.float, rendered_lines)
    for file in (BUNDLED_FILE, BUNDLED_GRAPH):
        print(f"{file}: {file.stat().st_size:,} bytes")
    print(f"the graph's probabilities differ from torch's by {gap:.1g}")
    if BUNDLED_FILE.stat().st_size > MAX_BYTES:
        raise SystemExit(f"the weights are over {MAX_BYTES:,} bytes; do not commit them")


if __name__ == "__main__":
    main()
