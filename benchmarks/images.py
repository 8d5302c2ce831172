"""Segment the photographs in DATA/images, and compare with what people drew and with scikit-image."""

import io

import numpy as np

from benchmarks.harness import race, ratio, row, start_table

LARGE = (4000, 3000)


def ours(images, counts, method="contours"):
    import fiedler

    return [fiedler.segment(image, k, method=method) for image, k in zip(images, counts, strict=True)]


def slic_and_cut(images, _counts):
    """As in scikit-image's gallery. The number of segments cannot be set."""
    from skimage import graph, segmentation

    results = []
    for image in images:
        patches = segmentation.slic(image, compactness=30, n_segments=400)
        results.append(graph.cut_normalized(patches, graph.rag_mean_color(image, patches, mode="similarity"), rng=0))
    return results


def felzenszwalb(images, _counts):
    from skimage import segmentation

    return [segmentation.felzenszwalb(image, scale=500, sigma=0.8, min_size=200) for image in images]


def ours_from_jpeg(content):
    from PIL import Image

    import fiedler

    image = Image.open(io.BytesIO(content))
    return fiedler.plot.overlay(image, fiedler.segment(image, 10)).shape


def plain_by_scikit_learn(images, counts):
    """The same graph, with shift-invert, which suits a grid, and the fastest rounding."""
    from sklearn.cluster import spectral_clustering

    from fiedler.cluster.images.plain import pixel_graph

    results = []
    for image, k in zip(images, counts, strict=True):
        graph = pixel_graph(image / np.float32(255), np.ones(image.shape[:2], bool), sigma=None, radius=2)
        labels = spectral_clustering(graph.adjacency.copy(), n_clusters=k, assign_labels="cluster_qr", random_state=0)
        results.append(labels.reshape(image.shape[:2]))
    return results


def agreement(labels, drawn):
    """The Rand index, the variation of information in bits, and the area-weighted best overlap of the drawn regions."""
    from sklearn.metrics.cluster import contingency_matrix

    joint = contingency_matrix(labels.ravel(), drawn.ravel()) / labels.size
    found, wanted = joint.sum(axis=1), joint.sum(axis=0)
    both, first, second = (-(p[p > 0] * np.log2(p[p > 0])).sum() for p in (joint, found, wanted))
    rand = 1 - found @ found - wanted @ wanted + 2 * (joint**2).sum()
    return rand, 2 * both - first - second, wanted @ (joint / (found[:, None] + wanted - joint)).max(axis=0)


def compare(title, contenders, images, drawings):
    start_table(title, "Method", "Rand index", "Variation of information", "Covering", "Segments", "Seconds", "Ratio")
    first = None
    for name, contender, counts, *options in contenders:
        warm_up = (images[:1], counts[:1], *options)
        result = race(name, contender, images, counts, *options, limit=120, warm_up=warm_up)
        first, cells = first or result, ["-"] * 4
        if result.value:
            pairs = zip(result.value, drawings, strict=True)
            scores = [np.mean([agreement(labels, drawn) for drawn in people], axis=0) for labels, people in pairs]
            found = np.mean([len(np.unique(labels)) for labels in result.value])
            cells = [*(f"{score:.3f}" for score in np.mean(scores, axis=0)), f"{found:.0f}"]
        row(name, *cells, result.time, ratio(result, first))


def run(data):
    from PIL import Image

    files = [np.load(path) for path in sorted((data / "images").glob("*.npz"))]
    images, drawings = ([file[name] for file in files] for name in ("image", "segmentations"))
    counts = [int(np.median([len(np.unique(drawn)) for drawn in people])) for people in drawings]
    contenders = [
        ("fiedler, people's median k", ours, counts),
        ("fiedler, automatic k", ours, ["auto"] * len(images)),
        ("slic + cut_normalized", slic_and_cut, counts),
        ("felzenszwalb", felzenszwalb, counts),
    ]
    compare(f"{len(images)} photographs", contenders, images, drawings)

    contenders = [("fiedler", ours, counts[:4], "plain"), ("scikit-learn", plain_by_scikit_learn, counts[:4])]
    halved = [np.asarray(Image.fromarray(image).reduce(2)) for image in images[:4]]
    compare("The plain method, on 4 at half size", contenders, halved, [each[:, ::2, ::2] for each in drawings[:4]])

    start_table("12 megapixels, from JPEG to overlay", "Method", "Seconds", "Peak MB")
    Image.fromarray(images[0]).resize(LARGE).save(content := io.BytesIO(), "JPEG")
    result = race("fiedler", ours_from_jpeg, content.getvalue())
    row(result.name, result.time, f"{result.peak_mb:.0f}")
