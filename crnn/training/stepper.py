"""One optimisation step, and the state that it keeps."""

import contextlib
import copy
import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from crnn.ctc import fallback_reason, resolve_backend
from crnn.errors import CrnnError
from crnn.models.network import Network
from crnn.training.config import Config
from crnn.training.input.batches import Batch
from crnn.training.muon import Muon
from crnn.training.objective import Objective
from crnn.training.ranks import Ranks

_ADAM_EPSILON, _STEADY_EPSILON = 1e-8, 3e-3
_SKIPPED, _IN_A_ROW = 2, 3  # Places in the tally.


class Stepper:
    """On a GPU a step never waits for the device: even a non-finite one is skipped there."""

    def __init__(self, network: Network, config: Config, ranks: Ranks, new_classes: list[int]) -> None:
        self._config, self._ranks, device = config, ranks, ranks.device
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        cnn = list(network.backbone.parameters())
        for frozen in cnn[: round(len(cnn) * (config.finetune.freeze_cnn or config.finetune.freeze_early))]:
            frozen.requires_grad_(False)
        self._ema = copy.deepcopy(network).to(device) if config.train.average else None
        try:
            self.backend = resolve_backend(device, config.loss.backend)
        except ValueError as error:
            raise CrnnError(f"loss.backend: {error}") from error
        self.dtype = _compute_dtype(config.train.precision, device)
        self.objective = Objective(network, self.backend, config.train.compile, config.loss.soft_cap)
        self._module: nn.Module = self.objective
        if ranks.count > 1:
            with warnings.catch_warnings():  # Older torch lacks the argument's new name.
                warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
                self._module = DistributedDataParallel(self.objective, broadcast_buffers=False)
        self._parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._optimizers = _optimizers(network, self._parameters, config, ranks, self.dtype)
        self._head_scales = _head_scales(network, config, new_classes)
        self._scaler = torch.amp.GradScaler(device.type, 1024, enabled=self.dtype == torch.float16)
        # The loss summed over good steps, their count, the skipped steps, and the skipped ones in a row.
        self._tally = torch.zeros(4, device=device)
        self.set_training()

    def describe(self) -> str:
        device, count = self._ranks.device, self._ranks.count
        is_gpu = device.type == "cuda"
        name = torch.cuda.get_device_name(device) if is_gpu else f"{torch.get_num_threads()} threads"
        text = f"CTC loss: {self.backend} back end"
        if self._config.loss.backend == "auto" and (reason := fallback_reason(device)):
            text += f" ({reason})"
        text += f"; device: {device} ({name}), {str(self.dtype).removeprefix('torch.')}"
        return text + (f", {count} processes" if count > 1 else "")

    def set_training(self) -> None:
        self.network.train()
        if self._config.finetune.freeze_norm or self._config.finetune.freeze_cnn:
            self.network.backbone.eval()

    def reading_network(self) -> Network:
        """The network to validate and to save: the EMA, if there is one."""
        return self._ema or self.network

    def step(self, parts: list[Batch], step: int, lr: float, guided: bool, sampled: bool = False) -> None:
        """`parts` are this rank's share of one batch. Their gradients add up to one update."""
        statistics = [buffer for buffer in self.network.buffers() if buffer.is_floating_point()]
        statistics = statistics or [self._tally.new_zeros(1)]  # A graph may have folded all its batch norms.
        before = torch.cat(statistics)
        loss = self.accumulate(parts, guided, sampled)
        finite = self._prepare_gradients()
        self._update(lr, finite)
        _restore_unless(finite, statistics, before)
        self._tally[_IN_A_ROW] *= ~finite
        self._tally += torch.stack((torch.where(finite, loss, 0), finite, ~finite, ~finite))
        if self._ema:
            self._update_ema(self._ema, step)

    def accumulate(self, parts: list[Batch], guided: bool, sampled: bool = False) -> Tensor:
        """Leave the global batch's gradient in the parameters, and return this rank's loss."""
        total = torch.zeros((), device=self._ranks.device)
        lines = sum(len(part.widths) for part in parts)
        # DDP takes the mean over ranks, whose shares of the global batch may differ by a line.
        rank_weight = lines * self._ranks.count / self._config.train.batch_size
        if self._config.data.equal_pixels:  # A few long lines then count as much as many short ones.
            rank_weight = 1
        for part in parts:
            waits = isinstance(self._module, DistributedDataParallel) and part is not parts[-1]
            with self._module.no_sync() if waits else contextlib.nullcontext():  # type: ignore[operator]
                with torch.autocast(total.device.type, self.dtype, enabled=self.dtype != torch.float32):
                    loss = self._module(part, guided, sampled) * (len(part.widths) / lines)
                self._scaler.scale(loss * rank_weight).backward()
            total += loss.detach()
        return total

    def _prepare_gradients(self) -> Tensor:
        """Unscale, clip and steady them. Returns whether they are finite."""
        for optimizer in self._optimizers:
            self._scaler.unscale_(optimizer)
        norm = nn.utils.clip_grad_norm_(self._parameters, self._config.train.clip)
        for parameter in self.network.head.parameters():
            assert parameter.grad is not None
            parameter.grad.view(len(parameter), -1).mul_(self._head_scales[:, None])
        return norm.isfinite()

    def _update(self, lr: float, finite: Tensor) -> None:
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = lr
            if finite.is_cuda:  # The optimiser skips the step itself, so the host need not ask.
                optimizer.found_inf = (~finite).float()  # type: ignore[attr-defined]
            if finite.is_cuda or finite:
                optimizer.step()
        self._scaler.update()
        self.network.zero_grad()

    @torch.no_grad()
    def _update_ema(self, ema: Network, step: int) -> None:
        # A short memory at first, or the initial weights would linger.
        decay = min(self._config.train.average, (1 + step) / (10 + step))
        old, new = (
            [tensor for tensor in (*network.parameters(), *network.buffers()) if tensor.is_floating_point()]
            for network in (ema, self.network)
        )
        torch._foreach_lerp_(old, new, 1 - decay)

    def take_tally(self) -> tuple[float | None, int, int]:
        """The mean loss since the last call, the steps skipped in all, and those skipped in a row."""
        loss, good, skipped, in_a_row = self._tally.tolist()
        self._tally[:_SKIPPED] = 0
        return loss / good if good else None, int(skipped), int(in_a_row)

    def failures_in_a_row(self) -> int:
        return int(self._tally[_IN_A_ROW])

    def state_dict(self) -> dict[str, Any]:
        return {
            "optimizers": [optimizer.state_dict() for optimizer in self._optimizers],
            "scaler": self._scaler.state_dict(),
            "skipped_steps": int(self._tally[_SKIPPED]),
            "unaveraged": self.network.state_dict() if self._ema else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["unaveraged"]:
            self.network.load_state_dict(state["unaveraged"])
        for optimizer, stored in zip(self._optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(stored)
            for parameter, moments in optimizer.state.items():
                # The fused optimiser needs its state laid out as the parameter is.
                for name in {"exp_avg", "exp_avg_sq"} & moments.keys():
                    moments[name] = torch.empty_like(parameter).copy_(moments[name])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])
        self._tally[_SKIPPED] = state["skipped_steps"]


