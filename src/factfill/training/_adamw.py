"""AdamW through PyTorch's function. Its class imports the compiler, which takes seconds."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, weights: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        self._weights, self._learning_rate, self._decay = weights, learning_rate, weight_decay
        self.state: dict[str, Tensor] = {}
        for i, each in enumerate(weights):
            self.state |= {f"{name}.{i}": torch.zeros_like(each) for name in ("mean", "square")}
            self.state[f"steps.{i}"] = torch.zeros((), device=each.device)

    @torch.no_grad()
    def step(self) -> None:
        """Move the weights that have a gradient."""
        gradients = {i: x.grad for i, x in enumerate(self._weights) if x.grad is not None}
        means, squares, steps = (
            [self.state[f"{name}.{i}"] for i in gradients] for name in ("mean", "square", "steps")
        )
        adamw(
            [self._weights[i] for i in gradients],
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=self._learning_rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
