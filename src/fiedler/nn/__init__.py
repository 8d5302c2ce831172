"""Graph convolutions and pooling on PyTorch. This is the optional extra `nn`."""

__lazy_modules__ = [
    "fiedler.nn.batching",
    "fiedler.nn.classifier",
    "fiedler.nn.encodings",
    "fiedler.nn.operators",
    "fiedler.nn.pooling",
    "fiedler.nn.product",
    "fiedler.nn.spatial",
    "fiedler.nn.spectral",
]

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("Graph convolutions need PyTorch. Install it with: pip install torch", name="torch")

from fiedler.nn.batching import batch_graphs, readout
from fiedler.nn.classifier import GraphConvClassifier
from fiedler.nn.encodings import LaplacianEncoding, laplacian_encoding
from fiedler.nn.operators import as_graph, propagate
from fiedler.nn.pooling import HierarchyPool, MinCutPool
from fiedler.nn.product import SparseMatrix
from fiedler.nn.spatial import APPNP, GCNConv, MeanConv, SGConv
from fiedler.nn.spectral import ChebConv, EigenConv

__all__ = [
    "APPNP",
    "ChebConv",
    "EigenConv",
    "GCNConv",
    "GraphConvClassifier",
    "HierarchyPool",
    "LaplacianEncoding",
    "MeanConv",
    "MinCutPool",
    "SGConv",
    "SparseMatrix",
    "as_graph",
    "batch_graphs",
    "laplacian_encoding",
    "propagate",
    "readout",
]
