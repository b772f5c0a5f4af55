"""A picture of a run's loss and accuracy."""

import gc
from pathlib import Path
from typing import Any

from crnn.files.atomic import replacing


def draw_curves(rows: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 3.6), layout="constrained")
    loss, accuracy = figure.subplots(1, 2)
    training = [row for row in rows if row.get("loss") is not None]
    for label, guided in (("guided", True), ("CTC", False)):
        if part := [row for row in training if row["guided"] == guided]:
            loss.plot(
                [row["step"] for row in part], [max(row["loss"], 1e-6) for row in part], ".-", label=label
            )
    accuracy.plot(
        [row["step"] for row in training],
        [row["train_accuracy"] for row in training],
        ".",
        c="0.75",
        label="training batch",
    )
    validations = [row for row in rows if "val" in row]
    for place, name in enumerate(validations[-1]["val"] if validations else (), 1):
        scores = [row["val"][name]["accuracy"] for row in validations]
        # The default font has no Chinese, and a dollar sign would start a formula.
        label = name if name.isascii() and "$" not in name else f"set {place}"
        accuracy.plot([row["step"] for row in validations], scores, "o-", label=f"validation: {label}")
    loss.set(title="Loss a character", xlabel="step", yscale="log" if training else "linear")
    accuracy.set(title="Lines read exactly", xlabel="step", ylim=(-0.02, 1.02))
    for axes in (loss, accuracy):
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=100)
    # A figure is full of cycles, and a training loop seldom sets off a full collection.
    del figure, loss, accuracy, axes
    gc.collect()
