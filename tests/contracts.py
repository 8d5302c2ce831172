"""Checks that the tests of several back ends share."""

import numpy as np
import scipy.sparse as sp

from fiedler.linalg.multigrid import MultigridCycle, coarsen


def check_cycle(pencil):
    """The multilevel cycle is a good symmetric preconditioner."""
    backend, levels, shift, n = pencil.backend, coarsen(pencil), 1e-8, pencil.n
    identity = backend.set_columns(backend.zeros(n, n), np.eye(n))
    inverse = np.asarray(MultigridCycle(levels, np.float64, shift)(identity, out=backend.zeros(n, n)))
    root = np.sqrt(pencil.mass)
    inverse = root[:, None] * inverse / root
    np.testing.assert_allclose(inverse, inverse.T, atol=1e-9 * np.abs(inverse).max())
    factor = np.linalg.cholesky(pencil.symmetric_form(shift).toarray())
    lowest, *_, highest = np.linalg.eigvalsh(factor.T @ inverse @ factor)
    assert len(levels) > 1
    assert 0.15 < lowest < highest < 2


def check_faults_are_spotted(backend, clean):
    """`clean_copy` refuses each way of spoiling a clean matrix."""
    for value in (np.nextafter(clean.data[7], 2), 0, -1, np.nan, np.inf):
        changed = clean.copy()
        changed.data[7] = value
        assert backend.clean_copy(changed) is None
    assert backend.clean_copy(sp.csr_array(clean + sp.eye_array(clean.shape[0]))) is None
    assert backend.clean_copy(sp.csr_array(np.roll(np.eye(5), 1, axis=0))) is None
