"""AdamW, written by hand: `torch.optim.AdamW` imports PyTorch's compiler, which takes seconds."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, weights: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        self._weights, self._learning_rate, self._decay = weights, learning_rate, weight_decay
        self.means = [torch.zeros_like(weight) for weight in weights]
        self.squares = [torch.zeros_like(weight) for weight in weights]
        self.steps = [torch.zeros((), device=weight.device) for weight in weights]

    @torch.no_grad()
    def step(self, share: float = 1.0) -> None:
        """Move the weights that have a gradient, at this share of the learning rate."""
        used = [i for i, weight in enumerate(self._weights) if weight.grad is not None]
        adamw(
            params=[self._weights[i] for i in used],
            grads=[weight.grad for weight in self._weights if weight.grad is not None],
            exp_avgs=[self.means[i] for i in used],
            exp_avg_sqs=[self.squares[i] for i in used],
            max_exp_avg_sqs=[],
            state_steps=[self.steps[i] for i in used],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,  # the usual 0.999 averages over 1,000 steps, which is longer than many fits
            lr=share * self._learning_rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
