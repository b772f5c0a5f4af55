"""The package as users install it: built, with no C++ compiler, and run away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_an_installed_copy_is_whole_and_needs_no_compiler(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    built = shutil.ignore_patterns("*.so", "*.pyd", "*.dylib", "__pycache__")
    for name in ("crnn", "configs"):
        shutil.copytree(ROOT / name, source / name, ignore=built)
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {
        file.relative_to(source)
        for file in (source / "crnn").rglob("*.*")
        if file.suffix not in (".cpp", ".h", ".inc")
    }

    def run(*words, **env):
        done = subprocess.run(
            [sys.executable, *map(str, words)],
            cwd=tmp_path,
            env=os.environ | env,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return done

    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    run("-m", "pip", "install", *offline, "--target", site, source, CC="absent", CXX="absent")
    assert {file for file in expected if not (site / file).exists()} == set()

    budget = ["train.steps=2", "train.guided=0", "data.val.0.count=4", "train.device=cpu"]
    training = run("-m", "crnn", "train", "--config", "quickstart", *budget, PYTHONPATH=str(site))
    if sys.platform != "win32":  # Which finds its compiler without CC.
        assert "portable back end" in training.stderr
    assert (tmp_path / "runs" / "quickstart" / "best.pt").exists()
    assert (
        run("-m", "crnn", "demo", ROOT / "data" / "demo.png", PYTHONPATH=str(site)).stdout
        == "欢迎使用中文文字识别\n"
    )
