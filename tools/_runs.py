"""What the training benchmarks share."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def crnn(*words: object, script: str | None = None) -> str:
    """Run a crnn command in a process of its own, optionally after some lines of Python."""
    start = (
        ["-c", f"{script}\nfrom crnn.cli import main\nraise SystemExit(main())"] if script else ["-m", "crnn"]
    )
    done = subprocess.run([sys.executable, *start, *map(str, words)], capture_output=True, encoding="utf-8")
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def validations(run: Path) -> list[dict]:
    """Each validation's step and seconds, and the first set's scores."""
    rows = map(json.loads, (run / "metrics.jsonl").read_text(encoding="utf-8").splitlines())
    return [row | next(iter(row["val"].values())) for row in rows if "val" in row]


def accuracy(data: object, checkpoint: object) -> float:
    return json.loads(crnn("eval", data, "--checkpoint", checkpoint, "--fold", "--json"))["accuracy"]
