"""A step of training, for any of the networks."""

from collections.abc import Callable, Sequence

import torch

LEARNING_RATE = 1e-3


def classification_loss(outputs: torch.Tensor | Sequence[torch.Tensor]) -> torch.Tensor:
    """Takes the last output for scores, and the i-th class for the label of the i-th sample."""
    scores = outputs if isinstance(outputs, torch.Tensor) else outputs[-1]
    return torch.nn.functional.cross_entropy(scores, torch.arange(len(scores)))


def training_step(
    module: torch.nn.Module, arguments: Sequence[torch.Tensor]
) -> Callable[[], torch.Tensor]:
    """Returns a function that takes a step of gradient descent, and gives the loss before it."""
    optimizer = torch.optim.SGD(module.parameters(), lr=LEARNING_RATE)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = classification_loss(module(*arguments))
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step
