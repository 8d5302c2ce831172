"""Map the groups of US counties between which people move mostly one way.

python examples/migration_map.py us_migration.npz map.png

The file holds `edges` (m x 2: from, to), `weights` (migrants) and `coords` (each county's longitude and latitude).
"""

import argparse

import numpy as np
from matplotlib.figure import Figure

import fiedler


def main(path: str, picture: str, k: int) -> None:
    file = np.load(path)
    places = file["coords"]
    counts = fiedler.Graph.from_indices(*file["edges"].T, file["weights"], n_nodes=len(places), directed=True).adjacency
    # As a share of the moves between two counties, so that the great cities do not decide everything.
    shares = counts.multiply((counts + counts.T).power(-1))
    model = fiedler.DirectedClustering(k).fit(shares)
    for pair in model.pairs_[:3]:
        print(f"{pair.source} -> {pair.target}: imbalance {pair.imbalance:.3f}, score {pair.score:,.0f}")

    figure = Figure((12, 4.6), layout="constrained")
    counties, flows = figure.subplots(1, 2, width_ratios=[2, 1])
    fiedler.plot.clusters(places * [np.cos(np.radians(places[:, 1].mean())), 1], model, ax=counties).set_axis_off()
    counties.collections[0].set_sizes([14])
    counties.set_title("Counties, by cluster")
    fiedler.plot.flow(model, ax=flows).set_title("Net migration")
    figure.savefig(picture, dpi=130)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path")
    parser.add_argument("picture")
    parser.add_argument("-k", type=int, default=10, help="the number of clusters")
    main(**vars(parser.parse_args()))
