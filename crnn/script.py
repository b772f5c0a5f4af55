"""Facts about Chinese characters."""

from functools import cache

from opencc import OpenCC


def is_han(char: str) -> bool:
    return "\u3400" <= char <= "\u9fff" or char >= "\U00020000"


@cache
def converter(standard: str) -> OpenCC:
    return OpenCC(standard)


@cache
def simplified(char: str) -> str:
    """One character for one, whatever stands around it."""
    return converter("t2s").convert(char)[0] if is_han(char) else char


@cache
def script_of(char: str) -> int:
    """1 for a form that only traditional text uses, -1 for one that only simplified text does, or else 0."""
    if len(char) != 1 or not is_han(char):
        return 0
    if char.encode("gb2312", "ignore"):
        return 0 if char.encode("big5", "ignore") else -1
    return int(simplified(char) != char)
