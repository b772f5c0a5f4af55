"""Run the GPU tests, compute-sanitizer and GPU benchmark, and keep their logs in a folder.

It works from a checkout, with the dependencies installed. Exits 1 unless every part passed.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SANITIZERS = ("memcheck", "racecheck", "initcheck", "synccheck")
# Each selection gets a process of its own.
TESTS = {
    "gpu": ("test_gpu.py", "gpu"),
    "answers": ("test_known_answers.py", "gpu"),
    "warpctc": ("test_warpctc.py", "gpu"),
    "edges": ("test_edges.py", "gpu"),
    "properties": ("test_properties.py", "gpu"),
    "training": ("test_training.py", "gpu and not compile"),
    "compile-fused": ("test_training.py", "gpu and compile and fused"),
    "compile-two-step": ("test_training.py", "gpu and compile and not fused"),
}
TRAINING = {
    "bfloat16": "learns and bfloat16",
    "float16": "learns and float16 and not bfloat16",
    "classic": "classic",
    "compiled": "compiled",
    "no-sync": "never_wait",
}


class Part(NamedTuple):
    name: str
    command: list[str]
    # Printed only if the part really ran: skipped tests also exit with 0.
    proof: str
    environment: dict[str, str] | None = None


def checks() -> list[Part]:
    pytest = [sys.executable, "-m", "pytest", "-v", "--tb=short", "--confcutdir=tests/ctc"]
    alone = {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OMP_NUM_THREADS": "2",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    parts = [
        Part(f"test-{name}", [*pytest, f"tests/ctc/{file}", "-k", selection], " passed", alone)
        for name, (file, selection) in TESTS.items()
    ]
    whole = [sys.executable, "-m", "pytest", "-v", "--tb=short", "tests/training/test_on_gpu.py", "-k"]
    parts += [
        Part(f"train-{name}", [*whole, selection], " passed", alone) for name, selection in TRAINING.items()
    ]
    sanitizer = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    options = [
        "--kernel-name",
        "kns=crnn_ctc",
        "--error-exitcode",
        "1",
        sys.executable,
        __file__,
        "--small-cases",
    ]
    # With torch's cache on, tensors share one allocation, and an overrun would go unseen.
    uncached = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "OMP_NUM_THREADS": "1"}
    return parts + [
        Part(tool, [sanitizer, "--tool", tool, *options], "cases ran", uncached) for tool in SANITIZERS
    ]


def run(part: Part, out: Path, seconds: float) -> tuple[bool, str]:
    log = out / f"{part.name}.log"
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1"} | (part.environment or {})
    start = time.monotonic()
    with log.open("w") as file:
        try:
            process = subprocess.Popen(
                part.command, stdout=file, stderr=file, cwd=ROOT, env=environment, start_new_session=True
            )
            verdict = "FAILED" if process.wait(seconds) else "ok"
        except subprocess.TimeoutExpired:
            stop(process)
            verdict = "TIMED OUT"
        except OSError as error:
            print(error, file=file)
            verdict = "NOT RUN"
    text = log.read_text(errors="replace")
    if "Device not supported" in text:
        verdict = "NOT RUN: the sanitizer refused the device"
    elif verdict == "ok" and part.proof not in text:
        verdict = "NOT RUN"
    last_line = (text.strip().splitlines() or [""])[-1].strip("= ")[:110]
    return verdict == "ok", f"{part.name:22} {verdict:10} {time.monotonic() - start:3.0f} s  {last_line}"


def stop(process: subprocess.Popen[bytes]) -> None:
    """With its children, which would otherwise share the GPU with the benchmark."""
    if sys.platform == "win32":
        process.kill()
    else:
        os.killpg(process.pid, 9)
    process.wait()


def small_cases() -> None:
    """Launch every kernel, and no other: initcheck sees only copies and our own kernels' writes."""
    import torch

    from crnn.ctc import cuda
    from crnn.ctc.targets import make_targets

    launcher = cuda.launcher_or_reason(torch.device("cuda", 0))
    if isinstance(launcher, str):
        raise SystemExit(launcher)
    torch.manual_seed(0)
    shapes = [(9, 3, 5, 2), (12, 3, 1203, 4), (3, 2, 40_001, 1), (80, 2, 29, 35), (6, 2, 29, 1030)]
    cases = [(shape, dtype) for shape in shapes for dtype in (torch.float32, torch.float16, torch.bfloat16)]
    for (frames, samples, classes, length), dtype in [*cases, ((1100, 1, 99, 1030), torch.float32)]:
        shape = frames, samples, classes
        labels = torch.randint(1, classes, (samples, length))
        lengths = [frames, frames - 2, 0][:samples], [length, length // 2, 1][:samples]
        targets = make_targets(shape, labels, *lengths, 0, "mean", False, True)
        sliced = torch.randn(frames, samples, classes + 1).to(dtype).cuda()[..., 1:]
        batch_major = torch.randn(samples, frames, classes).to(dtype).cuda().transpose(0, 1)
        gradient, upstream = sliced.new_empty(shape), torch.randn(samples).cuda()
        results = [launcher.evaluate(sliced, targets, gradient, None), gradient, batch_major]
        launcher.rescale(gradient, upstream)
        if frames < 100:
            results.append(launcher.evaluate(batch_major, targets, None, None))
            results.append(launcher.evaluate(batch_major, targets, batch_major, upstream))
        if not all(each.cpu().isfinite().all() for each in results):
            raise SystemExit(f"a result is not finite at {shape}, {dtype}")
    print(f"{len(cases) + 1} cases ran")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/gpu_check"), help="folder for the logs")
    parser.add_argument(
        "--seconds", type=float, default=180, help="time limit for a check; a benchmark gets half"
    )
    parser.add_argument("--small-cases", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.small_cases:
        return small_cases()

    out, parts = arguments.out, checks()
    out.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(parts)) as pool:
        results = list(pool.map(lambda part: run(part, out, arguments.seconds), parts))
    # Last and in turn, to have the GPU to themselves.
    benchmarks = [
        Part(name, [sys.executable, f"tools/{name}.py", "--device", "cuda", "--seconds", "0.2", *more], " | ")
        for name, more in (("bench_ctc", ["--profile"]), ("bench_ctc_linear", []))
    ]
    results += [run(part, out, arguments.seconds / 2) for part in benchmarks]

    summary = "\n".join(line for _, line in results)
    (out / "summary.txt").write_text(summary + "\n")
    for part in benchmarks:
        print((out / f"{part.name}.log").read_text(errors="replace")[-6000:])
    print(summary)
    sys.exit(not all(passed for passed, _ in results))


if __name__ == "__main__":
    main()
