"""Packages, downloaded and unpacked but not installed."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path


class Packages:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def debian(self, name: str) -> Path:
        def fetch(place: Path) -> None:
            _run(place, "apt-get", "download", name)
            _run(place, "dpkg-deb", "-x", *place.glob("*.deb"), ".")

        return self._once(name, fetch)

    def debian_source(self, name: str) -> Path:
        def fetch(place: Path) -> None:
            # Lists of its own, since few systems have source packages switched on.
            (place / "lists" / "partial").mkdir(parents=True)
            (place / "sources.list").write_text("deb-src http://deb.debian.org/debian bookworm main\n")
            paths = {"Etc::sourcelist": "sources.list", "Etc::sourceparts": "", "State::lists": "lists"}
            apt = ["apt-get", *(f"-oDir::{key}={place / path}" for key, path in paths.items())]
            _run(place, *apt, f"-oDir::Cache={place}", "update")
            _run(place, *apt, f"-oDir::Cache={place}", "source", "--download-only", name)
            shutil.unpack_archive(next(place.glob("*.orig.tar.*")), place, filter="data")

        return self._once(name, fetch)

    def npm(self, name: str) -> Path:
        def fetch(place: Path) -> None:
            _run(place, "npm", "pack", name)
            shutil.unpack_archive(next(place.glob("*.tgz")), place, filter="data")

        return self._once(name, fetch)

    def pypi(self, name: str) -> Path:
        def fetch(place: Path) -> None:
            _run(place, sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", name)
            shutil.unpack_archive(next(place.glob("*.whl")), place, "zip")

        return self._once(name, fetch)

    def _once(self, name: str, fetch: Callable[[Path], None]) -> Path:
        place = self._folder / name.replace("/", "-")
        if not (place / ".done").exists():
            shutil.rmtree(place, ignore_errors=True)
            place.mkdir(parents=True)
            fetch(place)
            (place / ".done").touch()
        return place


def matching(folder: Path, patterns: str) -> list[Path]:
    files = []
    for pattern in patterns.split():
        found = sorted(file for file in folder.rglob(pattern) if file.is_file() and not file.is_symlink())
        if not found:
            raise SystemExit(f"no {pattern} under {folder}")
        files += found
    return files


def _run(place: Path, *command: object) -> None:
    done = subprocess.run(list(map(str, command)), cwd=place, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed in {place}:\n{done.stderr}")
