"""Build the `default` alphabet and the characters that `extended` adds to it, in crnn/assets.

    python tools/build_alphabet.py /usr/share/unicode/Unihan_OtherMappings.txt.bz2

`default` has GB2312 and the Table of General Standard Chinese Characters, which is the kTGH field of
Unicode's Unihan database (version 15.0, in Debian's unicode-data package). `extended` adds Big5's common
characters, the traditional forms of GB2312 in Taiwan, Hong Kong and older print, and some more symbols.
"""

import argparse
import bz2
from pathlib import Path

from opencc import OpenCC

from crnn.files.alphabets import ASCII, DEFAULT_FILE, EXTENSION_FILE, big5_common_hanzi, gb2312_hanzi

# One code point for each mark: a network cannot tell twins such as U+00B7 and U+30FB apart.
SYMBOLS = (
    "，。、；：？！“”‘’（）【】《》〈〉「」『』〔〕—…·～"
    "￥¥€£℃°‰×÷±≤≥≈≠√∞²³㎡"
    "①②③④⑤⑥⑦⑧⑨⑩ⅠⅡⅢⅣⅤⅥⅦⅧⅨⅩⅪⅫ"
    "□■○●△▲▽▼☆★◇◆←↑→↓※§®©™"
    "αβγμπΦΩ"
)
MORE_SYMBOLS = "⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳〖〗◎☑℉δθλσφωΣ∠∴∵éü々"
# Written Cantonese, and variants that names and signs keep.
MORE_HANZI = (
    "嘅咗喺啲嘢佢哋冇嚟噉攞啱嗰搵餸嚿瞓劏氹眞姉峯羣綫鷄晧珮琍嬿媺暐覈噁蔘淩鵰闇衕廕囧衚殭碁舖銹囍卍畑"
)


def general_standard(unihan: Path) -> list[str]:
    """The table's characters in its own order, which runs from common to rare."""
    with bz2.open(unihan, "rt", encoding="utf-8") as lines:
        rows = [line.split() for line in lines if "\tkTGH\t" in line and line.startswith("U+")]
    rows.sort(key=lambda row: int(row[2].removeprefix("2013:")))
    return [chr(int(row[0].removeprefix("U+"), 16)) for row in rows]


def traditional_forms(chars: str) -> list[str]:
    converters = [OpenCC(name) for name in ("s2tw", "s2hk", "s2t")]
    forms = (converter.convert(char) for char in chars for converter in converters)
    return [form for form in forms if "\u4e00" <= form <= "\u9fff"]


def write(file: Path, chars: list[str]) -> None:
    file.write_text("".join(f"{char}\n" for char in chars), encoding="utf-8", newline="\n")
    print(f"{file}: {len(chars)} characters")


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the built-in alphabets.")
    parser.add_argument("unihan", type=Path, help="Unihan_OtherMappings.txt.bz2")
    hanzi = [*gb2312_hanzi(level=2), *general_standard(parser.parse_args().unihan)]
    default = dict.fromkeys([*ASCII, *SYMBOLS, "〇", *hanzi])
    more = [*MORE_SYMBOLS, *big5_common_hanzi(), *traditional_forms(gb2312_hanzi(level=2)), *MORE_HANZI]
    write(DEFAULT_FILE, list(default))
    write(EXTENSION_FILE, [char for char in dict.fromkeys(more) if char not in default])


if __name__ == "__main__":
    main()
