"""Measure packing, loading and training start-up, each beside a plain py-lmdb peer where there is one.

    python tools/bench_data.py WORK_FOLDER [--lines 100000 1000000]

Needs Linux, for its memory accounts, and about 7 GB in WORK_FOLDER for a million lines.
The image files are kept for the next run.
"""

import argparse
import contextlib
import io
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import lmdb
import psutil
from PIL import Image, ImageDraw, ImageFont

from crnn.data.sources import open_source
from crnn.data.sources.lmdb import COUNT_KEY, IMAGE_KEY, LABEL_KEY
from crnn.files.alphabets import load_alphabet
from crnn.files.images import load_image

ROOT = Path(__file__).parents[1]
DISTINCT_IMAGES = 1000
LOADED_LINES = 10_000


def jpeg_lines(width: int) -> list[bytes]:
    """RGB JPEGs of random digits, 32 pixels high."""
    rng, font = random.Random(0), ImageFont.load_default(24)
    encoded = []
    for _ in range(DISTINCT_IMAGES):
        image = Image.new("RGB", (width, 32), tuple(rng.randrange(160, 256) for _ in range(3)))
        ImageDraw.Draw(image).text((2, 2), str(rng.getrandbits(80)), "black", font)
        buffer = io.BytesIO()
        image.save(buffer, "JPEG")
        encoded.append(buffer.getvalue())
    return encoded


def make_list(work: Path, lines: int, width: int) -> Path:
    """A file for every line, as users have."""
    listing = work / f"{width}x32-{lines}.tsv"
    if not listing.exists():
        images, chars, rng = jpeg_lines(width), load_alphabet("common").chars, random.Random(0)
        rows = []
        for i in range(lines):
            name = f"{width}x32/{i // 1000}/{i}.jpg"
            if i % 1000 == 0:
                (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_bytes(images[i % DISTINCT_IMAGES])
            rows.append(f"{name}\t{''.join(rng.choices(chars, k=width // 25))}\n")
        listing.write_text("".join(rows), encoding="utf-8")
    return listing


def evict_from_page_cache(listing: Path) -> None:
    """Every packer starts with the images on disk, so that none gains from the run before it."""
    os.sync()
    with listing.open(encoding="utf-8") as rows:
        for row in rows:
            descriptor = os.open(f"{listing.parent}/{row.split()[0]}", os.O_RDONLY)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(descriptor)


def heap_megabytes(process: psutil.Process) -> float:
    """Anonymous memory of the process and its workers, with shared pages counted once."""
    kilobytes = 0
    for member in [process, *process.children(recursive=True)]:
        try:
            accounts = Path(f"/proc/{member.pid}/smaps_rollup").read_text()
            kilobytes += int(accounts.split("Pss_Anon:")[1].split()[0])
        except (OSError, IndexError):  # It has just ended.
            continue
    return kilobytes / 1000


def launch(*arguments: object, cache: Path, stderr: int | None = None) -> subprocess.Popen[bytes]:
    environment = {**os.environ, "CRNN_CACHE": str(cache), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, stderr=stderr)


def run(*arguments: object, cache: Path) -> tuple[float, float]:
    """Seconds and peak heap megabytes of a real Python process."""
    start, peak = time.perf_counter(), 0.0
    process = launch(*arguments, cache=cache)
    while process.poll() is None:
        peak = max(peak, heap_megabytes(psutil.Process(process.pid)))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.5)  # Looking more often takes a visible share of two cores.
    if process.returncode:
        sys.exit(f"{process.args} failed")
    return time.perf_counter() - start, peak


def pack_plainly(listing: Path, output: Path) -> None:
    """The peer: decode each image to check it, and commit every thousand."""
    rows = [line.split("\t") for line in listing.read_text(encoding="utf-8").splitlines()]
    with lmdb.open(str(output), map_size=2**36) as environment:
        for start in range(0, len(rows), 1000):
            with environment.begin(write=True) as transaction:
                for number, (name, label) in enumerate(rows[start : start + 1000], start=start + 1):
                    data = (listing.parent / name).read_bytes()
                    Image.open(io.BytesIO(data)).convert("L")
                    transaction.put(IMAGE_KEY % number, data)
                    transaction.put(LABEL_KEY % number, label.encode())
                transaction.put(COUNT_KEY, b"%d" % number)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def bench_pack(work: Path, lines: int, with_peer: bool) -> Path:
    listing, packed = make_list(work, lines, width=100), work / "packed.lmdb"
    shutil.rmtree(packed, ignore_errors=True)
    evict_from_page_cache(listing)
    elapsed, heap = run("-m", "crnn", "pack", listing, packed, cache=work / "cache")
    print(f"pack {lines:,}: {elapsed:.1f} s, {lines / elapsed:,.0f} lines/s, heap {heap:.0f} MB", flush=True)
    if with_peer:
        evict_from_page_cache(listing)
        peer = seconds(lambda: pack_plainly(listing, work / "peer.lmdb"))
        shutil.rmtree(work / "peer.lmdb")
        print(f"  py-lmdb loop: {lines / peer:,.0f} lines/s; ours is {peer / elapsed:.2f} times as fast")
    return packed


def bench_start(work: Path, packed: Path) -> None:
    """From launch to the first step's log line. The index is the one that pack left."""
    for name in ("first", "second"):
        shutil.rmtree(work / "run", ignore_errors=True)
        settings = (f"data.train={packed}", "train.steps=1", f"output={work / 'run'}")
        start = time.perf_counter()
        process = launch("train.py", *settings, cache=work / "cache", stderr=subprocess.PIPE)
        steps = [time.perf_counter() - start for line in process.stderr if line.startswith(b"step 1 ")]
        if process.wait() or not steps:
            sys.exit(f"train.py {' '.join(settings)} failed")
        total = time.perf_counter() - start
        print(f"{name} training run: first step done at {steps[0]:.1f} s, exit at {total:.1f} s", flush=True)


def bench_loading(work: Path) -> None:
    """Label and decoded grey image, in random order, on one core."""
    packed = work / "loading.lmdb"
    run(
        "-m",
        "crnn",
        "pack",
        make_list(work, LOADED_LINES, width=280),
        packed,
        "--overwrite",
        cache=work / "cache",
    )
    order = random.Random(0).sample(range(LOADED_LINES), LOADED_LINES)

    def load_ours() -> None:
        source = open_source(packed)
        for i in order:
            source.label(i)
            load_image(source.image_bytes(i))

    def load_plainly() -> None:
        with lmdb.open(str(packed), readonly=True, lock=False, readahead=False) as environment:
            for i in order:
                with environment.begin() as transaction:
                    transaction.get(LABEL_KEY % (i + 1)).decode()
                    Image.open(io.BytesIO(transaction.get(IMAGE_KEY % (i + 1)))).convert("L")

    ours, peer = (min(seconds(load) for _ in range(3)) for load in (load_ours, load_plainly))
    print(
        f"loading 280x32, best of 3: {LOADED_LINES / ours:,.0f} lines/s; py-lmdb loop "
        f"{LOADED_LINES / peer:,.0f}; ours is {peer / ours:.2f} times as fast",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure packing, loading and training start-up.")
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--lines", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--no-training", action="store_true", help="leave out the two training runs")
    args = parser.parse_args()
    work = args.work.resolve()
    bench_loading(work)
    for lines in sorted(args.lines):
        packed = bench_pack(work, lines, with_peer=lines == min(args.lines))
    if not args.no_training:
        bench_start(work, packed)


if __name__ == "__main__":
    main()
