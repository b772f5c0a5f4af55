"""What a run tells: the progress bar, log lines, metrics.jsonl, skipped.jsonl, curves and TensorBoard."""

import gc
import json
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from crnn.data.skips import Skip
from crnn.errors import CrnnError
from crnn.evaluation.metrics import Score
from crnn.files.outputs import replacing
from crnn.training.ranks import Ranks
from crnn.training.schedule import Position
from crnn.training.validation import Verdict

log = logging.getLogger(__name__)

_HIGH_WAIT = 0.3
_ALL_BLANK = 0.99
_CURVES_SECONDS = 300  # A drawing holds up training for about a second.


class RunLog:
    """Only the leading rank's log writes."""

    def __init__(self, folder: Path, writes: bool, model_labelled: bool = False) -> None:
        self._folder, self._writes = folder, writes
        self._exact = _exact(model_labelled)
        self._skipped: dict[str, str] = {}
        self._unlisted: list[Skip] = []
        self._hints: set[str] = set()
        self._bar: tqdm[Any] | None = None
        self._board: Any = None
        self._restart_interval(0)
        self._drawn_at, self._first_spent, self._first_seconds = time.monotonic(), 0.0, 0.0

    def begin(self, at: Position, spent: float) -> None:
        """Forget what was logged after the checkpoint that the run continues from."""
        self._first_spent, self._first_seconds = spent, at.seconds
        self._restart_interval(at.step)
        if not self._writes:
            return
        earlier = [Skip(**row) for row in self._rows("skipped.jsonl") if row["where"] not in self._skipped]
        self._skipped |= {skip.where: skip.reason for skip in earlier}
        self._rewrite("skipped.jsonl", [skip._asdict() for skip in earlier + self._unlisted])
        self._unlisted.clear()
        rows = self._rows("metrics.jsonl")
        kept = [row for row in rows if row["step"] <= (at.validated_step if "val" in row else at.step)]
        self._rewrite("metrics.jsonl", kept)
        self._board = _tensorboard(self._folder, at.step)
        self._bar = tqdm(
            total=1.0, initial=spent, bar_format="{percentage:3.0f}%|{bar}| {desc}", disable=None
        )
        self._restart_interval(at.step)

    def skip(self, skip: Skip) -> None:
        if skip.where not in self._skipped:
            self._skipped[skip.where] = skip.reason
            self._unlisted.append(skip)

    def list_skips(self, ranks: Ranks) -> None:
        """Those that any rank has met since the last call. Every rank must call it."""
        new = {skip.where: skip for skips in ranks.gather(self._unlisted) for skip in skips}
        self._unlisted = []
        for skip in new.values() if self._writes else ():
            self._skipped[skip.where] = skip.reason
            self._append("skipped.jsonl", skip._asdict())
            self._hint(
                skip.reason, f"{skip.where}: {skip.reason}: {skip.detail}; skipped.jsonl lists all such lines"
            )

    @contextmanager
    def waiting_for_data(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._waited += time.perf_counter() - start

    def advance(self, at: Position, spent: float, batch_size: int) -> None:
        if self._bar is not None and not self._bar.disable:
            pace = self._lines_a_second(at, batch_size)
            self._bar.set_description_str(
                f"step {at.step}, {pace:.0f} lines/s, {self._left(at, spent)} left", False
            )
            self._bar.update(spent - self._bar.n)

    def training(
        self, at: Position, spent: float, batch_size: int, figures: dict[str, Any], score: Score, blank: float
    ) -> None:
        pace = self._lines_a_second(at, batch_size)
        wait = self._waited / (time.perf_counter() - self._interval_start)
        loss = "not finite" if figures["loss"] is None else f"{figures['loss']:.3f}"
        skipped = (
            f"  {figures['skipped_steps']} steps skipped as not finite" if figures["skipped_steps"] else ""
        )
        log.info(
            f"step {at.step}  {spent:.0%}  loss {loss}{' (guided)' * at.guiding}  "
            f"{self._exact} {score.accuracy:.0%}  blank {blank:.0%}  {pace:.0f} lines/s  "
            f"data wait {wait:.0%}  {self._left(at, spent)} left{skipped}"
        )
        figures |= {f"train_{self._exact}": score.accuracy, "blank_share": blank, "lines_per_second": pace}
        self._record(at, figures | {"data_wait": wait, "guided": at.guiding})
        if blank > _ALL_BLANK and score.chars:
            self._hint(
                "blank",
                "nearly every frame is blank, so no line is read. Training starts like this, and it passes"
                + ("" if at.guiding else "; if it lasts, start again with train.guided=0.3"),
            )
        if wait > _HIGH_WAIT and self._interval_step:
            self._hint(
                "wait",
                f"{wait:.0%} of the time goes to loading data; with cores to spare, raise data.workers",
            )
        self._restart_interval(at.step)
        if time.monotonic() - self._drawn_at > _CURVES_SECONDS:
            self._draw()

    def validation(self, at: Position, verdict: Verdict, seconds: float, model_labelled: set[str]) -> None:
        results, notes = verdict.results, "  (the blend)" * verdict.is_blend + "  (best)" * verdict.is_best
        rates = {}
        for name, (score, _, samples, unreadable) in results.items():
            exact = _exact(name in model_labelled)
            rates[name] = {key.replace("accuracy", exact): rate for key, rate in score.rates().items()}
            log.info("step %d  %s: %s%s", at.step, name, str(score).replace("accuracy", exact), notes)
            for sample in samples:
                log.info("    %s  ->  %s", sample.label, sample.text)
            for skip in unreadable:
                self.skip(skip)
        self._record(at, {"val": rates} | ({"blend": True} if verdict.is_blend else {}))
        self._interval_start += seconds
        if time.monotonic() - self._drawn_at > _CURVES_SECONDS / 6:
            self._draw()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        if self._board is not None:
            self._board.close()

    def finish(self) -> None:
        self._draw()
        if counts := Counter(self._skipped.values()):
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.most_common())
            log.warning("skipped lines: %s; see %s", reasons, self._folder / "skipped.jsonl")

    def _restart_interval(self, step: int) -> None:
        self._interval_start, self._interval_step, self._waited = time.perf_counter(), step, 0.0

    def _lines_a_second(self, at: Position, batch_size: int) -> float:
        return (at.step - self._interval_step) * batch_size / (time.perf_counter() - self._interval_start)

    def _left(self, at: Position, spent: float) -> str:
        done = spent - self._first_spent
        seconds = at.seconds - self._first_seconds
        return tqdm.format_interval(seconds * (1 - spent) / done) if done > 0 else "?"

    def _hint(self, topic: str, text: str) -> None:
        if topic not in self._hints:
            self._hints.add(topic)
            log.info("note: %s", text)

    def _record(self, at: Position, figures: dict[str, Any]) -> None:
        if not self._writes:
            return
        self._append("metrics.jsonl", {"step": at.step, "seconds": round(at.seconds, 2)} | figures)
        if self._board is not None:
            scalars = {
                f"train/{name}": value for name, value in figures.items() if name not in ("val", "blend")
            }
            for name, rates in figures.get("val", {}).items():
                scalars |= {f"{name}/{rate}": rates[rate] for rate in rates.keys() - {"lines"}}
            for tag, value in scalars.items():
                if value is not None:
                    self._board.add_scalar(tag, float(value), at.step)

    def _draw(self) -> None:
        if self._writes:
            draw_curves(self._rows("metrics.jsonl"), self._folder / "curves.png")
            self._drawn_at = time.monotonic()

    def _rows(self, name: str) -> list[dict[str, Any]]:
        path = self._folder / name
        rows = []
        # A crash can leave a line cut short, or a run of zero bytes.
        for line in path.read_bytes().replace(b"\0", b"\n").split(b"\n")[:-1] if path.exists() else ():
            with suppress(ValueError):
                rows.append(json.loads(line))
        return [row for row in rows if isinstance(row, dict) and row.keys() & {"step", "where"}]

    def _rewrite(self, name: str, rows: list[dict[str, Any]]) -> None:
        if rows or (self._folder / name).exists():
            with replacing(self._folder / name) as scratch:
                scratch.write_bytes(b"".join(map(_json_line, rows)))

    def _append(self, name: str, row: dict[str, Any]) -> None:
        try:
            with (self._folder / name).open("ab") as file:
                file.write(_json_line(row))
        except OSError as error:
            raise CrnnError(f"cannot write {self._folder / name}: {error.strerror}") from error


