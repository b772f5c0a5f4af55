"""The bundled word lists."""

from pathlib import Path


def everyday_topics() -> list[list[str]]:
    """By topic, the words of forms, shops and signs, which a dictionary counted on prose makes rare."""
    files = sorted((Path(__file__).parents[1] / "assets" / "words").glob("*.txt"))
    return [file.read_text(encoding="utf-8").split() for file in files]
