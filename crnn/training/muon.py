"""Muon: momentum whose update is made orthogonal, for the weight matrices inside the network."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

_MOMENTUM = 0.95
_POLYNOMIAL, _ROUNDS = (3.4445, -4.7750, 2.0315), 5  # These drive singular values near 1.


class Muon(torch.optim.Optimizer):
    """Unlike torch's, it takes convolutions, batches equal shapes, and skips a step with no host sync.

    Updates have the size that AdamW's have, so that both share one learning rate.
    """

    found_inf: Tensor | None = None

    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        shares_work: bool = False,
        in_bfloat16: bool = False,
    ) -> None:
        self._shares_work = shares_work
        self._orthogonal = partial(_orthogonal, dtype=torch.bfloat16 if in_bfloat16 else torch.float32)
        by_shape = defaultdict(list)
        for parameter in parameters:
            by_shape[parameter.shape].append(parameter)
        super().__init__(
            [{"params": same} for same in by_shape.values()], {"lr": lr, "weight_decay": weight_decay}
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        taken: Any = 1.0 if self.found_inf is None else 1 - self.found_inf
        directions = [self._direction(group["params"], taken) for group in self.param_groups]
        if self._shares_work:
            updates = _in_shares(self._orthogonal, directions)
        else:
            updates = list(map(self._orthogonal, directions))
        for group, matrices in zip(self.param_groups, updates, strict=True):
            weights = torch.stack(group["params"])
            update = matrices.view_as(weights).float() * (0.2 * max(matrices.shape[1:]) ** 0.5)
            update.add_(weights, alpha=group["weight_decay"]).mul_(group["lr"] * taken)
            torch._foreach_sub_(group["params"], update.unbind())

    def _direction(self, parameters: list[Any], taken: Any) -> Tensor:
        """Nesterov momentum, as a stack of matrices."""
        gradients = torch.stack([parameter.grad for parameter in parameters]).nan_to_num_(0, 0, 0)
        state = self.state[parameters[0]]
        if not state:
            state["momentum"] = torch.zeros_like(gradients)
        momentum = state["momentum"].lerp_(gradients, (1 - _MOMENTUM) * taken)
        return gradients.lerp_(momentum, _MOMENTUM).flatten(2)


def _in_shares(work: Callable[[Tensor], Tensor], stacks: list[Tensor]) -> list[Tensor]:
    """Every rank has the same matrices, so each does a part of the work and a sum joins them."""
    joined = stacks[0].new_zeros(sum(stack.numel() for stack in stacks))
    places = joined.split([stack.numel() for stack in stacks])
    results = [place.view_as(stack) for place, stack in zip(places, stacks, strict=True)]
    loads = [0] * dist.get_world_size()
    for stack, result in sorted(zip(stacks, results, strict=True), key=lambda pair: -_cost(pair[0])):
        owner = loads.index(min(loads))
        loads[owner] += _cost(stack)
        if owner == dist.get_rank():
            result.copy_(work(stack))
    dist.all_reduce(joined)
    return results


def _cost(stack: Tensor) -> int:
    short, long = sorted(stack.shape[1:])
    return len(stack) * short * short * (2 * long + short)


def _orthogonal(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    a, b, c = _POLYNOMIAL
    for _ in range(_ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.mT if tall else x).contiguous()
