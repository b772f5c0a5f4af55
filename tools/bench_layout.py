"""The share of paragraphs that are read whole and in order, on seeded pages of varied layouts.

    python tools/bench_layout.py [--detector DETECTOR] [--pages N] [--first-seed N] [KIND ...]

Seeds below 1000 were used to develop the layout step, so the default starts there.
"""

import argparse

from page_layouts import KINDS, sheet_of, whole_and_in_order

from crnn import PageReader


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), metavar="KIND")
    parser.add_argument("--detector")
    parser.add_argument("--pages", type=int, default=10, metavar="N", help="of each kind")
    parser.add_argument("--first-seed", type=int, default=1000, metavar="N")
    args = parser.parse_args()
    reader, all_right, all_total = PageReader(args.detector), 0, 0
    for kind in args.kinds:
        right = total = 0
        for seed in range(args.first_seed, args.first_seed + args.pages):
            sheet = sheet_of(kind, seed)
            (page,) = reader.pages(sheet.image())
            right += whole_and_in_order(sheet.paragraphs, [paragraph.text for paragraph in page.paragraphs])
            total += len(sheet.paragraphs)
        print(f"{kind:10} {right / total:6.1%} of {total}", flush=True)
        all_right, all_total = all_right + right, all_total + total
    print(f"{'all':10} {all_right / all_total:6.1%} of {all_total}")


if __name__ == "__main__":
    main()
