"""Count the built-in language model from jieba's dictionary and the lists in crnn/assets/words."""

import re
from collections import defaultdict

import numpy as np

from crnn.decoding.ngrams import BUILTIN_FILE, trie_of
from crnn.files.paths import package_folder
from crnn.synth.words import everyday_topics

FLATTENING = 0.5  # jieba counted on prose; lines are fuller of names and goods.
NAME_WEIGHT = 0.1  # Known people must not draw other names towards theirs.
EVERYDAY_WEIGHT = 100
HAN_RUN = re.compile("[\u3400-\u9fff\U00020000-\U0003ffff]+")


def main() -> None:
    rows = map(str.split, (package_folder("jieba") / "dict.txt").read_text(encoding="utf-8").splitlines())
    words = [
        (word, int(count) ** FLATTENING * (NAME_WEIGHT if tag.startswith("nr") else 1))
        for word, count, tag in rows
    ]
    words += [(word, EVERYDAY_WEIGHT) for topic in everyday_topics() for word in topic]
    counts: dict[str, float] = defaultdict(float)
    for word, weight in words:
        for run in HAN_RUN.findall(word):
            for size in (1, 2, 3):
                for start in range(len(run) - size + 1):
                    counts[run[start : start + size]] += weight
    np.savez_compressed(BUILTIN_FILE, **trie_of(counts))
    print(f"{BUILTIN_FILE}: {len(counts):,} grams in {BUILTIN_FILE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
