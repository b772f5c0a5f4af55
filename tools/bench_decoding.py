"""CPU time and peak memory of decoding's largest jobs. Each is one `crnn demo`, with an empty cache."""

import argparse
import os
import subprocess
import sys
import tempfile
from multiprocessing import Pool
from pathlib import Path
from random import Random

from PIL import Image

from crnn.files.paths import package_folder

DATA = Path(__file__).resolve().parents[1] / "data"
LM_BYTES, LONG_LINE = 63 * 2**20, 800
CASES = {
    "short line, greedy": "short.png --lm none",
    "short line, language model": "short.png --alternatives 2",  # A clear line would not load it.
    "lm of prose": "short.png --lm prose.txt",
    "lm of words": "short.png --lm words.txt",
    "lm of random characters, GB18030": "short.png --lm random.txt",
    "2,000,000 choices": "short.png --choices choices.txt",
    "too many choices": "short.png --choices too-many.txt",
    "long line": "long.png",
    "long line, 100 alternatives": "long.png --alternatives 100",
    "long line, pattern": r"long.png --pattern \w+",
    "long line, counted pattern": r"long.png --pattern \w{1,900}",
    "long line, pattern, 100 alternatives": r"long.png --pattern \w+ --alternatives 100",
    "long line, long choices": "long.png --choices long-choices.txt",
}


def write_inputs(folder: Path) -> None:
    rng = Random(0)
    fields = (package_folder("jieba") / "dict.txt").read_text(encoding="utf-8").split()
    words, chars = fields[::3], list(map(chr, range(0x4E00, 0x9FA6)))

    def write(name: str, parts: list[str], in_a_row: int, size: int, encoding: str = "utf-8") -> None:
        with (folder / name).open("wb") as file:
            while size > 0:
                size -= file.write(("".join(rng.choices(parts, k=in_a_row)) + "\n").encode(encoding))

    write("prose.txt", words + ["，"] * (len(words) // 8), 30, LM_BYTES)
    write("words.txt", chars[:3000], 3, LM_BYTES)
    write("random.txt", chars, 1000, LM_BYTES, "gb18030")
    write("choices.txt", chars[:3000], 10, 2_000_000 * 31)
    write("too-many.txt", chars[:3000], 50, 1_000_000 * 151)
    write("long-choices.txt", chars[:3000], 500, 1000 * 1501)
    Image.open(DATA / "demo.png").save(folder / "short.png")
    write_long_line(folder / "long.png", rng)


def write_long_line(file: Path, rng: Random) -> None:
    rows = [row.split("\t") for row in (DATA / "sample/labels.tsv").read_text(encoding="utf-8").splitlines()]
    pieces, length = [], 0
    while length < LONG_LINE:
        name, text = rng.choice(rows)
        pieces.append(Image.open(DATA / "sample" / name).convert("L"))
        length += len(text)
    line, left = Image.new("L", (sum(piece.width for piece in pieces), pieces[0].height)), 0
    for piece in pieces:
        line.paste(piece, (left, 0))
        left += piece.width
    line.save(file)


def measure(words: list[str], folder: Path) -> str:
    with tempfile.TemporaryDirectory() as cache:
        process = subprocess.Popen(
            [sys.executable, "-m", "crnn", "demo", "--no-second-look", *words],
            cwd=folder,
            env=os.environ | {"CRNN_CACHE": cache},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        message = process.stderr.read().decode().strip()
        _, status, usage = os.wait4(process.pid, 0)
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return f"{usage.ru_utime + usage.ru_stime:6.2f} s {megabytes:6.0f} MB  {message if status else ''}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=lambda name: Path(name).resolve())
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the input files for another run")
    parser.add_argument("--only", default="", help="part of the cases' names")
    args = parser.parse_args()
    model = ["--checkpoint", str(args.checkpoint)] if args.checkpoint else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.inputs or Path(scratch)
        if not (folder / "long.png").exists():
            folder.mkdir(exist_ok=True)
            with Pool(1) as pool:  # A child's peak memory starts from its parent's.
                pool.apply(write_inputs, [folder])
        for name, words in CASES.items():
            if args.only in name:
                print(f"{name:38}{measure([*words.split(), *model], folder)}", flush=True)


if __name__ == "__main__":
    main()
