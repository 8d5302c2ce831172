"""Support vector machines that also learn from labels inferred for the unlabelled points."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from fiedler.backends.memory import require_memory
from fiedler.graph.checks import check_count, check_positive
from fiedler.semi_supervised.base import count_labels, expand_to_rows
from fiedler.semi_supervised.harmonic import DEFAULT_TOL, solve_harmonic
from fiedler.semi_supervised.kernel import KernelClassifier, KernelExpansion, fit_hinge_loss, sample_rows
from fiedler.semi_supervised.poisson import PoissonClassifier

_MAX_SWITCH_ROUNDS = 5


@dataclass(kw_only=True, eq=False, repr=False)
class _MarginClassifier(KernelClassifier):
    C: float = 10.0
    max_samples: int = 3000

    def _check_parameters(self) -> None:
        check_positive("C", self.C)
        check_count("max_samples", self.max_samples)

    def _compute_square_gram(self, points: Any) -> np.ndarray:
        size = points.shape[0]
        require_memory(16 * size**2, f"A kernel on {size:,} points", "Reduce max_samples.")
        logging.getLogger(__name__).info("Fitting a support vector machine on %s points", f"{size:,}")
        return self._compute_gram(points, points)


@dataclass(kw_only=True, eq=False, repr=False)
class MaxMarginGraphCut(_MarginClassifier):
    """An SVM on the points that the regularised harmonic solution labels with confidence.

    Parameters
    ----------
    regularization : float, default=1e-3
        γ in (L_uu + γI) f_u = W_ul y_l.
    epsilon : float, default=1e-6
        The minimum confidence: the best class's f less the second's, which for two classes coded ±1 is |f|.
    C : float, default=10.0
        The cost of the hinge loss.
    max_samples : int, default=3000
        If more points are confident, the SVM is fitted to a random sample of this size.
    kernel : {"rbf", "linear"}, default="rbf"
        "rbf" is exp(-gamma d²).
    gamma : float, default=None
        The coefficient of "rbf". By default 1 / d², for the d below which 5% of the distances lie.
    n_neighbors : int, default=None
        The number of neighbours in the `similarity_graph` of the points.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance in that graph.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, sorted.
    transduction_ : ndarray of shape (n_samples,)
        The predicted label of each fitted point.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The softmax of 2f / m, where m is the fitted points' mean margin of the best class over the average one.
    gamma_ : float
        The kernel coefficient that was used.
    confident_ : ndarray of shape (n_samples,)
        Whether each point is labelled or has a confidence of at least `epsilon`.

    References
    ----------
    .. [1] B. Kveton, M. Valko, A. Rahimi and L. Huang, "Semi-supervised learning with max-margin graph cuts",
       AISTATS, 2010.

    Examples
    --------
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> MaxMarginGraphCut(n_neighbors=2).fit(X, [0, -1, -1, -1, -1, 1]).predict([[4], [8]])
    array([0, 1])
    """

    regularization: float = 1e-3
    epsilon: float = 1e-6

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_positive("regularization", self.regularization, 0)
        check_positive("epsilon", self.epsilon)

    def _fit_expansion(self, points: Any, codes: np.ndarray, rng: np.random.Generator) -> KernelExpansion:
        data = self._build_graph_input(points)
        counts = count_labels(data, codes, len(self.classes_))
        scores = expand_to_rows(data, solve_harmonic(data.graph, counts, self.regularization, DEFAULT_TOL)[0])
        second, best = np.sort(scores, axis=1)[:, -2:].T
        self.confident_ = (best - second >= self.epsilon) | (codes >= 0)
        rows = sample_rows(codes, self.max_samples, rng, np.flatnonzero(self.confident_))
        signs = self._encode_signs(np.where(codes >= 0, codes, scores.argmax(axis=1))[rows])
        return KernelExpansion(
            points[rows], *fit_hinge_loss(self._compute_square_gram(points[rows]), signs, np.full(len(rows), self.C))
        )


class _LocalMinimum(NamedTuple):
    objective: float
    parameters: tuple[np.ndarray, np.ndarray]


@dataclass(kw_only=True, eq=False, repr=False)
class TransductiveSVM(_MarginClassifier):
    """The semi-supervised SVM, which minimises ½‖f‖² + C Σ (1 - y f)₊ over f and the missing labels y.

    The missing labels must match `class_prior`. The problem is not convex, so f and y are optimised alternately from
    two initial labellings, those of the supervised SVM and of `PoissonClassifier`, and the lower objective is kept.

    Parameters
    ----------
    class_prior : dict, default=None
        Each class's fraction of the unlabelled points. By default, its fraction of the labels.
    C : float, default=10.0
        The cost of the hinge loss.
    max_samples : int, default=2000
        If there are more points, the SVM is fitted to a random sample of this size.
    kernel : {"rbf", "linear"}, default="rbf"
        "rbf" is exp(-gamma d²).
    gamma : float, default=None
        The coefficient of "rbf". By default 1 / d², for the d below which 5% of the distances lie.
    n_neighbors : int, default=None
        The number of neighbours in the `similarity_graph` of the points.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance in that graph.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None, default=0
        The seed of all random choices.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, sorted.
    transduction_ : ndarray of shape (n_samples,)
        The predicted label of each fitted point.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The softmax of 2f / m, where m is the fitted points' mean margin of the best class over the average one.
    gamma_ : float
        The kernel coefficient that was used.
    objective_ : float
        The objective at the solution. It is set only if the SVM's sample has unlabelled points.

    References
    ----------
    .. [1] T. Joachims, "Transductive inference for text classification using support vector machines", ICML, 1999.

    Examples
    --------
    >>> X = [[0], [1], [2], [3], [4], [9], [10]]
    >>> TransductiveSVM(class_prior={0: 0.8, 1: 0.2}).fit(X, [0, -1, -1, -1, -1, -1, 1]).transduction_
    array([0, 0, 0, 0, 0, 1, 1])
    """

    class_prior: Mapping[Any, float] | None = None
    max_samples: int = 2000

    def _fit_expansion(self, points: Any, codes: np.ndarray, rng: np.random.Generator) -> KernelExpansion:
        class_fractions = self._get_class_fractions(codes)
        rows = sample_rows(codes, self.max_samples, rng)
        gram = self._compute_square_gram(points[rows])
        known_codes = codes[rows]
        is_unlabelled = known_codes < 0
        supervised, intercepts = fit_hinge_loss(
            gram[~is_unlabelled][:, ~is_unlabelled],
            self._encode_signs(known_codes[~is_unlabelled]),
            np.full((~is_unlabelled).sum(), self.C),
        )
        if not is_unlabelled.any():
            return KernelExpansion(points[rows], supervised, intercepts)
        class_sizes = np.diff(np.rint(np.cumsum(class_fractions) * is_unlabelled.sum()), prepend=0).astype(int)
        poisson = PoissonClassifier(n_neighbors=self.n_neighbors, metric=self.metric, random_state=self.random_state)
        probabilities = poisson.fit(points, codes).label_distributions_[rows[is_unlabelled]]
        minima = (
            # The pseudo-labels gain weight slowly, so that early errors can still be corrected.
            self._alternate(
                gram,
                known_codes,
                gram[is_unlabelled][:, ~is_unlabelled] @ supervised + intercepts,
                class_sizes,
                (1e-4, 1e-3, 0.01, 0.1, 1),
            ),
            self._alternate(gram, known_codes, probabilities, class_sizes, (0.1, 1)),
        )
        best = min(minima, key=lambda minimum: minimum.objective)
        self.objective_ = best.objective
        return KernelExpansion(points[rows], *best.parameters)

    def _get_class_fractions(self, codes: np.ndarray) -> np.ndarray:
        classes = self.classes_.tolist()
        prior = self.class_prior
        if prior is None:
            return np.bincount(codes[codes >= 0]) / (codes >= 0).sum()
        if not isinstance(prior, Mapping) or set(prior) != set(classes):
            raise ValueError(
                f"class_prior must be a dict with a fraction for each of the classes {classes}, not {prior!r}."
            )
        for label in classes:
            check_positive(f"class_prior[{label!r}]", prior[label])
        return np.array([prior[label] for label in classes]) / sum(prior.values())

    def _alternate(
        self,
        gram: np.ndarray,
        known_codes: np.ndarray,
        scores: np.ndarray,
        class_sizes: np.ndarray,
        weights: tuple[float, ...],
    ) -> _LocalMinimum:
        """Alternate label switching and refitting from the unlabelled points' `scores`, at each of the `weights`."""
        is_unlabelled = known_codes < 0
        codes = known_codes.copy()
        pseudo_labels = _switch_labels(np.repeat(np.arange(len(class_sizes)), class_sizes), scores)
        for weight in weights:
            costs = self.C * np.where(is_unlabelled, weight, 1.0)
            for _ in range(_MAX_SWITCH_ROUNDS):
                codes[is_unlabelled] = pseudo_labels
                signs = self._encode_signs(codes)
                coefficients, intercepts = fit_hinge_loss(gram, signs, costs)
                scores = gram @ coefficients + intercepts
                # The gain is a point's hinge loss as a negative less its loss as a positive.
                pseudo_labels = _switch_labels(
                    pseudo_labels, np.maximum(1 + scores[is_unlabelled], 0) - np.maximum(1 - scores[is_unlabelled], 0)
                )
                if np.array_equal(pseudo_labels, codes[is_unlabelled]):
                    break
        objective = np.sum(coefficients * (scores - intercepts)) / 2 + np.sum(costs @ np.maximum(1 - signs * scores, 0))
        return _LocalMinimum(float(objective), (coefficients, intercepts))


def _switch_labels(codes: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Swap the classes of two points while that raises the total gain. A single column is the second class's."""
    codes = codes.copy()
    gains = np.hstack([-gains, gains]) if gains.shape[1] == 1 else gains
    changed = set(range(gains.shape[1]))
    while changed:
        recent = changed
        changed = set()
        for a, b in filter(recent.intersection, combinations(range(gains.shape[1]), 2)):
            # The sort is stable, so ties stay as they are.
            points = np.append(np.flatnonzero(codes == a), np.flatnonzero(codes == b))
            ranked = points[np.argsort(gains[points, b] - gains[points, a], kind="stable")]
            if (codes[ranked] != codes[points]).any():
                codes[ranked] = codes[points]
                changed |= {a, b}
    return codes
