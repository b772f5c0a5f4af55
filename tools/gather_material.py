"""Collect the open fonts, text and photographs that the bundled model's lines are rendered from.

    python tools/gather_material.py runs/material

It needs Debian 12's `apt-get`, and `npm`. Nothing is installed. A part that is already there is kept.
"""

import argparse
from pathlib import Path

from material import fonts, photos, text
from material.packages import Packages

PARTS = {"fonts": fonts.gather, "photos": photos.gather, "text": text.gather}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("runs/material"))
    parser.add_argument("--small", action="store_true", help="cut fonts down to the alphabet, which is slow")
    args = parser.parse_args()
    packages = Packages(args.folder.absolute() / "downloads")
    for name, gather in PARTS.items():
        if not (args.folder / name).exists():
            unfinished = args.folder / f"{name}.partial"
            unfinished.mkdir(parents=True, exist_ok=True)
            gather(packages, unfinished)
            unfinished.rename(args.folder / name)
        print(f"{args.folder / name}: {len(list((args.folder / name).iterdir()))} files", flush=True)
    if args.small:
        fonts.cut_down(args.folder / "fonts")


if __name__ == "__main__":
    main()
