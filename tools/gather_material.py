"""Collect the open fonts, text and photographs that the bundled model's lines are rendered from.

    python tools/gather_material.py runs/material

It needs Debian 12's `apt-get`, and `npm`. Nothing is installed. A part that is already there is kept.
The folder also gets pretrain.yaml: the bundled config of that name, set to use them.
"""

import argparse
from pathlib import Path

import yaml
from material import fonts, photos, text
from material.packages import Packages

from crnn.training.settings import BUNDLED_CONFIGS

PARTS = {
    "fonts": fonts.gather,
    "held-out": fonts.gather_held_out,
    "photos": photos.gather,
    "text": text.gather,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("runs/material"))
    args = parser.parse_args()
    packages = Packages(args.folder.absolute() / "downloads")
    for name, gather in PARTS.items():
        if not (args.folder / name).exists():
            unfinished = args.folder / f"{name}.partial"
            unfinished.mkdir(parents=True, exist_ok=True)
            gather(packages, unfinished)
            unfinished.rename(args.folder / name)
        print(f"{args.folder / name}: {len(list((args.folder / name).iterdir()))} files", flush=True)
    config = yaml.safe_load((BUNDLED_CONFIGS / "pretrain.yaml").read_text(encoding="utf-8"))
    config["synth"] |= {
        "fonts": str(args.folder / "fonts"),
        "backgrounds": str(args.folder / "photos"),
        "corpus": sorted(map(str, (args.folder / "text").iterdir())),
    }
    (args.folder / "pretrain.yaml").write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")


if __name__ == "__main__":
    main()
