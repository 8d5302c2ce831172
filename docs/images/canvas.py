"""What the scripts that draw the manual's pictures share."""

from pathlib import Path

from matplotlib.figure import Figure

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"


def panels(titles: list[str], in_space: int = 0, width: float = 3) -> tuple[Figure, list]:
    """A row of bare axes, of which the first `in_space` are three-dimensional."""
    figure = Figure(figsize=(width * len(titles), 3), layout="constrained")
    for i, title in enumerate(titles):
        ax = figure.add_subplot(1, len(titles), i + 1, projection="3d" if i < in_space else None)
        ax.set_title(title, size=10)
        ax.set_axis_off()
    return figure, figure.axes


def save(figure: Figure, name: str) -> None:
    figure.savefig(HERE / (name if "." in name else f"{name}.png"), dpi=100)
