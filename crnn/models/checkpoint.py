"""Reading and writing checkpoints, and adapting one for a fine-tune or an export."""

import io
import logging
import pickle
import re
import unicodedata
import warnings
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crnn.alphabet import Alphabet, simplified
from crnn.errors import CrnnError
from crnn.files.outputs import replacing
from crnn.models.description import Description, migrated
from crnn.models.family import families
from crnn.models.locate import ForeignOptions, locate
from crnn.models.network import Network
from crnn.models.sessions import describe_session, open_session

_WRAPPERS = re.compile(r"(?:^|(?<=\.))(?:module|_orig_mod)\.")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    """`training` is what resuming needs; only last.pt has it."""

    description: Description
    network: Network
    training: dict[str, Any] | None = None


def save_checkpoint(
    path: Path, description: Description, weights: dict[str, Tensor], training: dict[str, Any] | None = None
) -> None:
    stored = description.to_plain() | {"weights": _on_cpu(_unwrapped(weights))}
    if training is not None:
        stored["training"] = _on_cpu(training)
    # Through memory, since torch reports a full disk as an obscure RuntimeError.
    file = io.BytesIO()
    torch.save(stored, file)
    with replacing(path) as scratch:
        scratch.write_bytes(file.getbuffer())


def load_checkpoint(checkpoint: str | Path, options: ForeignOptions | None = None) -> Checkpoint:
    """One of ours or another project's, on the CPU and in eval mode."""
    path, options = locate(checkpoint), options or ForeignOptions()
    if path.suffix.lower() == ".onnx":
        return _from_onnx(path, options)
    stored = _read(path)
    ours = isinstance(stored, dict) and stored.get("format") == "crnn"
    weights = _weights_in(stored, path)
    if ours:
        options.refuse(path)
        description, training = Description.from_plain(stored, path), migrated(stored, path).get("training")
    else:
        description, training = _describe_foreign(weights, options, path), None
    network = description.spec.build(description.alphabet.num_classes).float()
    _fill(network, weights, path)
    return Checkpoint(description, network.eval(), training)


def without_counts(checkpoint: Checkpoint, option: str) -> Checkpoint:
    """Names can be pieced together from the counts of a user's labels. `option` is what would keep them."""
    model = checkpoint.description
    if not model.decoding.counts:
        return checkpoint
    log.warning("the checkpoint's counts of its labels' characters are left out; %s keeps them", option)
    return replace(checkpoint, description=replace(model, decoding=replace(model.decoding, counts={})))


def with_alphabet(checkpoint: Checkpoint, alphabet: Alphabet) -> Checkpoint:
    """Each character keeps its output weights. A new one starts just behind its known twin, if any."""
    old, trained = checkpoint.description.alphabet, checkpoint.network
    if alphabet == old:
        return checkpoint
    old_class = {char: index for index, char in enumerate(old.chars, 1)}
    # A new row is an average one that no frame prefers, so the model reads as before until it is trained.
    rows, biases = trained.head.weight.detach(), trained.head.bias.detach()
    weight = rows[1:].mean(0) + 0.01 * rows.std() * torch.randn(alphabet.num_classes, rows.shape[1])
    bias = biases.min().repeat(alphabet.num_classes)
    weight[0], bias[0] = rows[0], biases[0]
    for index, char in enumerate(alphabet.chars, 1):
        twins = char, unicodedata.normalize("NFKC", char), "".join(map(simplified, char))
        if source := next((old_class[twin] for twin in twins if twin in old_class), None):
            weight[index], bias[index] = rows[source], biases[source] - int(char not in old_class)
    network = trained.spec.build(alphabet.num_classes)
    head = {f"{trained.head_name}.weight": weight, f"{trained.head_name}.bias": bias}
    network.load_state_dict(trained.state_dict() | head)
    return Checkpoint(replace(checkpoint.description, alphabet=alphabet), network.eval())


def describe_change(old: Alphabet, new: Alphabet) -> str:
    def listed(chars: list[str]) -> str:
        return f"{len(chars):,}" + (f" ({''.join(chars[:40])}{'…' * (len(chars) > 40)})" if chars else "")

    added = [char for char in new.chars if char not in old]
    dropped = [char for char in old.chars if char not in new]
    return f"kept {len(new) - len(added):,} characters, added {listed(added)}, dropped {listed(dropped)}"


def _from_onnx(path: Path, options: ForeignOptions) -> Checkpoint:
    session = open_session(path, "cpu")
    model = describe_session(session, options, path)
    if not model.spec.family.trains_from_onnx:
        raise CrnnError(f"{path} is an exported model, which only demo and eval take; give the .pt file")
    return model.spec.family.load_onnx(model, session, path)


