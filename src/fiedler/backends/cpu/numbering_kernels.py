"""The kernel that numbers integer names as they first appear."""

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.compile import lean_inline, lean_kernel
from fiedler.backends.cpu.lanes import element, prefetch

_AHEAD = 16


@lean_inline
def _home(name: int, shift: int) -> np.int64:
    return np.int64(np.uint64(name) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(shift)) if shift else np.int64(name)


@lean_kernel
def number_names(names: ndarray, slots: ndarray, shift: int, known: ndarray, count: int, numbers: ndarray) -> int:
    """Write each name's number, add new names to known[:count], and return the new count.

    A slot holds a number plus one, or 0. With `shift` 0 a name is its own slot, and otherwise it is hashed to
    64 - shift bits.
    """
    for i in range(len(names)):
        prefetch(slots, _home(element(names, min(i + 2 * _AHEAD, len(names) - 1)), shift))
        name = element(names, i)
        at = _home(name, shift)
        if shift:
            prefetch(known, element(slots, _home(element(names, min(i + _AHEAD, len(names) - 1)), shift)) - 1)
            while element(slots, at) and element(known, element(slots, at) - 1) != name:
                at = (at + 1) & (len(slots) - 1)
        if not element(slots, at):
            known[count] = name
            count += 1
            slots[at] = count
        numbers[i] = element(slots, at) - 1
    return count
