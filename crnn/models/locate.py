"""Naming a checkpoint, with what another project's leaves out."""

from dataclasses import dataclass, fields
from pathlib import Path

from crnn.errors import CrnnError
from crnn.files.paths import with_home

PRETRAINED = "pretrained"
BUNDLED_FILE = Path(__file__).parent.parent / "assets" / "pretrained.pt"


@dataclass(frozen=True)
class ForeignOptions:
    alphabet: str | Path | None = None
    preset: str | None = None
    width: int | str | None = None
    mean: float | None = None
    std: float | None = None

    def refuse(self, path: Path) -> None:
        """A whole checkpoint would read wrongly with another alphabet or preprocessing."""
        if given := [f"`{name}`" for name, value in vars(self).items() if value is not None]:
            raise CrnnError(
                f"{path} holds its own alphabet and preprocessing; leave out {' and '.join(given)}, "
                "which only other projects' checkpoints take"
            )


FOREIGN_KEYS = [field.name for field in fields(ForeignOptions)]


def locate(checkpoint: str | Path) -> Path:
    """The file for `pretrained`, for a run's folder, or for a path."""
    path = BUNDLED_FILE if checkpoint == PRETRAINED else with_home(checkpoint)
    if path.is_dir():
        for name in ("best.pt", "last.pt"):
            if (path / name).is_file():
                return path / name
        raise CrnnError(f"{path} is a folder with no best.pt or last.pt; give a checkpoint file")
    if not path.is_file():
        raise CrnnError(f"checkpoint {path} does not exist; give a checkpoint file, or '{PRETRAINED}'")
    return path
