"""The error that a solver raises in place of an inaccurate result."""


class ConvergenceError(RuntimeError):
    """Raised when no solver reaches the requested tolerance.

    Every fallback method has been tried by then. The message names the tolerance or the cause.

    Examples
    --------
    >>> issubclass(ConvergenceError, RuntimeError)
    True
    """
