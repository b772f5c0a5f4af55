"""How much the service takes on. docs/serving.md states these."""

from dataclasses import dataclass

MAX_LINES = 256
MAX_CHOICES = 100_000
MAX_PATTERN_LENGTH = 2_000
MAX_CONNECTIONS = 256


@dataclass(frozen=True)
class Limits:
    """`workers` requests are read at once, and `queue` more may wait."""

    megabytes: int = 64
    pages: int = 100
    workers: int = 2
    queue: int = 32
