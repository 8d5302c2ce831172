"""Labels from a graph convolutional network: `fiedler label --method gcn`."""

__lazy_modules__ = ["fiedler.graph.graph", "fiedler.io.dataset", "fiedler.io.features"]

from pathlib import Path
from typing import Any

from fiedler.graph.graph import Graph
from fiedler.io.dataset import Dataset
from fiedler.io.features import read_features


def load_node_features(path: Path | None, dataset: Dataset, encoding: str | None) -> Any:
    """Return the features that `--features` names, or the points themselves."""
    if dataset.is_graph != (path is not None):
        raise ValueError("gcn takes a graph with --features FILE, or points, which are their own features.")
    return dataset.data if path is None else read_features(path, dataset, encoding=encoding)


def classify_with_gcn(features: Any, graph: Graph, codes: Any, seed: int) -> tuple[Any, Any, Any]:
    """Return each node's class index, that class's probability, and whether the node got a label."""
    try:
        from fiedler.nn.classifier import GraphConvClassifier
    except ModuleNotFoundError as error:
        raise ValueError(error.msg) from None

    model = GraphConvClassifier(random_state=seed).fit(features, codes, graph=graph)
    return model.transduction_, model.label_distributions_.max(axis=1), model.transduction_ >= 0
