"""How the two directions of an undirected edge are counted.

Rows add up in either direction, unless the list is mirrored: every row has a row back, as in a symmetric matrix.
`Backend.assemble` takes the mean of a pair's two directions, so the rows of any other list are first given one
direction.
"""

import numpy as np

_BATCH = 2**15


def is_mirrored(sources: np.ndarray, targets: np.ndarray) -> bool:
    """Whether every edge is listed equally often in both directions."""
    return sources.sum(dtype=np.int64) == targets.sum(dtype=np.int64) and compute_mirror_checksum(sources, targets) == 0


def compute_mirror_checksum(sources: np.ndarray, targets: np.ndarray) -> int:
    """A sum over the edges, modulo 2⁶⁴, in which an edge and its reverse cancel."""
    checksum = 0
    for start in range(0, len(sources), _BATCH):
        first, second = (side[start : start + _BATCH] for side in (sources, targets))
        keys = np.minimum(first, second).astype(np.uint64) << np.uint64(32) | np.maximum(first, second).astype(
            np.uint64
        )
        checksum += int(hash_bits(keys).view(np.int64) @ np.sign(first - second))
    return checksum % 2**64


def hash_bits(bits: np.ndarray) -> np.ndarray:
    """Scramble uint64 values."""
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits
