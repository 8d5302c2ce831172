"""The back-end operations that involve a matrix, and those that turn points into one and rows into labels."""

import logging
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cupy
import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from fiedler.backends.cuda import aggregation, assembly, traversal
from fiedler.backends.cuda.blocks import Blocks
from fiedler.backends.cuda.launch import Array
from fiedler.backends.cuda.matrix import Csr
from fiedler.backends.cuda.memory import explains_full_memory
from fiedler.backends.cuda.search import DeviceSearcher
from fiedler.backends.cuda.store import device_array
from fiedler.backends.factor import Factor
from fiedler.backends.protocol import PerColumn, Searcher, Stencil, Traversal
from fiedler.backends.resident import Resident, ResidentMatrix

# The smoother is two Jacobi steps of these lengths: the inverse roots of the Chebyshev polynomial on [0.4, 2]. That
# polynomial stays inside (-1, 1) on all of (0, 2], which keeps the cycle positive definite.
_STEPS = tuple(1 / (1.2 + sign * 0.8 * 0.5**0.5) for sign in (1, -1))
_SCORES = 2**26  # held at a time by `assign`


@dataclass
class Operator:
    """A stencil's storage. The row scales are part of the weights."""

    weights: Csr
    ground: Array
    _inverses: dict[float, Array] = field(default_factory=dict)

    def inverse_diagonal(self, shift: float) -> Array:
        if shift not in self._inverses:
            self._inverses = {shift: 1 / (self._diagonal + self.ground.dtype.type(shift))}
        return self._inverses[shift]

    @cached_property
    def _diagonal(self) -> Array:
        """A's own, raised where negative weights would otherwise take the spectrum of D⁻¹A above 2."""
        own = self.weights.row_sums() + self.ground
        return cupy.maximum(own, (own + self.weights.with_entries(cupy.abs(self.weights.data)).row_sums()) / 2)


@dataclass
class DeviceGroups:
    """Node i is in group `labels[i]`, of which `on_device` is a copy."""

    labels: np.ndarray
    count: int
    on_device: Array
    _summing: tuple[Array, Csr] | None = None

    def summing(self, shares: Array) -> Csr:
        if self._summing is None or self._summing[0] is not shares:
            self._summing = shares, Csr.summing(self.on_device, self.count, shares)
        return self._summing[1]


