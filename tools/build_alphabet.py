"""Build crnn/assets/alphabet-default.txt.

    python tools/build_alphabet.py /usr/share/unicode/Unihan_OtherMappings.txt.bz2

The Chinese characters are GB2312 and the Table of General Standard Chinese Characters, which is the
kTGH field of Unicode's Unihan database (version 15.0, in Debian's unicode-data package).
"""

import argparse
import bz2
from pathlib import Path

from crnn.alphabet_files import ASCII, DEFAULT_FILE, gb2312_hanzi

# One code point for each mark: a network cannot tell twins such as U+00B7 and U+30FB apart.
SYMBOLS = (
    "，。、；：？！“”‘’（）【】《》〈〉「」『』〔〕—…·～"
    "￥¥€£℃°‰×÷±≤≥≈≠√∞²³㎡"
    "①②③④⑤⑥⑦⑧⑨⑩ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩⅪⅫ"
    "□■○●△▲▽▼☆★◇◆←↑→↓※§®©™"
    "αβγμπΦΩ"
)


def general_standard(unihan: Path) -> list[str]:
    """The table's characters in its own order, which runs from common to rare."""
    with bz2.open(unihan, "rt", encoding="utf-8") as lines:
        rows = [line.split() for line in lines if "\tkTGH\t" in line and line.startswith("U+")]
    rows.sort(key=lambda row: int(row[2].removeprefix("2013:")))
    return [chr(int(row[0].removeprefix("U+"), 16)) for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the default alphabet.")
    parser.add_argument("unihan", type=Path, help="Unihan_OtherMappings.txt.bz2")
    hanzi = dict.fromkeys([*gb2312_hanzi(level=2), *general_standard(parser.parse_args().unihan)])
    chars = [*ASCII, *SYMBOLS, "〇", *hanzi]
    DEFAULT_FILE.write_text("".join(f"{char}\n" for char in chars), encoding="utf-8", newline="\n")
    print(f"{DEFAULT_FILE}: {len(chars)} characters ({len(hanzi)} hanzi, {len(SYMBOLS)} symbols)")


if __name__ == "__main__":
    main()
