"""Real data, runs and processes that several test files share."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from filelock import FileLock

from crnn.cli import main
from crnn.cores import usable_cores

if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):  # Before torch is imported.
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, usable_cores() // int(workers))))
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

ROOT = Path(__file__).parent.parent
CHARS = "0123456789中文识别"
PLAIN_LINES = [
    *("synth.fonts=bundled", "synth.looks={clean: 1}", f"synth.patterns=['[{CHARS}]{{2,7}}']"),
    *("synth.blank=0", "synth.vertical=0", "synth.traditional=0"),
]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["CRNN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, which spares torch's import."""

    def run(*words):
        capsys.readouterr()
        status = main([str(word) for word in words])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def spawn():
    """Starts `python WORDS...` in the checkout, in a process group of its own."""
    started = []
    # A shell's background job ignores Ctrl-C, and children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)

    def start(*words, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
        command = [sys.executable, *map(str, words)]
        environment = os.environ | (env or {})
        started.append(
            subprocess.Popen(command, cwd=ROOT, env=environment, start_new_session=True, **options)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives each of pytest's workers its own copy of a folder that the first of them has filled."""
    shared = tmp_path_factory.getbasetemp().parent if workers else tmp_path_factory.getbasetemp()

    def copy(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / name).exists():
                fill(first := tmp_path_factory.mktemp(name))
                shutil.copytree(first, shared / name)
                return first
        return shutil.copytree(shared / name, tmp_path_factory.mktemp(name), dirs_exist_ok=True)

    return copy


@pytest.fixture(scope="session")
def plain_lines(tmp_path_factory):
    """Overrides that render short, clean lines over CHARS."""
    alphabet = tmp_path_factory.mktemp("alphabet") / "chars.txt"
    alphabet.write_text("\n".join(CHARS), encoding="utf-8")
    return [f"alphabet={alphabet}", *PLAIN_LINES]


@pytest.fixture(scope="session")
def lines(made_once, plain_lines):
    """A folder with the LMDBs `train` and `val`."""

    def render(folder):
        for seed, (name, count) in enumerate((("train", 800), ("val", 61))):
            assert main(["synth", str(folder / name), f"--count={count}", f"seed={seed}", *plain_lines]) == 0

    return made_once("lines", render)


@pytest.fixture(scope="session")
def small_run(lines):
    """Overrides for a quick run on `lines`; add a budget and an output."""
    data = [f"data.train={lines / 'train'}", f"data.val={lines / 'val'}", "data.pool=4", "data.workers=0"]
    device = ["train.device=cpu", "train.precision=float32"]  # So that tolerances hold on any processor.
    model = ["model.size=tiny", "model.hidden=48"]  # Muon's cost grows with the cube of the LSTM's width.
    return [*data, *device, *model, "alphabet=labels", "train.batch_size=16"]


@pytest.fixture(scope="session")
def trained(made_once, small_run):
    """The folder of a run that has learnt to read `lines`."""

    def train(folder):
        assert main(["train", *small_run, "train.steps=300", f"output={folder}"]) == 0

    return made_once("trained", train)


@pytest.fixture(scope="session")
def metrics():
    def read(folder, kind):
        """The rows of metrics.jsonl that have the key `kind`."""
        path = folder / "metrics.jsonl"
        rows = map(json.loads, path.read_bytes().split(b"\n")[:-1] if path.exists() else [])
        return [row for row in rows if kind in row]

    return read


@pytest.fixture(scope="session")
def stored():
    import torch

    return lambda folder, name="last.pt": torch.load(folder / name, weights_only=True)
