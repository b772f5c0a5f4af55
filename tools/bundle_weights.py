"""Store a checkpoint as the bundled model: weights alone, in float16, to be read with the language model."""

import argparse
from dataclasses import replace

from crnn.checkpoint.origin import BUNDLED_FILE
from crnn.checkpoint.store import load_checkpoint, save_checkpoint
from crnn.decoding.language_model import DEFAULT_WEIGHT, Decoding

MAX_BYTES = 12_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    checkpoint = load_checkpoint(parser.parse_args().checkpoint)
    weights = checkpoint.network.half().state_dict()
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise SystemExit("some weights are too large for float16")
    save_checkpoint(BUNDLED_FILE, replace(checkpoint.description, decoding=Decoding(DEFAULT_WEIGHT)), weights)
    size = BUNDLED_FILE.stat().st_size
    print(f"{BUNDLED_FILE}: {size:,} bytes")
    if size > MAX_BYTES:
        raise SystemExit(f"that is over {MAX_BYTES:,}; do not commit it")


if __name__ == "__main__":
    main()
