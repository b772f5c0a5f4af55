"""`crnn serve` under 16 clients, beside PageReader in this process, on the same pages.

Each request is a different rendered page, and one in five is a damaged file. Every answer is compared with
PageReader's. The cost is CPU time, so other programs on the machine matter little.
"""

import argparse
import base64
import io
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import psutil
import requests
from bench_cases import ACTS, SUBJECTS
from PIL import Image, ImageDraw, ImageFont

from crnn import PageReader
from crnn.synth.fonts import label_font

CLIENTS, ROUNDS = 16, 5
FONT = ImageFont.truetype(label_font(), 28)


def rendered_page(seed: int) -> bytes:
    rng = Random(seed)
    page = Image.new("L", (rng.randrange(900, 1300), rng.randrange(1100, 1700)), 255)
    for top in range(60, page.height - 80, 56):
        text = f"{rng.choice(SUBJECTS)}{rng.choice(ACTS)}，编号{rng.randrange(10**6)}。"
        ImageDraw.Draw(page).text((60, top), text, 0, FONT)
    page.save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector")
    parser.add_argument("--requests", type=int, default=20, help=f"in each of {ROUNDS} rounds")
    args = parser.parse_args()
    files = [rendered_page(seed)[: None if seed % 5 else 2000] for seed in range(args.requests)]
    reader, start = PageReader(args.detector), time.process_time()
    pages = [next(reader.pages(file)) for file in files]
    own_seconds = time.process_time() - start
    expected = [422 if page.error else [line.reading.text for line in page.lines] for page in pages]

    command = [sys.executable, "-m", "crnn", "serve", "--port=0", "--detector", args.detector]
    server = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    link = server.stdout.readline().strip()

    def ask(file: bytes) -> object:
        request = {"file": base64.b64encode(file).decode(), "visualize": False}
        body = requests.post(f"{link}ocr", json=request).json()
        return body["errorCode"] or body["result"]["ocrResults"][0]["prunedResult"]["rec_texts"]

    start, same, megabytes = sum(server.cpu_times()[:2]), Counter(), []
    try:
        with ThreadPoolExecutor(CLIENTS) as clients:
            for _ in range(ROUNDS):
                same.update(
                    one == other for one, other in zip(clients.map(ask, files), expected, strict=True)
                )
                megabytes.append(server.memory_info().rss >> 20)
        seconds = (sum(server.cpu_times()[:2]) - start) / ROUNDS
    finally:
        server.terminate()
    print(f"{same[True]} of {same.total()} answers are PageReader's; MiB after each round: {megabytes}")
    print(f"CPU seconds a round: {seconds:.1f}, {seconds / own_seconds:.2f} times PageReader's")


if __name__ == "__main__":
    main()
