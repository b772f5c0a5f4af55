"""Reading labelled lists from files to text, beside a PP-OCR recogniser: speed, scores and calibration.

    python tools/bench_reading.py LIST... [--peer PP-OCRv6_rec_tiny.onnx] [--shortcuts]

Speed is in lines a second: of CPU time with one thread, and of wall time with two.
Ratios are to the first row.
The peer runs on plain ONNX Runtime, as its pipelines run it, with one line a call. With two threads it gets
the faster of two ways: both threads on a line, or a line to each.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from _runs import ROOT, crnn

from crnn import Recognizer
from crnn.data.sources import open_source
from crnn.evaluation.metrics import Score, fold
from crnn.models.locate import BUNDLED_FILE
from crnn.reading.engines.bundled import BLANK_FROM, BundledEngine

_TURN = 128  # Lines. The readers take turns, so that a change in the machine's load meets them all.
_CLOCKS = {1: time.process_time, 2: time.perf_counter}

Read = Callable[[Sequence[bytes]], list[tuple[str, float]]]


class Peer:
    """PP-OCR's preprocessing and greedy decoding, with nothing of crnn's."""

    def __init__(self, file: Path, threads: int, lines_at_once: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Or it slows the next reader.
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name
        self._chars = ["", *self._session.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
        self._map = ThreadPoolExecutor(lines_at_once).map if lines_at_once > 1 else map

    def __call__(self, files: Sequence[bytes]) -> list[tuple[str, float]]:
        return list(self._map(self._line, files))

    def _line(self, file: bytes) -> tuple[str, float]:
        image = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR)
        width = math.ceil(48 * image.shape[1] / image.shape[0])
        pixels = np.zeros((1, 3, 48, max(320, width)), np.float32)
        pixels[0, ..., :width] = cv2.resize(image, (width, 48)).transpose(2, 0, 1) / np.float32(127.5) - 1
        chances = self._session.run(None, {self._input: pixels})[0][0]
        best = chances.argmax(1)
        kept = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0))
        confidence = float(chances[kept, best[kept]].mean()) if len(kept) else 0.0
        return "".join(self._chars[index] for index in best[kept]), confidence


def read_by(recognizer: Recognizer) -> Read:
    return lambda files: [(reading.text, reading.confidence) for reading in recognizer.read(files)]


def readers(args: argparse.Namespace, threads: int, float_graph: Path) -> dict[str, list[Read]]:
    """For each row, the ways of which the fastest counts."""
    rows: dict[str, list[Read]] = {}
    load = partial(Recognizer.load, threads=threads)

    def bundled(**settings: object) -> list[Read]:
        engine = BundledEngine(threads, **settings)
        return [read_by(Recognizer(engine, engine.description.decoding, {"second_look": True}))]

    if args.peer:
        rows["peer"] = [Peer(args.peer, threads), *([Peer(args.peer, 1, threads)] if threads > 1 else [])]
        rows["peer, read by crnn"] = [read_by(load(args.peer))]
    if args.shortcuts:
        rows["float, no gate"] = bundled(files=(float_graph, BUNDLED_FILE), blank_from=math.inf)
        for odds in (math.inf, *args.gates):
            rows["no gate" if odds == math.inf else f"gate at {odds:g}"] = bundled(blank_from=odds)
    rows["crnn"] = [read_by(load(args.checkpoint))]
    rows["crnn, --no-second-look --lm none"] = [read_by(load(args.checkpoint, second_look=False, lm="none"))]
    return {name: ways for name, ways in rows.items() if any(word in name for word in args.only)}


def measure(
    rows: dict[str, list[Read]], files: list[bytes], clock: Callable[[], float], rounds: int
) -> tuple[dict[str, float], dict[str, list[tuple[str, float]]]]:
    """Each row's lines a second, and its readings. A turn counts with its best round."""
    turns = [files[start : start + _TURN] for start in range(0, len(files), _TURN)]
    seconds = {name: np.full((len(ways), len(turns)), np.inf) for name, ways in rows.items()}
    readings: dict[str, list[tuple[str, float]]] = {name: [] for name in rows}
    for read in (read for ways in rows.values() for read in ways):
        read(files[:8])
    for turn, some in enumerate(turns):
        for _ in range(rounds):
            found = {}
            for name, ways in rows.items():
                for way, read in enumerate(ways):
                    start = clock()
                    found[name] = read(some)
                    seconds[name][way, turn] = min(seconds[name][way, turn], clock() - start)
        for name in rows:
            readings[name] += found[name]
    return {name: len(files) / times.sum(1).min() for name, times in seconds.items()}, readings


