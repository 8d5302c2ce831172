"""The classifier's networks, and their default hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fiedler.graph.graph import Graph
from fiedler.nn.layer import Features, Layer
from fiedler.nn.product import SparseMatrix
from fiedler.nn.spatial import APPNP, GCNConv, MeanConv, SGConv
from fiedler.nn.spectral import ChebConv, EigenConv


@dataclass(frozen=True)
class Hyperparameters:
    """The hyperparameters of a network. The defaults are those of Kipf and Welling."""

    hidden: int = 16
    hops: int = 2
    dropout: float = 0.5
    learning_rate: float = 0.01
    weight_decay: float = 5e-4
    max_epochs: int = 200
    patience: int = 10


DEFAULT_HYPERPARAMETERS = {
    "gcn": Hyperparameters(),
    "chebyshev": Hyperparameters(weight_decay=1e-3, patience=50),
    "eigen": Hyperparameters(),
    "mean": Hyperparameters(),
    "sgc": Hyperparameters(dropout=0.0, learning_rate=0.2, weight_decay=3e-5, max_epochs=100, patience=100),
    "appnp": Hyperparameters(hidden=64, hops=10, weight_decay=5e-3, max_epochs=1000, patience=100),
}
_LAYERS = {"gcn": GCNConv, "chebyshev": ChebConv, "eigen": EigenConv, "mean": MeanConv, "sgc": SGConv, "appnp": Layer}


class Network(nn.Module):
    """Features to class scores, through two layers with a ReLU between them, or one for SGC."""

    def __init__(self, name: str, n_features: int, n_classes: int, hyperparameters: Hyperparameters, seed: int) -> None:
        super().__init__()
        options: dict[str, Any] = {"generator": torch.Generator().manual_seed(seed), "bias": name == "sgc"}
        if name in ("chebyshev", "sgc"):
            options["hops"] = hyperparameters.hops
        widths = [n_features, n_classes] if name == "sgc" else [n_features, hyperparameters.hidden, n_classes]
        self.layers = nn.ModuleList(_LAYERS[name](*pair, **options) for pair in pairwise(widths))
        self.diffusion = APPNP(hops=hyperparameters.hops) if name == "appnp" else None
        self.dropout = hyperparameters.dropout
        self._bit_generator = np.random.SFC64(seed)
        self.float()

    def forward(self, x: Features, graph: Graph) -> Tensor:
        """Compute the class scores, of shape (n_nodes, n_classes)."""
        rate = self.dropout if self.training else 0.0
        scores = self.layers[0](_apply_dropout(x, rate, self._bit_generator), graph)
        if len(self.layers) > 1:
            scores = self.layers[1](_apply_dropout(scores.relu(), rate, self._bit_generator), graph)
        if rate:
            # The layers scale with their inputs, so dropout's factors are applied here, where there are few columns.
            scores = scores * (1 - rate) ** -len(self.layers)
        return scores if self.diffusion is None else self.diffusion(scores, graph)

    def make_scorer(self, x: Features, graph: Graph, nodes: Tensor) -> Callable[[], Tensor]:
        """Return a function that computes the scores of `nodes` under the current weights."""
        first = self.layers[0]
        if isinstance(first, SGConv) and isinstance(x, Tensor) and not self.dropout:
            filtered = first.filter(x, graph)[nodes]  # once, and the rest is logistic regression
            return lambda: functional.linear(filtered, first.weight.T, first.bias)
        return lambda: self(x, graph).index_select(0, nodes)


def _apply_dropout(x: Features, rate: float, bit_generator: np.random.BitGenerator) -> Features:
    """Zero a fraction of the entries. With 16 random bits for each, this is far faster than PyTorch's dropout."""
    if rate == 0:
        return x
    size = len(x.values) if isinstance(x, SparseMatrix) else x.numel()
    keep_mask = bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size] >= int(rate * 2**16)
    if isinstance(x, SparseMatrix):
        return x.with_values(x.values * keep_mask)
    if x.requires_grad:
        return x * torch.from_numpy(keep_mask.astype(np.float32)).view_as(x)
    return torch.from_numpy(x.numpy() * keep_mask.reshape(x.shape))