def _describe_foreign(weights: dict[str, Tensor], options: ForeignOptions, path: Path) -> Description:
    for family in families():
        if description := family.describe_weights(weights, options, path):
            return description
    raise CrnnError(
        f"{path} is not a CRNN of crnn, crnn.pytorch or EasyOCR (VGG, BiLSTM and CTC): "
        f"its weights begin with {', '.join(list(weights)[:3])}"
    )


def _read(path: Path) -> Any:
    if path.suffix.lower() in {".pdparams", ".pdiparams", ".pdmodel"}:
        raise CrnnError(
            f"{path} is a Paddle model, which crnn cannot load; give its ONNX form, as paddle2onnx writes it"
        )
    _check_sums(path)
    try:
        with torch.serialization.safe_globals(_numpy_values()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError as error:
        raise CrnnError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:  # A damaged file can fail in any way.
        needed = re.search(r"GLOBAL (\S+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        if needed:
            raise CrnnError(
                f"{path} holds Python objects ({needed[1]}), and loading them could run any code. If you "
                "trust the file, load it in the project that made it, and save the weights alone: "
                "torch.save(model.state_dict(), 'weights.pth')"
            ) from error
        raise CrnnError(
            f"{path} is not a PyTorch checkpoint, or is cut short ({path.stat().st_size:,} bytes); "
            "copy or download it again"
        ) from error


def _check_sums(path: Path) -> None:
    """torch writes a checksum for each tensor, unless told not to, but never looks at it."""
    try:
        with zipfile.ZipFile(path) as archive:
            damaged = any(entry.CRC for entry in archive.infolist()) and archive.testzip()
    except (OSError, zipfile.BadZipFile):  # The older format has none, and loading explains other faults.
        return
    except (ValueError, EOFError, NotImplementedError, RuntimeError, zlib.error):
        damaged = "its headers"
    if damaged:
        raise CrnnError(f"{path} is damaged: a checksum fails in {damaged}; copy or download it again")


def _numpy_values() -> list[Any]:
    """What unpickling NumPy scalars and arrays needs, under NumPy 1's names and NumPy 2's."""
    makers = {"scalar": np.float64(0).__reduce__()[0], "_reconstruct": np.zeros(0).__reduce__()[0]}
    named = [
        (maker, f"numpy.{core}.multiarray.{name}")
        for name, maker in makers.items()
        for core in ("core", "_core")
    ]
    return [*named, np.dtype, np.ndarray, *(type(np.dtype(code)) for code in "?bhilqBHILQefdU")]


def _weights_in(stored: Any, path: Path) -> dict[str, Tensor]:
    if isinstance(stored, dict):
        holders = ("weights", "state_dict", "model_state_dict", "model", "net")
        weights = next((stored[key] for key in holders if isinstance(stored.get(key), dict)), stored)
        tensors = {str(key): value for key, value in weights.items() if isinstance(value, Tensor)}
        if tensors:
            return _unwrapped(tensors)
    raise CrnnError(f"{path} holds no network weights; give a file saved from model.state_dict()")


def _unwrapped(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {_WRAPPERS.sub("", key): value for key, value in weights.items()}


def _fill(network: Network, weights: dict[str, Tensor], path: Path) -> None:
    expected = network.state_dict()
    counters = {key: value for key, value in expected.items() if key.endswith("num_batches_tracked")}
    weights = counters | weights
    problems = [f"it lacks {key}" for key in expected if key not in weights]
    problems += [f"it has an extra {key}" for key in weights if key not in expected]
    problems += [
        f"{key} is {tuple(value.shape)}, not {tuple(expected[key].shape)}"
        for key, value in weights.items()
        if key in expected and value.shape != expected[key].shape
    ]
    if problems:
        more = f", and {len(problems) - 3} more" if len(problems) > 3 else ""
        raise CrnnError(
            f"{path} does not fit the {network.spec.name} network: {', '.join(problems[:3])}{more}"
        )
    if broken := next((key for key, value in weights.items() if not value.isfinite().all()), None):
        raise CrnnError(f"{path} has NaN or infinite weights in {broken}; use an earlier checkpoint")
    network.load_state_dict(weights)


def _on_cpu(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.detach().cpu().contiguous()
    if isinstance(value, dict):
        return {key: _on_cpu(item) for key, item in value.items()}
    return [_on_cpu(item) for item in value] if isinstance(value, list) else value
