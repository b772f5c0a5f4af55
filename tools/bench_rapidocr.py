"""crnn beside RapidOCR, with the same ONNX files.

    python tools/bench_rapidocr.py lines LIST rec.onnx [--alphabet FILE] [--every N]
    python tools/bench_rapidocr.py export LIST
    python tools/bench_rapidocr.py page [PAGE]

`lines` scores a PP-OCR recogniser in both. `export` scores the bundled model's export in RapidOCR, in
batches of mixed widths. `page` finds a page's lines with RapidOCR's detector in both, and times the whole.
"""

import argparse
import tempfile
import time
from pathlib import Path
from random import Random

import cv2
import numpy as np
from _runs import crnn
from bench_cases import ACTS, SUBJECTS
from PIL import Image, ImageDraw, ImageFont
from rapidocr import RapidOCR
from rapidocr.ch_ppocr_rec import TextRecInput

from crnn import PageReader, Recognizer
from crnn.data.sources import open_source
from crnn.evaluation.metrics import fold
from crnn.files.paths import package_folder
from crnn.models.ppocr.importing import LEAST_WIDTH
from crnn.synth.fonts import label_font


def compare_lines(args: argparse.Namespace, theirs: Path, ours: Recognizer, batch: int) -> None:
    source = open_source(args.data)
    rows = range(0, len(source), args.every)
    files, labels = [source.image_bytes(row) for row in rows], [fold(source.label(row)) for row in rows]
    height = Recognizer.load(theirs, alphabet=args.alphabet)._engine.description.spec.height
    settings = {
        "Rec.model_path": str(theirs),
        "Rec.rec_img_shape": [3, height, LEAST_WIDTH],
        "Global.log_level": "error",
    }
    engine = RapidOCR(params=settings | ({"Rec.rec_keys_path": args.alphabet} if args.alphabet else {}))
    images = [cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR) for file in files]
    engine(images[0], use_det=False, use_cls=False)
    batches = (images[start : start + batch] for start in range(0, len(images), batch))
    found = {
        "RapidOCR": [text for each in batches for text in engine.text_rec(TextRecInput(each)).txts],
        "crnn": [reading.text for reading in ours.read(files)],
    }
    exact = {
        name: np.mean([fold(text) == label for text, label in zip(texts, labels, strict=True)])
        for name, texts in found.items()
    }
    print(f"{len(files):,} lines exact:", ", ".join(f"{name} {rate:.1%}" for name, rate in exact.items()))


def printed_page() -> Image.Image:
    """A4 at 200 dpi, in two columns."""
    page, rng = Image.new("RGB", (1654, 2339), "white"), Random(0)
    font = ImageFont.truetype(label_font(), 30)
    for left, top in ((left, top) for left in (130, 860) for top in range(160, 2200, 50)):
        text = "，".join(rng.choice(SUBJECTS) + rng.choice(ACTS) for _ in range(3))
        ImageDraw.Draw(page).text((left, top), text[:22], "black", font)
    return page


def compare_page(page: Image.Image, export: Path) -> None:
    reader = PageReader(
        next((package_folder("rapidocr") / "models").glob("*det*.onnx")), Recognizer.load(export)
    )
    engine, seconds = RapidOCR(params={"Global.log_level": "error"}), []
    for _ in range(3):
        start = time.perf_counter()
        theirs = engine(page).boxes
        middle = time.perf_counter()
        ours = np.array([line.box for line in reader.read(page)])
        seconds.append((middle - start, time.perf_counter() - middle))
    shared = sum(max(_overlap(one, other) for other in ours) > 0.7 for one in theirs)
    slow, fast = np.min(seconds, 0)
    print(
        f"crnn finds {len(ours)} lines, and {shared} of RapidOCR's {len(theirs)}; {fast:.2f} s against "
        f"{slow:.2f} s"
    )


def _overlap(one: np.ndarray, other: np.ndarray) -> float:
    one, other = np.float32(one), np.float32(other)
    common, _ = cv2.intersectConvexConvex(one, other)
    return common / (cv2.contourArea(one) + cv2.contourArea(other) - common)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["lines", "export", "page"])
    parser.add_argument("data", nargs="?")
    parser.add_argument("recogniser", nargs="?", type=Path)
    parser.add_argument("--alphabet")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth line")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "model.onnx")
        if args.what == "lines":
            compare_lines(
                args,
                args.recogniser,
                Recognizer.load(args.recogniser, alphabet=args.alphabet, second_look=False),
                1,
            )
        elif args.what == "export":
            crnn("export", export, "--for", "ppocr")
            compare_lines(args, export, Recognizer.load(lm="none", second_look=False), 6)
        else:
            crnn("export", export, "--int8")
            compare_page(Image.open(args.data).convert("RGB") if args.data else printed_page(), export)


if __name__ == "__main__":
    main()
