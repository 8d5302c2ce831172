"""Kernels that read the cells of a table, where cell i is text[starts[i] : stops[i]]."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy import ndarray

from fiedler.backends.cpu.compile import lean_inline, lean_kernel
from fiedler.backends.cpu.lanes import element

_ZERO, _PLUS, _MINUS, _SPACE, _TAB, _E = b"0+- \te"
_FURTHEST = 100
# Each power of ten from -_FURTHEST up, as the sum of two floats.
_POWERS = np.array(
    [(float(x), float(x - Fraction(float(x)))) for x in (Fraction(10) ** e for e in range(-_FURTHEST, _FURTHEST + 1))]
)


@lean_kernel
def whole_numbers(text: ndarray, starts: ndarray, stops: ndarray, out: ndarray) -> bool:
    """False unless every cell is up to 18 digits with no leading zero, which loses nothing as an integer."""
    bad: Any = False
    for i in range(len(starts)):
        start, stop = _trimmed(text, starts[i], stops[i])
        value = np.int64(0)
        for at in range(start, stop):
            digit = np.int64(element(text, at)) - _ZERO
            bad |= np.uint64(digit) > 9
            value = 10 * value + digit
        bad |= (np.uint64(stop - start - 1) > 17) | ((stop - start > 1) & (element(text, start) == _ZERO))
        out[i] = value
    return not bad


@lean_kernel
def decimals(text: ndarray, starts: ndarray, stops: ndarray, mark: int, out: ndarray) -> None:
    """The nearest float; NaN where a cell is no plain number, and infinity where it takes more digits to tell."""
    for i in range(len(starts)):
        start, stop = _trimmed(text, starts[i], stops[i])
        sign, start = _signed(text, start)
        at, digits, size = _digits(text, start, stop, np.uint64(0), 0)
        exponent, n_written = 0, at - start
        if at < stop and element(text, at) == mark:
            start = at + 1
            at, digits, size = _digits(text, start, stop, digits, size)
            exponent, n_written = start - at, n_written + at - start
        if at < stop and element(text, at) | 32 == _E:
            direction, start = _signed(text, at + 1)
            at, power, length = _digits(text, start, stop, np.uint64(0), 0)
            exponent, n_written = exponent + direction * np.int64(power), n_written * (at > start)
            size += 20 * (length > 4)
        if at != stop or n_written == 0:
            out[i] = np.nan
        else:
            out[i] = np.inf if size > 19 or abs(exponent) > _FURTHEST else sign * _scaled(digits, exponent)


@lean_kernel
def fingerprints(text: ndarray, starts: ndarray, stops: ndarray, out: ndarray) -> None:
    """Two unrelated 64-bit hashes of each cell, in the two rows of `out`."""
    for i in range(len(starts)):
        first, second = np.uint64(0xCBF29CE484222325), np.uint64(stops[i] - starts[i])
        for at in range(starts[i], stops[i]):
            byte = np.uint64(element(text, at))
            first = (first ^ first >> np.uint64(32) ^ byte) * np.uint64(0xD6E8FEB86659FD93)
            second = ((second ^ second >> np.uint64(29)) + byte) * np.uint64(0xBF58476D1CE4E5B9)
        out[0, i], out[1, i] = first, second


@lean_inline
def _trimmed(text: ndarray, start: int, stop: int) -> tuple[int, int]:
    while start < stop and (element(text, start) == _SPACE or element(text, start) == _TAB):
        start += 1
    while start < stop and (element(text, stop - 1) == _SPACE or element(text, stop - 1) == _TAB):
        stop -= 1
    return start, stop


@lean_inline
def _signed(text: ndarray, at: int) -> tuple[int, int]:
    first = element(text, at)
    return 1 - 2 * (first == _MINUS), at + ((first == _MINUS) | (first == _PLUS))


@lean_inline
def _digits(text: ndarray, at: int, stop: int, value: np.uint64, size: int) -> tuple[int, np.uint64, int]:
    """Append a run of digits to `value`. `size` counts them from the first that is not 0."""
    while at < stop:
        digit = np.uint64(np.int64(element(text, at)) - _ZERO)
        if digit > 9:
            break
        value = np.uint64(10) * value + digit
        size += (size > 0) | (digit > 0)  # type: ignore[assignment]
        at += 1
    return at, value, size


@lean_inline
def _scaled(digits: np.uint64, exponent: int) -> float:
    """digits x 10^exponent, worked out to 100 bits. Infinity if that is too near the middle between two floats."""
    high = float(digits)
    if high < 2.0**53 and -22 <= exponent <= 0:  # two exact floats
        return high / _POWERS[_FURTHEST - exponent, 0]
    power, rest = _POWERS[_FURTHEST + exponent, 0], _POWERS[_FURTHEST + exponent, 1]
    low, product = float(np.int64(digits - np.uint64(high))), high * power
    (a, b), (c, d) = _halves(high), _halves(power)
    error = (a * c - product + a * d + b * c + b * d) + (high * rest + low * power)
    doubt = product * 2.0**-100
    return product + error if product + (error - doubt) == product + (error + doubt) else np.inf


@lean_inline
def _halves(value: float) -> tuple[float, float]:
    """Two parts of 26 bits, whose products are exact."""
    stretched = value * (2.0**27 + 1)
    high = stretched - (stretched - value)
    return high, value - high
