"""A checksum inside an exported file, since ONNX has none and zeroed weights would still load."""

import re
import zlib

KEY, WEIGHTS_KEY = "crnn_checksum", "crnn_weights"
UNSEALED = f"size {0:012}, crc32 {0:08x}"
_SEAL = re.compile(rb"size (\d{12}), crc32 [0-9a-f]{8}")


def sealed(data: bytes) -> bytes:
    """`data` holds UNSEALED, as the metadata's value for KEY."""
    return data.replace(UNSEALED.encode(), b"size %012d, crc32 %08x" % (len(data), zlib.crc32(data)))


def is_damaged(data: bytes) -> bool:
    """A file of another size was rewritten by some tool, which is no damage."""
    seal = _SEAL.search(data, max(0, data.rfind(KEY.encode())))
    if seal is None or int(seal[1]) != len(data):
        return False
    return sealed(data.replace(seal[0], UNSEALED.encode())) != data


def of_weights(data: bytes) -> str:
    """What a graph records of the file that its weights stand in."""
    return f"{len(data)} bytes with crc32 {zlib.crc32(data):08x}"
