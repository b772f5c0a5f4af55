"""A picture of a run's loss, learning rate, accuracy and CER."""

import gc
from pathlib import Path
from typing import Any

from crnn.files.atomic import replacing


def draw_curves(rows: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 6.4), layout="constrained")
    (loss, accuracy), (rate, cer) = figure.subplots(2, 2, sharex=True)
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
        # The default font has no Chinese, and a dollar sign would start a formula.
        label = name if name.isascii() and "$" not in name else f"set {place}"
        for axes, figure_name in ((accuracy, "accuracy"), (cer, "cer")):
            scores = [row["val"][name][figure_name] for row in validations]
            axes.plot([row["step"] for row in validations], scores, "o-", label=f"validation: {label}")
    rate.plot([row["step"] for row in training], [row["lr"] for row in training], ".-")
    rate.set(title="Learning rate", xlabel="step", ylim=(0, None))
    cer.set(title="Character error rate", xlabel="step", ylim=(0, None))
    loss.set(title="Loss a character", yscale="log" if training else "linear")
    accuracy.set(title="Lines read exactly", ylim=(-0.02, 1.02))
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        if axes.lines and axes is not rate:
            axes.legend()
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=100)
    # A figure is full of cycles, and a training loop seldom sets off a full collection.
    del figure, loss, accuracy, rate, cer, axes
    gc.collect()
