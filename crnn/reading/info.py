"""Facts about a model."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crnn.files.text import text_or_file
from crnn.models.locate import PRETRAINED, ForeignOptions, locate, origin_of
from crnn.reading.engines import open_engine


def info(
    checkpoint: str | os.PathLike[str] = PRETRAINED, *, text: str | Path | None = None, **foreign: Any
) -> dict[str, Any]:
    """What `crnn info --json` prints. With `text`, or a file of it, `missing` lists what the alphabet lacks.

    `foreign` takes `alphabet`, `preset`, `width`, `mean` and `std`, as `Recognizer.load` does.
    """
    given = checkpoint if isinstance(checkpoint, str) else Path(checkpoint)
    asked = None if text is None else text_or_file(text, "`text`")
    model, file = open_engine(given, ForeignOptions(**foreign), "cpu").description, locate(given)
    facts = {
        "file": str(file),
        "bytes": file.stat().st_size,
        "origin": origin_of(given, model),
        "family": model.spec.family.name,
        "network": {key: value for key, value in asdict(model.spec).items() if value and key != "graph"},
        "preprocessing": asdict(model.preprocess),
        "decoding": {
            "lm_weight": model.decoding.weight,
            "own_ngrams": len(model.decoding.counts),
            "calibration": model.decoding.calibration,
        },
        "alphabet": list(model.alphabet.chars),
    }
    return facts if asked is None else facts | {"missing": model.alphabet.missing("".join(asked.split()))}
