"""Full-batch training by Adam, with early stopping."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim.adam import adam

from fiedler.graph.graph import Graph
from fiedler.linalg.errors import ConvergenceError
from fiedler.nn.layer import Features
from fiedler.nn.networks import Hyperparameters, Network

_MIN_PARALLEL_WORK = 2e7  # multiplications in a layer


class LabelledNodes(NamedTuple):
    """The indices of labelled nodes, and their class indices."""

    nodes: Tensor
    classes: Tensor

    @classmethod
    def from_mask(cls, codes: np.ndarray, mask: np.ndarray) -> "LabelledNodes":
        """Select the nodes in `mask` that have a label."""
        nodes = np.flatnonzero(mask & (codes >= 0))
        return cls(torch.from_numpy(nodes), torch.from_numpy(codes[nodes]).long())

    def make_loss(self, network: Network, x: Features, graph: Graph) -> Callable[[], Tensor]:
        """Return a function that computes the cross-entropy of these nodes under the current weights."""
        scores = network.make_scorer(x, graph, self.nodes)
        return lambda: cross_entropy(scores(), self.classes)


class _Adam:
    """PyTorch's update without its optimiser class, whose first use imports a compiler and outlasts a small fit."""

    def __init__(self, parameters: list[Tensor], learning_rate: float) -> None:
        self._parameters = parameters
        self._learning_rate = learning_rate
        self._moments = [[torch.zeros_like(parameter) for parameter in parameters] for _ in range(2)]
        self._steps = [torch.zeros((), dtype=torch.float32) for _ in parameters]

    def step(self, loss: Tensor, weight_decay: float) -> None:
        """Update the parameters. Only the first layer's weights decay."""
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self._parameters)]
        with torch.no_grad():
            gradients[0].add_(self._parameters[0], alpha=weight_decay)
            state = (self._parameters, gradients, self._moments[0], self._moments[1])
            constants: Any = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "lr": self._learning_rate, "weight_decay": 0.0}
            adam(*state, [], self._steps, fused=True, amsgrad=False, maximize=False, **constants)


def train(
    network: Network,
    x: Features,
    graph: Graph,
    hyperparameters: Hyperparameters,
    training: LabelledNodes,
    validation: LabelledNodes | None,
) -> list[float]:
    """Fit the network in place, and return each epoch's training loss.

    With `validation`, it stops once that loss has not fallen for `patience` epochs, and keeps the best weights.
    """
    with _limit_threads(x, graph, hyperparameters.hidden):
        parameters: list[Tensor] = list(network.parameters())
        optimizer = _Adam(parameters, hyperparameters.learning_rate)
        training_loss = training.make_loss(network, x, graph)
        validation_loss = None if validation is None else validation.make_loss(network, x, graph)
        losses = []
        best_loss = np.inf
        best_epoch = 0
        best_parameters = parameters
        for epoch in range(hyperparameters.max_epochs):
            network.train()
            losses.append((loss := training_loss()).item())
            if not np.isfinite(losses[-1]):
                raise ConvergenceError(f"Training diverged in epoch {epoch + 1}. Lower learning_rate, or scale X.")
            optimizer.step(loss, hyperparameters.weight_decay)
            network.eval()
            if validation_loss is not None:
                with torch.no_grad():
                    if (current_loss := validation_loss().item()) < best_loss:
                        best_loss = current_loss
                        best_epoch = epoch
                        best_parameters = [parameter.clone() for parameter in parameters]
                if epoch - best_epoch >= hyperparameters.patience:
                    break
        with torch.no_grad():
            for parameter, best_parameter in zip(parameters, best_parameters, strict=True):
                parameter.copy_(best_parameter)
    return losses


@contextmanager
def _limit_threads(x: Features, graph: Graph, width: int) -> Iterator[None]:
    """Train a small network on one thread. PyTorch's threads spin between steps, and on a busy machine stall them."""
    n_entries = graph.n_nodes + 2 * graph.n_edges + (x.numel() if isinstance(x, Tensor) else len(x.values))
    if (thread_count := torch.get_num_threads()) == 1 or n_entries * width > _MIN_PARALLEL_WORK:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
