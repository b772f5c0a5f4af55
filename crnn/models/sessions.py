"""Opening an ONNX file with ONNX Runtime, and telling what model it holds."""

import json
import re
import zlib
from pathlib import Path
from typing import Any

import onnxruntime

from crnn.errors import CrnnError
from crnn.models.description import Description
from crnn.models.family import families
from crnn.models.locate import ForeignOptions

METADATA_KEY = "crnn"
WEIGHTS_NAME = "weights.pt"  # What a graph calls the checkpoint that it points into.
# ONNX has no checksum, and zeroed weights would still load, so our exports hold one.
CHECKSUM_KEY, WEIGHTS_KEY = "crnn_checksum", "crnn_weights"
UNSEALED = f"size {0:012}, crc32 {0:08x}"
_SEAL = re.compile(rb"size (\d{12}), crc32 [0-9a-f]{8}")
_CUDA = "CUDAExecutionProvider"


def open_session(
    path: Path, device: str | None, threads: int = 1, weights: Path | None = None, memory_pattern: bool = True
) -> Any:
    """On the device asked for, or not at all: ONNX Runtime would fall back to the CPU."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    options.enable_mem_pattern = memory_pattern
    providers: list[Any] = ["CPUExecutionProvider"]
    no_device = CrnnError(
        f"{path} cannot run on {device}; use cpu, or cuda with onnxruntime-gpu and its CUDA libraries"
    )
    if not is_cpu(device):
        gpu = re.fullmatch(r"cuda(?::(\d+))?", str(device))
        if not gpu or _CUDA not in onnxruntime.get_available_providers():
            raise no_device
        onnxruntime.preload_dlls()  # It finds the libraries that pip installed.
        providers.insert(0, (_CUDA, {"device_id": int(gpu[1] or 0), "use_tf32": 0}))
    if is_damaged(data := path.read_bytes()):
        raise CrnnError(f"{path} is damaged: its checksum fails; copy or export it again")
    if weights:
        if weights_checksum(stored := weights.read_bytes()).encode() not in data:
            raise CrnnError(
                f"{weights} is damaged, or is not the checkpoint that {path.name} was made for; install crnn "
                "again, and give a model of your own as `checkpoint`"
            )
        options.add_external_initializers_from_files_in_memory([WEIGHTS_NAME], [stored], [len(stored)])
    elif WEIGHTS_KEY.encode() in data:
        raise CrnnError(
            f"{path} is the bundled model's graph, without its weights; `crnn export` writes both"
        )
    try:
        session = onnxruntime.InferenceSession(data, options, providers, enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        if not is_cpu(device) and "CUDA" in str(error):
            raise no_device from error
        raise CrnnError(f"{path} is not a readable ONNX file; copy or export it again") from error
    if not is_cpu(device) and _CUDA not in session.get_providers():
        raise no_device
    return session


def describe_session(session: Any, options: ForeignOptions, path: Path) -> Description:
    if is_ours(session):
        options.refuse(path)
        stored = session.get_modelmeta().custom_metadata_map[METADATA_KEY]
        return Description.from_plain(json.loads(stored), path)
    for family in families():
        if description := family.describe_onnx(session, options, path):
            return description
    takes, gives = (
        ", ".join(f"{each.name} {each.shape}" for each in side)
        for side in (session.get_inputs(), session.get_outputs())
    )
    raise CrnnError(
        f"{path} is neither crnn's export nor a known recogniser: it takes {takes} and gives {gives}"
    )


def is_ours(session: Any) -> bool:
    """Our exports take widths and give log-probabilities. Other graphs give probabilities."""
    return METADATA_KEY in session.get_modelmeta().custom_metadata_map


def is_cpu(device: str | None) -> bool:
    return device in (None, "auto", "cpu")


def sealed(data: bytes) -> bytes:
    """`data` holds UNSEALED, as the metadata's value for CHECKSUM_KEY."""
    return data.replace(UNSEALED.encode(), b"size %012d, crc32 %08x" % (len(data), zlib.crc32(data)))


def is_damaged(data: bytes) -> bool:
    """A file of another size was rewritten by some tool, which is no damage."""
    seal = _SEAL.search(data, max(0, data.rfind(CHECKSUM_KEY.encode())))
    if seal is None or int(seal[1]) != len(data):
        return False
    return sealed(data.replace(seal[0], UNSEALED.encode())) != data


def weights_checksum(data: bytes) -> str:
    """What a graph records of the file that its weights stand in."""
    return f"{len(data)} bytes with crc32 {zlib.crc32(data):08x}"
