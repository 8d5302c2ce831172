"""Pack the bounding boxes of components."""

import numpy as np

# A cell is this much wider than the component in it, so that k-means on the embedding keeps components apart.
_MARGIN = 2.0


def compute_cell_centers(sides: np.ndarray, n_dimensions: int) -> np.ndarray:
    """Pack cubes with descending sides in rows that fill a square, and return their centres.

    No two cubes touch, and the first is at the origin.

    Examples
    --------
    >>> compute_cell_centers(np.array([4.0, 2.0]), 1).ravel().tolist()
    [0.0, 6.0]
    """
    cells = _MARGIN * sides
    rights = np.cumsum(cells)
    centers = np.zeros((len(cells), n_dimensions))
    centers[:, 0] = rights - cells / 2
    if n_dimensions > 1:
        width = max(1.2 * np.linalg.norm(cells), rights[:2][-1])
        start = 0
        top = 0.0
        while start < len(cells):
            left = rights[start] - cells[start]
            stop = int(np.searchsorted(rights, left + width, "right"))
            centers[start:stop, 0] -= left
            centers[start:stop, 1] = top - cells[start] / 2
            start, top = stop, top - cells[start]
    return centers - centers[0]
