"""The initial block of the iterative eigensolvers."""

import numpy as np

from fiedler.backends.protocol import Block
from fiedler.linalg.operator import Pencil


def create_initial_block(pencil: Pencil, width: int, dtype: type, start: Block | None, seed: int) -> Block:
    """Create an n x `width` block: the columns of `start`, then noise that favours no eigenvector."""
    backend = pencil.backend
    backend.require_memory(
        7 * pencil.n * width * 8, f"A block of {width:,} eigenvectors", "Reduce the number of eigenpairs."
    )
    x = backend.random(pencil.n, width, dtype, seed)
    backend.scale_rows(np.sqrt(pencil.total_mass / pencil.n) / np.sqrt(pencil.mass), x)
    if start is not None:
        norms = np.sqrt(pencil.mass @ start**2 / pencil.total_mass)
        # A little noise remains, so that zero or repeated columns keep the block at full rank.
        noise = x[:, : start.shape[1]]
        backend.set_columns(x, start / np.where(norms > 0, norms, 1) + 1e-7 * noise)
    return backend.set_columns(x, np.ones((1, pencil.n_pinned)))