def calibration_error(exact: np.ndarray, confidences: np.ndarray) -> float:
    """ECE: the gap between confidence and accuracy in each tenth of the range, weighted by its lines."""
    tenths = np.minimum(confidences * 10, 9).astype(int)
    return np.abs(np.bincount(tenths, exact - confidences)).sum() / len(exact)


def scores(readings: list[tuple[str, float]], labels: list[str]) -> list[str]:
    texts, score = [fold(text) for text, _ in readings], Score()
    for label, text in zip(labels, texts, strict=True):
        score.add(label, text)
    exact = np.array([text == label for text, label in zip(texts, labels, strict=True)])
    error = calibration_error(exact, np.array([confidence for _, confidence in readings]))
    return [f"{rate:.2%}" for rate in (*(score.rates()[name] for name in ("accuracy", "ned", "cer")), error)]


def print_table(data: str, rows: dict[int, dict[str, list[Read]]], args: argparse.Namespace) -> None:
    source = open_source(data)
    chosen = range(0, len(source), math.ceil(len(source) / args.lines) if args.lines else 1)
    files, labels = [source.image_bytes(row) for row in chosen], [fold(source.label(row)) for row in chosen]
    speeds = []
    for threads, ways in rows.items():
        speed, readings = measure(ways, files, _CLOCKS[threads], args.rounds)
        speeds.append(speed)
    timed = [{1: "one core", 2: "two cores"}[threads] for threads in rows]
    heads = [
        f"{data}, {len(files):,} lines",
        *timed,
        "exact",
        "NED",
        "CER",
        "ECE",
        "texts unlike the first row's",
    ]
    print("", " | ".join(heads), " | ".join(["---"] * len(heads)), sep="\n")
    first = next(iter(readings))
    for name, found in readings.items():
        paces = [f"{speed[name]:.0f} ({speed[name] / speed[first]:.2f}x)" for speed in speeds]
        changed = sum(one[0] != other[0] for one, other in zip(found, readings[first], strict=True))
        print(name, *paces, *scores(found, labels), changed, sep=" | ", flush=True)


def demo_seconds(checkpoint: str) -> float:
    start = time.perf_counter()
    crnn("demo", ROOT / "data" / "demo.png", "--checkpoint", checkpoint)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="+", metavar="LIST")
    parser.add_argument("--checkpoint", default="pretrained")
    parser.add_argument("--peer", type=Path)
    parser.add_argument(
        "--shortcuts",
        action="store_true",
        help="add rows that show what int8 and the gate cost the bundled model",
    )
    parser.add_argument(
        "--gates", type=float, nargs="+", default=[], metavar="ODDS", help=f"to try beside {BLANK_FROM:g}"
    )
    parser.add_argument("--threads", type=int, nargs="+", choices=list(_CLOCKS), default=list(_CLOCKS))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--lines", type=int, help="at most so many of each list, evenly spaced")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="WORD", help="the rows whose names hold these"
    )
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        float_graph = Path(folder, "float.onnx")
        if args.shortcuts:
            from crnn.models.native.bundle import write_graph
            from crnn.training.export import rendered_lines

            write_graph(BUNDLED_FILE, float_graph, False, rendered_lines)
        rows = {threads: readers(args, threads, float_graph) for threads in args.threads}
    for data in args.data:
        print_table(data, rows, args)
    print(f"\ncrnn demo on one line: {min(demo_seconds(args.checkpoint) for _ in range(5)):.2f} s")


if __name__ == "__main__":
    main()
