"""Builds the checkout's own wheel, without the dependencies that its pyproject.toml marks as not for reading.

The name and the files are the same, so an environment has one crnn, whichever of the two came last.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

from setuptools import build_meta

ROOT = Path(__file__).resolve().parents[2]
_BUILT = shutil.ignore_patterns("*.so", "*.pyd", "*.dylib", "__pycache__")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    output, start = Path(wheel_directory).resolve(), Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        for name in ("crnn", "configs"):
            shutil.copytree(ROOT / name, Path(folder, name), ignore=_BUILT)
        for name in ("setup.py", "MANIFEST.in", "README.md"):
            shutil.copy(ROOT / name, folder)
        project = re.sub(rb".*# not for reading\s*\n", b"", (ROOT / "pyproject.toml").read_bytes())
        Path(folder, "pyproject.toml").write_bytes(project)
        os.chdir(folder)
        try:
            return build_meta.build_wheel(str(output))
        finally:
            os.chdir(start)
