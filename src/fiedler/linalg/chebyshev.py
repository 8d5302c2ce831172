"""The Chebyshev recurrence, shared by the eigensolver and the signal filters."""

from collections.abc import Iterator

from fiedler.backends.protocol import Backend, Block, Stencil
from fiedler.linalg.operator import Pencil


def iterate_chebyshev(
    owner: Backend | Pencil, operator: Stencil, interval: tuple[float, float], previous: Block, current: Block
) -> Iterator[tuple[Block, Block]]:
    """Advance pⱼ₊₁ = 2 t(A) pⱼ - pⱼ₋₁ indefinitely, where t maps `interval` onto [-1, 1], yielding (pⱼ, pⱼ₊₁).

    The two blocks are overwritten in turn. Starting from x and t(A) x gives Tⱼ(t(A)) x, of the first kind.
    """
    center = (interval[1] + interval[0]) / 2
    radius = (interval[1] - interval[0]) / 2
    while True:
        owner.product(operator, current, 2 / radius, -2 * center / radius, previous, -1.0, out=previous)
        previous, current = current, previous
        yield previous, current
