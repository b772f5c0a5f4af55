"""crnn beside RapidOCR, with the same ONNX files.

    python tools/bench_rapidocr.py lines LIST rec.onnx [--alphabet FILE] [--every N]
    python tools/bench_rapidocr.py export LIST

`lines` scores a PP-OCR recogniser in both. `export` scores the bundled model's export in RapidOCR, in
batches of mixed widths.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
from _runs import crnn
from rapidocr import RapidOCR
from rapidocr.ch_ppocr_rec import TextRecInput

from crnn import Recognizer
from crnn.data.sources import open_source
from crnn.evaluation.metrics import fold
from crnn.models.ppocr.importing import LEAST_WIDTH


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["lines", "export"])
    parser.add_argument("data")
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
        else:
            crnn("export", export, "--for", "ppocr")
            compare_lines(args, export, Recognizer.load(lm="none", second_look=False), 6)


if __name__ == "__main__":
    main()