def _exact(model_labelled: bool) -> str:
    """The word for the share of lines that are read as they are labelled."""
    return "agreement" if model_labelled else "accuracy"


def _json_line(row: dict[str, Any]) -> bytes:
    return json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def _tensorboard(folder: Path, step: int) -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        return None
    return SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1 if step else None)


def draw_curves(rows: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 6.4), layout="constrained")
    (loss, accuracy), (rate, cer) = figure.subplots(2, 2, sharex=True)
    training = [row for row in rows if row.get("loss") is not None]
    steps = [row["step"] for row in training]
    for label, guided in (("guided", True), ("CTC", False)):
        if points := [(row["step"], max(row["loss"], 1e-6)) for row in training if row["guided"] == guided]:
            loss.plot(*zip(*points, strict=True), ".-", label=label)
    read_exactly = [row.get("train_accuracy", row.get("train_agreement")) for row in training]
    accuracy.plot(steps, read_exactly, ".", c="0.75", label="training batch")
    validations = [row for row in rows if "val" in row]
    for place, name in enumerate(validations[-1]["val"] if validations else (), 1):
        # The default font has no Chinese, and a dollar sign would start a formula.
        label = name if name.isascii() and "$" not in name else f"set {place}"
        exact = _exact("agreement" in validations[-1]["val"][name])
        label += " (agreement with a model)" * (exact == "agreement")
        for axes, figure_name in ((accuracy, exact), (cer, "cer")):
            scores = [row["val"][name][figure_name] for row in validations]
            axes.plot([row["step"] for row in validations], scores, "o-", label=f"validation: {label}")
    rate.plot(steps, [row["lr"] for row in training], ".-")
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
