"""Label nodes from their features and their graph."""

import logging
from dataclasses import KW_ONLY, dataclass, fields, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from fiedler.backends.csr import summing
from fiedler.backends.memory import require_memory
from fiedler.graph.checks import check_choice, check_count, check_positive, seed_from
from fiedler.graph.graph import Graph, is_graph
from fiedler.graph.inputs import GraphInput, checked_points, graph_input, undirected_graph
from fiedler.nn.features import FeatureScaler, as_array
from fiedler.nn.layer import Features
from fiedler.nn.networks import DEFAULT_HYPERPARAMETERS, Hyperparameters, Network
from fiedler.nn.operators import as_graph
from fiedler.nn.training import LabelledNodes, train
from fiedler.semi_supervised import targets
from fiedler.semi_supervised.base import Classifier
from fiedler.semi_supervised.distributions import encode_one_hot, fill_empty_rows, select_classes


@dataclass(eq=False, repr=False)
class GraphConvClassifier(Classifier):
    """A graph network, trained on the cross-entropy of the labelled nodes.

    For "gcn" it is softmax(S relu(S X Θ₁) Θ₂), with S = (D + I)^-1/2 (W + I) (D + I)^-1/2. A hyperparameter that is
    None takes the default of the filter, which is listed with it.

    Parameters
    ----------
    filter : {"gcn", "chebyshev", "eigen", "mean", "sgc", "appnp"}, default="gcn"
        The convolution: `GCNConv`, `ChebConv`, `EigenConv`, `MeanConv`, `SGConv` or `APPNP`.
    hidden : int, default=None
        Width of the hidden layer: 16, or 64 for "appnp". "sgc" has no hidden layer.
    hops : int, default=None
        Number of propagation steps: 2 for "chebyshev" and "sgc", and 10 for "appnp". The others ignore it.
    dropout : float, default=None
        Fraction of each layer's inputs that is zeroed in training: 0.5, or 0 for "sgc".
    learning_rate : float, default=None
        Adam's step size: 0.01, or 0.2 for "sgc".
    weight_decay : float, default=None
        L2 penalty on the first layer: 5e-4, or 1e-3 for "chebyshev", 3e-5 for "sgc" and 5e-3 for "appnp".
    max_epochs : int, default=None
        Maximum number of epochs: 200, or 100 for "sgc" and 1,000 for "appnp".
    patience : int, default=None
        Epochs without a lower validation loss before training stops: 10, or 50 for "chebyshev" and 100 for "sgc" and
        "appnp".
    normalize : bool, default=True
        Whether to scale the features: sparse rows to a total of 1, and dense columns to mean 0 and variance 1.
    random_state : int, numpy.random.Generator or None, default=0
        Seed of the initial weights and of dropout.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels.
    transduction_ : ndarray of shape (n_nodes,)
        The label of each node. Given labels are kept.
    label_distributions_ : ndarray of shape (n_nodes, n_classes)
        The distribution of each node over `classes_`.
    graph_ : Graph
        The graph that was trained on.
    network_ : torch.nn.Module
        The trained network.
    loss_curve_ : list of float
        The training loss in each epoch.
    n_iter_ : int
        Number of epochs that were run.

    References
    ----------
    .. [1] T. N. Kipf and M. Welling, "Semi-supervised classification with graph convolutional networks", ICLR, 2017.

    Examples
    --------
    >>> from fiedler.generators import block_model
    >>> graph = block_model([4, 4], 1.0, 0.0)
    >>> X = [[0, 1], [1, 1], [0, 2], [1, 0], [2, 0], [1, 1], [1, 0], [3, 1]]
    >>> GraphConvClassifier().fit(X, {0: "a", 7: "b"}, graph=graph).transduction_.tolist()
    ['a', 'a', 'a', 'a', 'b', 'b', 'b', 'b']
    """

    filter: str = "gcn"
    _: KW_ONLY
    hidden: int | None = None
    hops: int | None = None
    dropout: float | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    max_epochs: int | None = None
    patience: int | None = None
    normalize: bool = True
    random_state: Any = 0

    def fit(self, X: Any, y: Any, *, graph: Any = None, validation: Any = None) -> Self:
        """Train the network and label every node.

        Parameters
        ----------
        X : array-like, sparse matrix or Tensor of shape (n_nodes, n_features), or torch_geometric.data.Data
            The node features. A `Data` holds the graph too.
        y : array-like of shape (n_nodes,) or dict
            The labels, with -1, None or NaN for unlabelled nodes, or a mapping from node names to labels.
        graph : Graph, Tensor of shape (2, n_edges), sparse matrix or array-like, default=None
            The graph. None uses the similarity graph of the rows of X.
        validation : array-like of bool or int, default=None
            A mask or the indices of nodes whose labels are used for early stopping, and not for training.

        Returns
        -------
        GraphConvClassifier
            The fitted estimator.
        """
        hyperparameters = self._get_hyperparameters()
        seed = seed_from(self.random_state)
        X, rows, input_graph = self._validate_inputs(X, graph, reset=True)
        self.classes_, codes = targets.encode_labels(as_array(y), X, rows.shape[0], input_graph)
        targets.require_classes(self.classes_)
        training, held_out = self._split_labels(codes, as_array(validation))
        self._points: GraphInput | None = None
        if input_graph is None:
            self._points = graph_input(self, X, random_state=seed)
            input_graph = self._points.row_graph
        self.graph_ = input_graph
        n_columns = (hyperparameters.hops + 1) * (hyperparameters.hidden + len(self.classes_))
        hint = "Lower hidden, and check that the labels are classes rather than ids."
        require_memory(16 * sum(rows.shape) * n_columns, f"Training for {len(self.classes_):,} classes", hint)

        logging.getLogger(__name__).info("Training on %s labels", f"{len(training.nodes):,}")
        self._scaler = FeatureScaler(rows, normalize=self.normalize)
        x = self._scaler(rows)
        with torch.inference_mode(False), torch.enable_grad():
            self.network_ = Network(self.filter, rows.shape[1], len(self.classes_), hyperparameters, seed)
            self.loss_curve_ = train(self.network_, x, self.graph_, hyperparameters, training, held_out)
        self.n_iter_ = len(self.loss_curve_)
        distributions = self._forward(x, self.graph_)
        distributions[codes >= 0] = encode_one_hot(codes[codes >= 0], len(self.classes_))
        return self._store_results(distributions)

    def predict(self, X: Any, *, graph: Any = None) -> np.ndarray:
        """Predict the most probable class of each node.

        Parameters
        ----------
        X : array-like, sparse matrix or Tensor of shape (n_nodes, n_features), or torch_geometric.data.Data
            The node features. A `Data` holds the graph too.
        graph : Graph, Tensor of shape (2, n_edges), sparse matrix or array-like, default=None
            Any graph whose nodes have the fitted features. It may be None only if `fit` had no graph: each new point
            then takes the mean distribution of its neighbours.

        Returns
        -------
        ndarray of shape (n_nodes,)
            The labels.
        """
        distributions = self._predict_distributions(X, graph)
        return targets.decode_labels(self.classes_, select_classes(distributions))

    def predict_proba(self, X: Any, *, graph: Any = None) -> np.ndarray:
        """Predict the distribution of each node over `classes_`.

        Parameters
        ----------
        X : array-like, sparse matrix or Tensor of shape (n_nodes, n_features), or torch_geometric.data.Data
            The node features. A `Data` holds the graph too.
        graph : Graph, Tensor of shape (2, n_edges), sparse matrix or array-like, default=None
            Any graph whose nodes have the fitted features. It may be None only if `fit` had no graph: each new point
            then takes the mean distribution of its neighbours.

        Returns
        -------
        ndarray of shape (n_nodes, n_classes)
            The probabilities, whose rows sum to 1.
        """
        return fill_empty_rows(self._predict_distributions(X, graph))

    def _predict_distributions(self, X: Any, graph: Any = None) -> np.ndarray:
        check_is_fitted(self, "transduction_")
        X, rows, input_graph = self._validate_inputs(X, graph, reset=False)
        if input_graph is not None:
            return self._forward(self._scaler(rows), input_graph)
        if (points := self._points) is None:
            raise ValueError("This was fitted on a graph, so pass graph= too. The fitted labels are transduction_.")
        return points.shares(self, X) @ (summing(points.nodes) @ self.label_distributions_ / points.counts[:, None])

    def _forward(self, x: Features, graph: Graph) -> np.ndarray:
        with torch.no_grad():
            scores = self.network_(x, graph).double().numpy()
        if not np.isfinite(scores).all():
            raise ValueError("The class scores overflowed. Scale the features down, or lower learning_rate.")
        # A node with no features in its receptive field ties on every class, and stays unlabelled.
        return softmax(scores, axis=1) * (scores != scores[:, :1]).any(axis=1, keepdims=True)

    def _validate_inputs(self, X: Any, graph: Any, *, reset: bool) -> tuple[Any, Any, Graph | None]:
        """Return X with its names, X as a validated array, and the graph."""
        if is_graph(X):
            if getattr(X, "x", None) is None:
                raise TypeError("X must hold the nodes' features. Pass the graph as graph=.")
            X, graph = X.x, X if graph is None else graph
        rows = checked_points(self, X := as_array(X), reset=reset)
        if graph is None:
            return X, rows, None
        graph = undirected_graph(as_graph(graph, rows.shape[0]))
        if (
            hasattr(X, "loc")
            and (index := list(X.index)) != (names := graph.names.tolist())
            and set(index) == set(names)
        ):
            raise ValueError(
                "X's index lists the graph's nodes in another order. Reorder X, and a list of labels, as the graph is: "
                "X.loc[graph.names]. If the index does not name nodes, pass X.to_numpy()."
            )
        return X, rows, graph

    def _split_labels(self, codes: np.ndarray, validation: Any) -> tuple[LabelledNodes, LabelledNodes | None]:
        is_held_out = np.zeros(len(codes), bool)
        if validation is not None:
            selection = np.asarray(validation)
            is_indices = (
                selection.dtype.kind in "iu"
                and selection.ndim == 1
                and ((selection >= 0) & (selection < len(codes))).all()
            )
            # Indices that repeat are most likely a mask of 0 and 1.
            if not (
                len(set(selection)) == len(selection)
                if is_indices
                else selection.dtype == bool and selection.shape == is_held_out.shape
            ):
                raise ValueError(f"validation must be a mask of {len(codes):,} booleans, or distinct node indices.")
            is_held_out[selection] = True
            if not (codes[is_held_out] >= 0).any():
                raise ValueError("No validation node has a label. Give their labels in y: they are not trained on.")
            if len(untrained_classes := np.setdiff1d(codes[codes >= 0], codes[~is_held_out])):
                raise ValueError(
                    f"Every label of class {self.classes_.tolist()[untrained_classes[0]]!r} is held out for validation."
                )
        return LabelledNodes.from_mask(codes, ~is_held_out), None if validation is None else LabelledNodes.from_mask(
            codes, is_held_out
        )

    def _get_hyperparameters(self) -> Hyperparameters:
        check_choice("filter", self.filter, DEFAULT_HYPERPARAMETERS)
        for name in ("hidden", "hops", "max_epochs", "patience"):
            check_count(name, getattr(self, name), None)
        check_positive("learning_rate", self.learning_rate, None)
        check_positive("weight_decay", self.weight_decay, None, 0)
        if self.dropout is not None and not (isinstance(self.dropout, Real) and 0 <= self.dropout < 1):
            raise ValueError(f"dropout must be None, or at least 0 and below 1, not {self.dropout!r}.")
        overrides = {field.name: getattr(self, field.name) for field in fields(Hyperparameters)}
        return replace(
            DEFAULT_HYPERPARAMETERS[self.filter],
            **{name: value for name, value in overrides.items() if value is not None},
        )

    def __sklearn_tags__(self) -> Any:
        """Declare that X may be sparse."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
