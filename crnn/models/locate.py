"""Naming a checkpoint or a detector, with what another project's checkpoint leaves out."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from crnn.errors import CrnnError
from crnn.files.paths import with_home
from crnn.models.hub import GRAPH_FILE, REVISIONS, Part, makers_folder, model_name, repository

if TYPE_CHECKING:
    from crnn.models.description import Description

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
    """The file for `pretrained`, a model's name, a run's folder, the makers' folder or a path."""
    if checkpoint == PRETRAINED:
        return BUNDLED_FILE
    return _file(checkpoint, "rec", ("best.pt", "last.pt", GRAPH_FILE), "checkpoint", [PRETRAINED])


def locate_detector(detector: str | Path) -> Path:
    """The ONNX file for a model's name, the makers' folder or a path."""
    return _file(detector, "det", (GRAPH_FILE,), "`detector`", [])


def _file(given: str | Path, part: Part, in_folder: tuple[str, ...], role: str, names: list[str]) -> Path:
    path = makers_folder(name, part) if (name := model_name(given)) else with_home(given)
    if path.is_dir():
        if found := next((path / file for file in in_folder if (path / file).is_file()), None):
            return found
        remedy = "its ONNX form" if any(path.glob("*.pdiparams")) else "the model's file"
        raise CrnnError(f"{path} is a folder with no {' or '.join(in_folder)}; give {remedy}")
    if not path.is_file():
        raise CrnnError(
            f"{role} {path} does not exist; give a file, a folder, "
            f"or one of {', '.join([*names, *REVISIONS])}"
        )
    return path


def origin_of(checkpoint: str | Path, model: "Description") -> str:
    if checkpoint == PRETRAINED:
        return "the bundled model"
    if name := model_name(checkpoint):
        return f"{repository(name, 'rec')} at {REVISIONS[name]['rec'][:7]}"
    return model.origin or model.spec.family.origin
