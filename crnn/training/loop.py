"""The training loop."""

import logging
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from crnn.errors import CrnnError
from crnn.training.input.echo import echoed
from crnn.training.input.loader import stream_batches
from crnn.training.run import Run

log = logging.getLogger(__name__)

_MAX_FAILURES_IN_A_ROW = 20
_REPORT_SECONDS = 10.0


def run_loop(run: Run) -> int:
    """Train until the budget is spent. Returns the signal that stopped the run early, or 0."""
    config, at, ranks, run_log = run.config.train, run.at, run.ranks, run.log
    fresh = partial(stream_batches, run.pools, workers=run.workers, device=ranks.device, on_skip=run_log.skip)
    batches = echoed(fresh, at.step, run.config.data.echo, ranks.device)
    with _stop_signals() as signals, closing(batches), closing(run_log):
        run_log.begin(at, run.spent)
        # Fine-tuning is validated before its first step, and a resumed run may have died in a validation.
        owed = run.schedule.validation_is_due(at) if at.step else run.config.finetune.checkpoint
        if owed and at.validated_step != at.step:
            run.validate()
        run.save()
        clock_zero = time.monotonic() - at.seconds
        saved_at = reported_at = at.seconds
        stop_signal = 0

        while run.spent < 1 and not stop_signal and not run.has_stalled:
            try:
                with run_log.waiting_for_data():
                    parts = next(batches)
            except Exception:  # The steps so far are good, whatever the loader's trouble.
                run.save()
                raise
            at.guiding = at.guiding and run.schedule.guides(at)
            lr = run.schedule.learning_rate(at)
            run.stepper.step(parts, at.step, lr, at.guiding, sampled=run.spent < config.sampled)
            at.step += 1

            # Every rank goes by the leader's clock and hears of any rank's signal, so all decide alike.
            seconds = time.monotonic() - clock_zero if ranks.leads else 0
            at.seconds, heard = ranks.maximum([seconds, signals[-1] if signals else 0])
            stop_signal = int(heard)
            run_log.advance(at, run.spent, config.batch_size)

            ends = run.spent >= 1 or bool(stop_signal)
            validates = run.spent >= 1 or (not stop_signal and run.schedule.validation_is_due(at))
            saves = ends or validates or at.seconds - saved_at >= 60 * config.save_minutes
            reports = ends or validates or at.step == 1 or at.seconds - reported_at >= _REPORT_SECONDS
            if reports or saves or ranks.device.type == "cpu":
                _require_finite_steps(run)
            if reports:
                run.report(parts[-1], lr)
                reported_at = at.seconds
            if saves:
                run.save()
                saved_at = at.seconds
            if validates:
                run.validate()
                run.save()  # Again, for the best score: a long validation must not put the steps at risk.
                clock_zero += at.validation_seconds

        if not stop_signal and at.validated_step != at.step:  # The budget was cut to what was already spent.
            run.validate()
            run.save()
        run_log.finish()
    if run.has_stalled:
        log.info("stopped early: the last %d validations brought no gain", at.stale_validations)
    return stop_signal if run.spent < 1 else 0


def _require_finite_steps(run: Run) -> None:
    failures = run.stepper.failures_in_a_row()
    if failures >= _MAX_FAILURES_IN_A_ROW:
        precision = str(run.stepper.dtype).removeprefix("torch.")
        largest = max(parameter.abs().max().item() for parameter in run.stepper.network.parameters())
        raise CrnnError(
            f"the loss or its gradient was not finite for {failures} steps in a row, "
            f"up to step {run.at.step}; the largest weight is {largest:.3g}. "
            "The usual cause is too high a learning rate: "
            f"start again with a train.lr below {run.config.train.lr:g}"
            + ("" if precision == "float32" else f", or resume with train.precision=float32 for {precision}")
        )


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Collects Ctrl-C, SIGTERM and a lost terminal, so that the loop can stop after its step.

    Repeats are harmless: a terminal and torchrun may both pass on one Ctrl-C.
    """
    signals: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        numbers.append(signal.SIGHUP)
    with ExitStack() as restoring:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            previous = signal.signal(number, lambda heard, _: signals.append(heard))
            restoring.callback(signal.signal, number, previous)
        yield signals
