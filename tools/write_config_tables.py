"""Rewrite the tables of docs/configs.md from the config's own help texts."""

import argparse
import re

from _runs import ROOT

from crnn.training.config import keys

MANUAL = ROOT / "docs" / "configs.md"


def table(marker: re.Match[str]) -> str:
    """For a marker such as <!-- keys: model loss -->."""
    rows = [
        f"| `{key.name}` | {key.default and f'`{key.default}`'} | {key.meaning} |\n"
        for key in keys()
        if key.name.split(".")[0] in marker[2].split()
    ]
    return f"{marker[1]}\n| key | default | meaning |\n| --- | --- | --- |\n{''.join(rows)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if they are outdated")
    old = MANUAL.read_text(encoding="utf-8")
    new = re.sub(r"(<!-- keys: (.*) -->)\n(?:\|.*\n)*", table, old)
    if not parser.parse_args().check:
        MANUAL.write_text(new, encoding="utf-8")
    elif new != old or any(f"| `{key.name}` |" not in new for key in keys()):
        raise SystemExit(f"{MANUAL} is outdated; run this without --check")


if __name__ == "__main__":
    main()
