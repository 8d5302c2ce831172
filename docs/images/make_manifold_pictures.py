"""Draw the pictures of spectra, embeddings, meshes and signals."""

import networkx as nx
import numpy as np
from canvas import panels, save
from scipy.spatial import Delaunay
from sklearn.datasets import make_swiss_roll
from sklearn.decomposition import PCA
from trimesh.creation import torus

import fiedler
from fiedler import signal
from fiedler.generators import block_model, cycle, grid


def eigenvectors() -> None:
    shape = (36, 50)
    found = fiedler.spectrum(grid(*shape), 5, laplacian="combinatorial")
    figure, axes = panels([f"λ = {value:.4f}" for value in found.values[1:]])
    for ax, vector in zip(axes, found.vectors.T[1:], strict=True):
        ax.imshow(vector.reshape(shape), cmap="coolwarm")
    figure.set_figheight(2.4)
    save(figure, "eigenvectors")


def swiss_roll() -> None:
    X, along = make_swiss_roll(4000, random_state=0)
    figure, axes = panels(["Swiss roll", "PCA", "SpectralEmbedding", "skip_harmonics=True"], 1)
    models = [PCA(2), fiedler.SpectralEmbedding(), fiedler.SpectralEmbedding(skip_harmonics=True)]
    for ax, points in zip(axes, [X, *(model.fit_transform(X) for model in models)], strict=True):
        ax.scatter(*points.T, c=along, s=3, cmap="viridis")
    axes[0].view_init(12, -72)
    axes[0].set_box_aspect(None, zoom=1.3)
    save(figure, "swiss_roll")


def uneven_loop() -> None:
    angles = np.random.default_rng(0).vonmises(0, 0.8, 2500)
    X = np.column_stack([np.sin(angles) + 2 * np.sin(2 * angles), np.cos(angles) - 2 * np.cos(2 * angles)])
    X = np.column_stack([X, np.sin(3 * angles)])
    figure, axes = panels(["An unevenly sampled knot", "PCA", "DiffusionMap(alpha=0)", "DiffusionMap(alpha=1)"], 1)
    models = [PCA(2), fiedler.DiffusionMap(alpha=0), fiedler.DiffusionMap(alpha=1)]
    for ax, points in zip(axes, [X, *(model.fit_transform(X) for model in models)], strict=True):
        ax.scatter(*points.T, c=angles, s=3, cmap="hsv")
        ax.set_aspect("equal", adjustable="datalim")
    axes[0].set_box_aspect(None, zoom=1.3)
    save(figure, "uneven_loop")


def drawings() -> None:
    parts = [grid(9, 12), cycle(30), grid(4, 5), cycle(8), cycle(5)]
    pieces = nx.disjoint_union_all(nx.from_scipy_sparse_array(part.adjacency) for part in parts)
    figure, axes = panels(["Three communities", "Five components", "A lattice in three dimensions"])
    fiedler.plot.graph(block_model([50, 50, 50], 0.2, 0.02), ax=axes[0])
    fiedler.plot.graph(pieces, ax=axes[1])
    fiedler.plot.graph(grid(7, 6, 5), positions=fiedler.layout(grid(7, 6, 5), 3), ax=axes[2])
    save(figure, "layouts")


def mesh_modes() -> None:
    ring = torus(1.0, 0.4, major_sections=72, minor_sections=28)
    mesh, shown = fiedler.Mesh(ring.vertices, ring.faces), [1, 3, 7, 19]
    found = fiedler.spectrum(mesh, 20)
    figure, axes = panels([f"λ = {found.values[j]:.2f}" for j in shown], len(shown))
    for ax, j in zip(axes, shown, strict=True):
        surface = ax.plot_trisurf(*mesh.vertices.T, triangles=mesh.faces, cmap="coolwarm", antialiased=False)
        surface.set_array(found.vectors[mesh.faces, j].mean(axis=1))
        surface.autoscale()
        ax.set_box_aspect((1, 1, 0.3), zoom=1.3)
        ax.view_init(45)
    save(figure, "mesh_modes")


def filters() -> None:
    rng = np.random.default_rng(0)
    points = rng.random((5000, 2))
    graph = fiedler.similarity_graph(points, kernel="binary", n_neighbors=8)
    noisy = np.sign(np.sin(6 * points[:, 0]) * np.sin(6 * points[:, 1])) + rng.normal(size=len(points))
    results = {
        "A noisy signal": noisy,
        "smooth(strength=2)": signal.smooth(graph, noisy, 2),
        "low_pass(0.1)": signal.low_pass(graph, noisy, 0.1),
        "band_pass(0.5, 1)": signal.band_pass(graph, noisy, 0.5, 1),
    }
    figure, axes = panels(list(results))
    for ax, values in zip(axes, results.values(), strict=True):
        ax.tripcolor(*points.T, Delaunay(points).simplices, values, cmap="coolwarm", shading="gouraud")
    save(figure, "filters")


if __name__ == "__main__":
    for draw in (eigenvectors, swiss_roll, uneven_loop, drawings, mesh_modes, filters):
        draw()
