"""Pages a second beside RapidOCR, and the peak memory of long documents.

    python tools/bench_pages.py speed RECOGNISER.onnx [--detector DETECTOR] [--images FILE ...]
    python tools/bench_pages.py memory [--detector DETECTOR] [--format NAME]

`speed` gives both the same detector and one core, and counts CPU time. RapidOCR reads with RECOGNISER,
such as PP-OCRv6 tiny's, and crnn with its bundled model. `memory` runs `crnn ocr` on 20 and 200 pages.
"""

import argparse
import io
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from page_layouts import KINDS, sheet_of
from PIL import Image
from rapidocr import RapidOCR

from crnn import PageReader
from crnn.documents.page_reader import DEFAULT_DETECTOR
from crnn.models.locate import locate_detector

_A4 = (1654, 2339)  # At 200 dpi.
_PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def scan(kind: str, seed: int) -> Image.Image:
    page = sheet_of(kind, seed).image()
    scale = (_A4[0] * _A4[1] / page.width / page.height) ** 0.5
    return page.resize((round(page.width * scale), round(page.height * scale)))


def speed(args: argparse.Namespace) -> None:
    files = [path.read_bytes() for path in args.images]
    for kind in KINDS if not files else ():
        scan(kind, 1000).save(file := io.BytesIO(), "JPEG", quality=85)
        files.append(file.getvalue())
    ours = PageReader(args.detector, threads=1)
    theirs = RapidOCR(
        params={
            "Det.model_path": str(locate_detector(args.detector)),
            "Rec.model_path": args.recogniser,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "Global.log_level": "error",
        }
    )
    readers = {
        "crnn": lambda file: [line.reading.text for line in ours.read(file)],
        "RapidOCR": lambda file: theirs(file, use_cls=True).txts or (),
        "RapidOCR, no classifier": lambda file: theirs(file, use_cls=False).txts or (),
    }
    seconds, chars = Counter(), Counter()
    for read in readers.values():
        read(files[0])
    for file in files:
        for name, read in readers.items():
            start = time.process_time()
            chars[name] += sum(map(len, read(file)))
            seconds[name] += time.process_time() - start
    for name, spent in seconds.items():
        ratio = spent / seconds["crnn"]
        print(
            f"{name:24} {len(files) / spent:.2f} pages/s, {chars[name]:,} characters; crnn {ratio:.2f} times"
        )


def memory(args: argparse.Namespace) -> None:
    pages = [scan(kind, seed) for kind in ("form", "table") for seed in range(1000, 1010)]
    for count in (20, 200):
        with tempfile.TemporaryDirectory() as folder:
            document, (first, *rest) = Path(folder, "scan.pdf"), pages * (count // len(pages))
            first.save(document, save_all=True, append_images=[page.copy() for page in rest], resolution=200)
            words = [
                document,
                "--detector",
                args.detector,
                "--format",
                args.format,
                "--output",
                f"{folder}/out",
            ]
            # A child starts with its parent's peak, so a small process starts the one that is measured.
            peak = subprocess.check_output(
                [sys.executable, "-c", _PEAK_OF, sys.executable, "-m", "crnn", "ocr", *words]
            )
            print(f"{count} pages: {int(peak) / 1024:.0f} MiB at the peak", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["speed", "memory"])
    parser.add_argument("recogniser", nargs="?")
    parser.add_argument("--detector", default=DEFAULT_DETECTOR)
    parser.add_argument("--images", nargs="+", type=Path, default=[], help="in place of rendered pages")
    parser.add_argument("--format", default="pdf")
    args = parser.parse_args()
    {"speed": speed, "memory": memory}[args.what](args)


if __name__ == "__main__":
    main()