@explains_full_memory
class CudaBackend(Blocks):
    """See `Holder` and `Coarsening` for what each operation does."""

    precisions: tuple[type, ...] = (np.float32, np.float64)

    def stencil(
        self, weights: ResidentMatrix, scale: np.ndarray, ground: np.ndarray, mass: np.ndarray, dtype: DTypeLike
    ) -> Stencil:
        csr = weights.storage
        scaled = csr.with_entries((csr.data * device_array(scale)[csr.rows()]).astype(dtype, copy=False))
        storage = Operator(scaled, device_array(ground, dtype))
        return Stencil(storage, device_array(mass, dtype), len(mass), np.dtype(dtype))

    def product(
        self, stencil: Stencil, x: Resident, a: float, b: PerColumn, z: Any = None, c: float = 0.0, *, out: Resident
    ) -> Resident:
        operator = stencil.storage
        operator.weights.product(operator.ground, x.storage, a, b, None if z is None else z.storage, c, out.storage)
        return out

    def factorize(self, weights: ResidentMatrix, scale: np.ndarray, diagonal: np.ndarray) -> Factor:
        """On the host: it is the last level of a hierarchy, a few hundred nodes, or else the last resort."""
        logging.getLogger(__name__).debug("Factorising %s nodes on the CPU", f"{len(scale):,}")
        return Factor(self.host_matrix(weights), scale, diagonal)

    def solve_factored(self, factor: Factor, rhs: Resident, *, out: Resident) -> Resident:
        return self.set_columns(out, factor.solve(self.to_host(rhs)))

    def searcher(self, points: Any, seed: int) -> Searcher:
        return DeviceSearcher(self, points, seed)

    def symmetrize(self, indices: Any, weights: Any, *, mutual: float, union: float) -> ResidentMatrix:
        lists = device_array(indices, np.int32), device_array(weights, np.float64)
        return self.matrix(assembly.symmetrize(*lists, mutual, union))

    def mean_with_transpose(self, weights: ResidentMatrix) -> ResidentMatrix:
        csr = weights.storage
        return self.matrix(assembly.blend(csr.rows(), csr.indices, csr.data / 2, csr.shape[0], 0.0, 1.0))

    def row_sums(self, weights: ResidentMatrix) -> np.ndarray:
        return weights.storage.row_sums().get()

    def traverse(self, weights: ResidentMatrix) -> Traversal:
        return traversal.traverse(weights.storage)

    def median_hops(self, weights: ResidentMatrix, sources: np.ndarray) -> float:
        hops = traversal.hops_from(weights.storage, device_array(sources)).get()
        return float(np.median(np.where(hops < 0, np.inf, hops)))

    def merged(self, weights: ResidentMatrix, labels: np.ndarray, n_groups: int) -> ResidentMatrix:
        return self.matrix(assembly.contract(weights.storage, device_array(labels, np.int32), n_groups))

    def weights_between(
        self, weights: ResidentMatrix, labels: np.ndarray, n_groups: int, factors: np.ndarray | None
    ) -> sp.csr_array:
        csr, groups = weights.storage, device_array(labels, np.int32)
        rows = csr.rows()
        crossing = cupy.flatnonzero(groups[rows] != groups[csr.indices])
        rows, columns, data = rows[crossing], csr.indices[crossing], csr.data[crossing]
        data = data if factors is None else data * device_array(factors)[rows]
        return assembly.added_up(groups[rows], groups[columns], data, (n_groups, n_groups)).get()

    def vote(self, weights: ResidentMatrix, labels: np.ndarray, inertia: np.ndarray) -> np.ndarray:
        csr, own, n = weights.storage, device_array(labels, np.int32), len(labels)
        voters = (csr.rows(), own[csr.indices], csr.data), (cupy.arange(n, dtype=np.int32), own, device_array(inertia))
        rows, choices, shares = map(cupy.concatenate, zip(*voters, strict=True))
        tallies = assembly.added_up(rows, choices, shares, (n, k := int(labels.max()) + 1))
        rows, winners = tallies.rows(), cupy.full(n, k, np.int32)
        cupy.minimum.at(winners, rows, cupy.where(tallies.data == tallies.row_maxima()[rows], tallies.indices, k))
        return winners.get().astype(labels.dtype)

    def restrict_to(self, weights: ResidentMatrix, nodes: np.ndarray) -> ResidentMatrix:
        return self.matrix(assembly.restrict_to(weights.storage, device_array(nodes)))

    def assign(self, points: Any, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = device_array(points, np.float32 if points.dtype == np.float32 else np.float64)
        on_device = device_array(centers, rows.dtype)
        labels, step = cupy.empty(len(rows), np.intp), _SCORES // len(centers) + 1
        for start in range(0, len(rows), step):
            scores = (on_device * on_device).sum(axis=1)[:, None] - 2 * on_device @ rows[start : start + step].T
            labels[start : start + step] = scores.argmin(axis=0)
        offsets = rows - on_device[labels]
        return labels.get(), (offsets * offsets).sum(axis=1, dtype=np.float64).get()

    def group_sums(
        self, points: Any, labels: np.ndarray, n_groups: int, weights: np.ndarray | None = None
    ) -> np.ndarray:
        shares = cupy.ones(len(labels)) if weights is None else device_array(weights, np.float64)
        return (Csr.summing(device_array(labels, np.int32), n_groups, shares) @ device_array(points)).get()

    def aggregate(self, weights: ResidentMatrix) -> DeviceGroups:
        labels, count = aggregation.aggregate(weights.storage)
        return DeviceGroups(labels.get(), count, labels)

    def contract(self, weights: ResidentMatrix, groups: DeviceGroups) -> ResidentMatrix:
        return self.matrix(assembly.contract(weights.storage, groups.on_device, groups.count))

    def relax(self, stencil: Stencil, shift: float, rhs: Resident, guess: Any = None, *, out: Resident) -> Resident:
        """A polynomial in D⁻¹(A + shift), which is its own adjoint. Gauss-Seidel would take one row at a time."""
        operator, (first, second) = stencil.storage, _STEPS
        inverse = operator.inverse_diagonal(shift)

        def step(x: Array, scale: float, length: float, result: Array) -> Array:
            """One Jacobi step from scale × x."""
            terms = (-scale * length, -scale * length * shift, rhs.storage, length)
            return operator.weights.product(operator.ground, x, *terms, result, factors=inverse, keep=scale)

        if guess is None:
            step(rhs.storage * inverse[:, None], first, second, out.storage)
        else:
            step(step(guess.storage, 1.0, first, cupy.empty(rhs.shape, rhs.dtype)), 1.0, second, out.storage)
        return out

    def restrict(
        self,
        stencil: Stencil,
        groups: DeviceGroups,
        shares: Array,
        rhs: Resident,
        x: Resident,
        shift: float,
        *,
        out: Resident,
    ) -> Resident:
        residual = self.product(stencil, x, -1.0, -shift, rhs, 1.0, out=self.empty(*x.shape, x.dtype))
        groups.summing(shares).times(residual.storage, out.storage)
        return out

    def prolong(self, groups: DeviceGroups, coarse: Resident, x: Resident) -> Resident:
        return self.add_columns(1.0, x, 1.0, coarse, out=x, picks=groups.on_device)
