"""Each query's lowest scores so far and their row numbers, kept in order by SIMD steps that have no branch.

A heap does less arithmetic, but mispredicts a branch at every level. After editing this file, delete the
`__pycache__` beside it: Numba does not notice.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fiedler.backends.cpu.compile import inline
from fiedler.backends.cpu.lanes import element, intrinsic, lowest_bit

PANEL = 32  # points scored in one step
STEP = 16  # a list's storage is a multiple of this
SPARE = 4  # candidates beyond those wanted, for the ranks that rounding swaps
# Below this share of a query's squared length, scores in float32 cannot rank squared distances.
FLOAT32_RESOLUTION = 3e-5


class Shortlists(NamedTuple):
    """A row for each query, of which the first `size` places count. An empty place scores infinity, for row -1."""

    scores: np.ndarray
    ids: np.ndarray
    size: int

    @classmethod
    def empty(cls, n_queries: int, size: int, dtype: type) -> "Shortlists":
        shape = (n_queries, size + -size % STEP)
        return cls(np.full(shape, np.inf, dtype), np.full(shape, -1, np.int32), size)

    def part(self, start: int, stop: int) -> "Shortlists":
        return Shortlists(self.scores[start:stop], self.ids[start:stop], self.size)

    def best(self) -> np.ndarray:
        return np.ascontiguousarray(self.ids[:, : self.size])


@intrinsic
def insert(_: Any, scores: Any, ids: Any, start: Any, width: Any, score: Any, new_id: Any) -> Any:
    """Put an entry into the list stored from `start`, after its equals. The last of the `width` entries drops out."""
    i32, i64 = ir.IntType(32), ir.IntType(64)
    lanes = ir.VectorType(i32, STEP)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        def spread(value: Any) -> Any:
            vector = builder.insert_element(ir.VectorType(value.type, STEP)(None), value, i32(0))
            return builder.shuffle_vector(vector, vector, lanes(None))

        bases = [context.make_array(kind)(context, builder, args[i]).data for i, kind in enumerate((scores, ids))]
        new = [spread(value) for value in args[4:]]
        carried = [cgutils.alloca_once_value(builder, value) for value in new]
        # If LLVM sees that loads and stores share an address, it emits masked stores, which are slow on AMD with AVX2.
        opaque_zero = builder.lshr(args[3], i64(62))
        with cgutils.for_range_slice(builder, args[2], builder.add(args[2], args[3]), i64(STEP)) as (at, _):
            places = [
                builder.bitcast(builder.gep(base, [at]), value.type.as_pointer())
                for base, value in zip(bases, new, strict=True)
            ]
            old = [builder.load(builder.gep(place, [opaque_zero]), align=4) for place in places]
            moves = builder.fcmp_ordered(">", old[0], new[0])
            for place, entries, value, carry in zip(places, old, new, carried, strict=True):
                # Each lane hands on its own entry if that moves, and otherwise the new one.
                handed = builder.select(moves, entries, value)
                received = builder.shuffle_vector(builder.load(carry), handed, lanes([*range(STEP - 1, 2 * STEP - 1)]))
                builder.store(builder.select(moves, received, entries), place, align=4)
                builder.store(handed, carry)

    return types.void(scores, ids, types.int64, types.int64, scores.dtype, types.int32), emit


@inline
def insert_hits(
    hits: np.ndarray,
    n_hits: int,
    scores: np.ndarray,
    ids: np.ndarray,
    first: int,
    lists: Shortlists,
    queries: np.ndarray,
    limits: np.ndarray,
) -> None:
    """Enter the points of a panel, ids[first:], in the lists of the `queries` that they hit, and lower their `limits`.

    A hit is a place among the `queries` and rows of `scores`, shifted above a bit for each point that beat its limit.
    They are entered in rounds of one point a query: no insertion waits for the last, and few branches are mispredicted.
    """
    (best, best_ids, size), width = lists, lists.scores.shape[1]
    while n_hits:
        n_waiting, n_hits = n_hits, 0
        for h in range(n_waiting):
            hit = element(hits, h)
            place, point = hit >> PANEL, lowest_bit(hit)
            at = element(queries, place) * width
            insert(best, best_ids, at, width, element(scores, place * PANEL + point), element(ids, first + point))
            limits[np.uint64(place)] = element(best, at + size - 1)
            hits[np.uint64(n_hits)] = hit = hit & hit - 1
            n_hits += hit & (1 << PANEL) - 1 != 0
