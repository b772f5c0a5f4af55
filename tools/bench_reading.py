"""Reading speed and accuracy, from files to text, beside PP-OCRv6 small (pip install rapidocr).

LIST is a file of path, tab, text. Contenders take turns, and each keeps its fastest round.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from _runs import ROOT, crnn

from crnn import Recognizer
from crnn.cores import usable_cores
from crnn.evaluation.metrics import Score, fold

Reader = Callable[[list[Path]], list[tuple[str, float]]]


def ours(checkpoint: object) -> Reader:
    recognizer = Recognizer.load(str(checkpoint), device="cpu")
    return lambda files: [(reading.text, reading.confidence) for reading in recognizer.read(files)]


def pp_ocr() -> dict[str, Reader]:
    import cv2
    from rapidocr import RapidOCR
    from rapidocr.ch_ppocr_rec import TextRecInput

    settings = {"Global.log_level": "error", "EngineConfig.onnxruntime.intra_op_num_threads": usable_cores()}
    engine = RapidOCR(params=settings)

    def singly(files: list[Path]) -> list[tuple[str, float]]:
        results = [engine(str(file), use_det=False, use_cls=False) for file in files]
        return [(result.txts[0], result.scores[0]) for result in results]

    def batched(files: list[Path]) -> list[tuple[str, float]]:
        result = engine.text_rec(TextRecInput(img=[cv2.imread(str(file)) for file in files]))
        return list(zip(result.txts, result.scores, strict=True))

    return {"PP-OCRv6 small, a line a call": singly, "PP-OCRv6 small, batched": batched}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path)
    parser.add_argument("--checkpoint", default="pretrained")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    rows = [row.split("\t", 1) for row in args.list.read_text(encoding="utf-8").splitlines()]
    files, labels = [args.list.parent / name for name, _ in rows], [fold(text) for _, text in rows]

    readers = ({} if args.no_peer else pp_ocr()) | {"crnn, torch": ours(args.checkpoint)}
    with tempfile.TemporaryDirectory() as folder:
        for name, flags in (("float", []), ("int8", ["--int8"])):
            path = Path(folder) / f"{name}.onnx"
            crnn("export", path, "--checkpoint", args.checkpoint, *flags)
            readers[f"crnn, ONNX {name}"] = ours(path)
            starts = [
                timed(crnn, "demo", ROOT / "data" / "demo.png", "--checkpoint", path)[0] for _ in range(5)
            ]
            megabytes = path.stat().st_size / 1e6
            print(f"{name}: {megabytes:.1f} MB; crnn demo takes {statistics.median(starts):.2f} s")

    speeds, readings = dict.fromkeys(readers, 0.0), {}
    for _ in range(args.rounds):
        for name, reader in readers.items():
            reader(files[:20])
            seconds, readings[name] = timed(reader, files)
            speeds[name] = max(speeds[name], len(files) / seconds)

    base = max([speed for name, speed in speeds.items() if "PP-OCR" in name] or [speeds["crnn, torch"]])
    print(
        "| reader | lines a second | ratio | exact | NED | exact among the most confident 70% | same text "
        "as torch |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, results in readings.items():
        score, most_confident = Score(), Score()
        for rank, row in enumerate(np.argsort([-confidence for _, confidence in results])):
            for each in (score, most_confident) if rank < 0.7 * len(files) else (score,):
                each.add(labels[row], fold(results[row][0]))
        same = np.mean(
            [mine == theirs for (mine, _), (theirs, _) in zip(results, readings["crnn, torch"], strict=True)]
        )
        print(
            f"| {name} | {speeds[name]:.0f} | {speeds[name] / base:.1f} | {score.accuracy:.1%} "
            f"| {score.ned:.1%} | {most_confident.accuracy:.1%} | {same:.2%} |"
        )


def timed(function: Callable, *arguments: object) -> tuple[float, list]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


if __name__ == "__main__":
    main()