def _head_scales(network: Network, config: Config, new_classes: list[int]) -> Tensor:
    """What each output row's gradient is multiplied by, for AdamW to act as if it had a larger epsilon.

    AdamW makes a full step of the faintest gradient, which wears away characters that the lines lack.
    """
    is_steady, epsilon = config.finetune.checkpoint and config.finetune.steady_head, config.train.head_epsilon
    scales = torch.full_like(network.head.bias, _ADAM_EPSILON / (_STEADY_EPSILON if is_steady else epsilon))
    scales[new_classes] = _ADAM_EPSILON / epsilon
    return scales


def _restore_unless(finite: Tensor, statistics: list[Tensor], before: Tensor) -> None:
    """Batch norm's statistics change in the forward pass, before a step is known to be bad."""
    after = torch.cat(statistics)
    kept = torch.where(finite & after.isfinite().all(), after, before)
    torch._foreach_copy_(statistics, kept.split([len(buffer) for buffer in statistics]))


def _compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return getattr(torch, precision)
    if device.type != "cuda":
        return torch.bfloat16 if device.type == "cpu" and _cpu_has_bfloat16() else torch.float32
    return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16


def _cpu_has_bfloat16() -> bool:
    """In hardware. Where torch only emulates it, it is slower than float32."""
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cpu._is_avx512_bf16_supported()


def _optimizers(
    network: Network, parameters: list[nn.Parameter], config: Config, ranks: Ranks, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
    train = config.train

    def for_muon(parameter: Tensor) -> bool:
        inner = parameter.ndim > 1 and parameter.shape[1] > 1 and parameter is not network.head.weight
        return inner and train.optimizer == "muon"

    rest = [parameter for parameter in parameters if not for_muon(parameter)]
    groups: list[dict[str, Any]] = [
        {"params": [parameter for parameter in rest if parameter.ndim > 1]},
        {"params": [parameter for parameter in rest if parameter.ndim == 1], "weight_decay": 0},
    ]
    adamw = torch.optim.AdamW(groups, train.lr, (0.9, 0.99), _ADAM_EPSILON, train.weight_decay, fused=True)
    matrices = list(filter(for_muon, parameters))
    # On GPUs, sending the updates would cost more than making them.
    shares_work = ranks.count > 1 and ranks.device.type == "cpu"
    if not matrices:
        return [adamw]
    return [adamw, Muon(matrices, train.lr, train.weight_decay, shares_work, dtype == torch.bfloat16)]
