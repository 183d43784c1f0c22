"""Muon in single precision. PyTorch's own works in bfloat16, which most processors only emulate."""

import torch
from torch import Tensor

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.1


def _orthogonalised(matrices: Tensor) -> Tensor:
    """By Newton-Schulz iteration, for a stack of wide matrices."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class Muon(torch.optim.Optimizer):
    """For matrices of one shape or its transpose. A learning rate moves them as far as it would in AdamW."""

    def __init__(self, matrices: list[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        rate, matrices = self.param_groups[0]["lr"], self.param_groups[0]["params"]
        gradients = torch.stack([_wide(matrix.grad) for matrix in matrices])
        momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradients))
        momentum.lerp_(gradients, 1 - _MOMENTUM)
        for matrix, move in zip(matrices, _orthogonalised(gradients.lerp(momentum, _MOMENTUM)), strict=True):
            _wide(matrix).mul_(1 - rate * _WEIGHT_DECAY).sub_(move, alpha=0.2 * rate * move.shape[1] ** 0.5)


def _wide(matrix: Tensor) -> Tensor:
    return matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T
