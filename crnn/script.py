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
