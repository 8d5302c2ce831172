"""Refuse an allocation that cannot fit, before the system starts to swap or kills the process."""

import proclimits
import psutil


def get_available_memory() -> int:
    """The bytes that this process can still allocate, within the machine's free memory and its own limits."""
    available = [psutil.virtual_memory().available]
    if budget := proclimits.get_memory_budget():  # of a cgroup or a Windows job
        available.append(budget.available)
    if psutil.LINUX:  # where `ulimit -v` and `ulimit -d` apply to all allocations
        process = psutil.Process()
        usage = process.memory_info()
        for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                available.append(limit - used)
    return max(min(available), 0)


def fits_in_memory(n_bytes: float) -> bool:
    """Whether that many bytes can be had now."""
    return n_bytes < 2**26 or n_bytes < 0.9 * get_available_memory()


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise ValueError, naming `what` needs the memory and the `way_out`, unless it fits."""
    if not fits_in_memory(n_bytes):
        free = get_available_memory()
        raise ValueError(f"{what} needs {n_bytes / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. {way_out}")
