"""The options that say how points become a graph."""

from dataclasses import dataclass

from fiedler.graph.checks import (
    check_choice,
    check_count,
    check_positive,
)

# The factors of √(W ∘ Wᵀ) and of W + Wᵀ. Where both directions have one weight, -1 and 1 give that weight.
SYMMETRY = {"blend": (1.0, 0.05), "union": (-1.0, 1.0), "mutual": (1.0, 0.0), "mean": (0.0, 0.5)}


@dataclass(frozen=True)
class Recipe:
    """The options of `similarity_graph`, checked, with "auto" resolved."""

    connect: str
    kernel: str
    n_neighbors: int | None
    radius: float | None
    sigma: float | None
    is_connect_automatic: bool

    @classmethod
    def choose(
        cls,
        *,
        connect: str = "auto",
        kernel: str = "auto",
        n_neighbors: int | None = None,
        radius: float | None = None,
        sigma: float | None = None,
    ) -> "Recipe":
        check_choice("connect", connect, ["auto", *SYMMETRY, "radius", "full"])
        check_choice("kernel", kernel, ["auto", "adaptive", "binary", "gaussian", "local"])
        check_count("n_neighbors", n_neighbors, None)
        check_positive("radius", radius, None)
        check_positive("sigma", sigma, None)
        is_connect_automatic = connect == "auto"
        if connect == "auto" and radius is not None:
            connect = "radius"
        if kernel == "auto":
            kernel = "gaussian" if sigma else {"radius": "binary", "full": "local"}.get(connect, "adaptive")
        if connect == "auto":
            connect = "blend" if kernel == "adaptive" else "union"
        if (connect == "radius") != (radius is not None):
            raise ValueError('connect="radius" and a radius go together. Give both or neither.')
        if (kernel == "gaussian") != (sigma is not None):
            raise ValueError('kernel="gaussian" and a sigma go together. Give both, or use kernel="local".')
        if connect not in SYMMETRY and (kernel == "adaptive" or n_neighbors is not None):
            raise ValueError(f'A {connect} graph takes neither n_neighbors nor kernel="adaptive". Leave them out.')
        return cls(connect, kernel, n_neighbors, radius, sigma, is_connect_automatic)

    @property
    def by_neighbors(self) -> bool:
        return self.connect in SYMMETRY
