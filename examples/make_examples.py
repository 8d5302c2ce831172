"""Write the example tables. They are generated, and under the project's licence.

coffee.jpg is a photograph by Rachel Michetti (CC0), as it comes with scikit-image.
"""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from fiedler.generators import block_model, directed_block_model
from fiedler.io.write import write_table

FOLDER = Path(__file__).parent


def spirals(per_arm: int = 300) -> None:
    """Three interleaved arms, which no straight line separates."""
    rng = np.random.default_rng(0)
    along = np.tile(np.sqrt(np.linspace(0.04, 1, per_arm)), 3)
    angle = 5.5 * along + np.repeat(np.arange(3), per_arm) * 2 * np.pi / 3
    points = along[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.03, (3 * per_arm, 2))
    x, y = rng.permutation(points).round(3).T
    write_table(FOLDER / "spirals.csv", {"id": [f"p{i:03}" for i in range(len(x))], "x": x, "y": y})


def network(sizes: tuple[int, ...] = (40, 32, 26, 22)) -> None:
    """Four groups, linked densely inside and thinly between. A name's letter is its group."""
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(len(sizes)), sizes)
    names = np.array([f"{'abcd'[g]}{i:02}" for g, size in enumerate(sizes) for i in range(size)])
    chance = np.where(group[:, None] == group, 8 / np.take(sizes, group), 0.012)
    sources, targets = rng.permutation(np.argwhere(np.triu(rng.random(chance.shape) < chance, 1))).T
    weights = rng.integers(1, 4, len(sources))
    write_table(FOLDER / "network.csv", {"source": names[sources], "target": names[targets], "weight": weights})
    known = names[np.cumsum(sizes) - 1]
    write_table(FOLDER / "known.csv", {"id": known, "label": ["amber", "blue", "cyan", "dun"]})


def payments(sizes: tuple[int, ...] = (36, 28, 20)) -> None:
    """Homes pay shops, shops pay firms, and firms pay homes. Links are equally dense everywhere."""
    kinds = zip(("home", "shop", "firm"), sizes, strict=True)
    names = np.array([f"{kind}{i:02}" for kind, size in kinds for i in range(size)])
    arcs = directed_block_model(sizes, 0.2, 0.2, flip=0.03).adjacency.tocoo()
    write_table(FOLDER / "payments.csv", {"from": names[arcs.row], "to": names[arcs.col]})


def contacts(n_days: int = 12) -> None:
    """Who met whom each day, in two teams. From the seventh day on, the first is two."""
    days = [block_model([24, 16] if day < 6 else [12, 12, 16], 0.4, 0.01, random_state=day) for day in range(n_days)]
    met = [sp.triu(day.adjacency) for day in days]
    sources, targets = np.char.mod("p%02d", np.hstack([pairs.coords for pairs in met]))
    dates = np.repeat([f"2025-03-{day + 1:02}" for day in range(n_days)], [pairs.nnz for pairs in met])
    write_table(FOLDER / "contacts.csv", {"source": sources, "target": targets, "date": dates})


if __name__ == "__main__":
    spirals()
    network()
    payments()
    contacts()
