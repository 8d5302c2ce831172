"""Clustering by direction, over time, with overlap, around a seed, and with edges hidden."""

import copy
import itertools
import time
import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

import fiedler
from benchmarks.harness import race, ratio, row, start_table
from fiedler.cluster.flows import flow_between, imbalanced_pairs
from fiedler.generators import block_model, directed_block_model, overlapping_block_model

SEEDS = range(3)


def load(data, name, **options):
    file = np.load(data / f"{name}.npz")
    return fiedler.Graph.from_indices(*file["edges"].T, file.get("weights"), n_nodes=int(file["n"]), **options), file


def our_eigenvalues(arcs, k):
    return fiedler.hermitian_spectrum(arcs, k).values


def complex_lanczos(arcs, k):
    from scipy.sparse.linalg import eigsh

    net = arcs - arcs.T.tocsr()
    scale = abs(net).sum(axis=1) ** -0.5
    entries = 1j * (net.data * scale[net.indices] * np.repeat(scale, np.diff(net.indptr)))
    start = np.random.default_rng(0).uniform(-1, 1, len(scale)).astype(complex)
    # The error of a value is about the square of its residual, so this tolerance matches ours of 1e-4.
    return eigsh(sp.csr_array((entries, net.indices, net.indptr), net.shape), k, which="LA", tol=1e-3, v0=start)


def peer_eigenvalues(arcs, k):
    return np.sort(complex_lanczos(arcs, k)[0])[::-1]


def our_labels(arcs, k):
    return fiedler.DirectedClustering(k).fit(arcs).labels_


def peer_labels(arcs, k):
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    vectors = complex_lanczos(arcs, k // 2)[1]
    return KMeans(k, n_init=4, random_state=0).fit_predict(normalize(np.hstack([vectors.real, vectors.imag])))


def direction(data):
    start_table("Direction: quality", "Input", "Score", "fiedler", "eigsh + k-means")
    truth = np.repeat(range(5), 1000)
    for flip in (0, 0.1, 0.2):
        graphs = [directed_block_model([1000] * 5, 0.01, 0.01, flip=flip, random_state=seed) for seed in SEEDS]
        scores = [[adjusted_rand_score(truth, f(g.adjacency, 5)) for g in graphs] for f in (our_labels, peer_labels)]
        row(f"cycle of 5 blocks, flip rate {flip}", "ARI", *(f"{np.mean(each):.3f}" for each in scores))
    counts = load(data, "directed/us_migration", directed=True)[0].adjacency
    shares = sp.csr_array(counts.multiply((counts + counts.T).power(-1)))
    tops = (imbalanced_pairs(flow_between(shares, f(shares, 10), 10))[:3] for f in (our_labels, peer_labels))
    row("us_migration", "top 3 pairs", *(f"{sum(pair.score for pair in top):,.0f}" for top in tops))

    start_table("Direction: a million arcs", "Task", "fiedler, s", "eigsh, s", "Ratio", "Check")
    small = directed_block_model([1000] * 5, 0.01, 0.01).adjacency.copy()
    for n, k in ((40_000, 5), (100_000, 3)):
        graph = directed_block_model([n // k] * k, 2e6 / n**2, 2e6 / n**2, flip=0.1)
        order = np.random.default_rng(0).permutation(graph.n_nodes)
        arcs, truth = graph.subgraph(order).adjacency.copy(), order // (n // k)
        for count in (k // 2, 5):
            mine, peer = (race("", f, arcs, count, warm_up=(small, count)) for f in (our_eigenvalues, peer_eigenvalues))
            check = f"agree to {np.abs(mine.value / peer.value - 1).max():.0e}"
            row(f"{count} eigenpairs, {n:,} nodes", mine.time, peer.time, ratio(peer, mine), check)
        mine, peer = (race("", f, arcs, k, warm_up=(small, k)) for f in (our_labels, peer_labels))
        check = "ARI " + " / ".join(f"{adjusted_rand_score(truth, result.value):.3f}" for result in (mine, peer))
        row(f"{k} clusters, {n:,} nodes", mine.time, peer.time, ratio(peer, mine), check)


def school(data, model):
    """Mean ARI of the pupils present, and the mean share of them whose id differs from the window before."""
    file = np.load(data / "temporal" / "primary_school.npz")
    classes, teachers = file["y"], list(file["class_names"]).index("Teachers")
    windows, scores, changes, before = (file["times"] - file["times"].min()) // 1200, [], [], {}
    for window in np.unique(windows):
        model.partial_fit(fiedler.Graph.from_edges(np.sort(file["edges"][windows == window])))
        now = {
            name: label for name, label in zip(model.names_, model.labels_, strict=True) if classes[name] != teachers
        }
        scores.append(adjusted_rand_score(classes[list(now)], list(now.values())))
        changes += [np.mean([now[name] != before[name] for name in now.keys() & before.keys()])] if before else []
        before = now
    return np.mean(scores), np.mean(changes)


def drawn(blocks, degree, seed):
    """A block model with a fifth of its edges at random, whose node i is in `blocks[i]`."""
    sizes, n = np.bincount(blocks), len(blocks)
    graph = block_model(sizes, 0.8 * degree * n / (sizes @ sizes), 0.2 * degree / n, random_state=seed)
    return fiedler.Graph(graph.subgraph(np.argsort(np.argsort(blocks, kind="stable"))).adjacency)


def windows_to_notice(before, after, decay):
    model = fiedler.TemporalClustering(decay=decay).fit(drawn(before, 8, seed) for seed in range(20))
    for count in range(1, 31):
        if adjusted_rand_score(after, model.partial_fit(drawn(after, 8, 100 + count)).labels_) > 0.98:
            return count
    return ">30"


def rewired(graph, share, seed):
    """With a share of its edges moved, each by one end to a node two steps away."""
    rng, weights = np.random.default_rng(seed), graph.adjacency
    edges = sp.triu(weights, format="coo")
    moved, targets = rng.random(edges.nnz) < share, edges.col.copy()
    via = targets[moved]
    targets[moved] = weights.indices[weights.indptr[via] + rng.integers(np.diff(weights.indptr)[via])]
    return fiedler.Graph.from_indices(edges.row, targets, n_nodes=graph.n_nodes)


def best_time(model, graph):
    times = []
    for _ in range(3):
        fresh, unseen = copy.deepcopy(model), fiedler.Graph.trusted(graph.adjacency)
        start = time.perf_counter()
        getattr(fresh, "partial_fit", fresh.fit)(unseen)
        times.append(time.perf_counter() - start)
    return min(times), fresh.labels_


def over_time(data):
    start_table("Time: quality", "Decay", "School: ARI", "Changing", "Windows to see a split", "A migration")
    before, split, migration = (np.repeat(range(4), 150) for _ in range(3))
    split[:75], migration[:40] = 4, 1
    for decay in ("auto", 0.95, 0):
        score, changing = school(data, fiedler.TemporalClustering(10, decay=decay))
        delays = [windows_to_notice(before, after, decay) for after in (split, migration)]
        row(decay, f"{score:.3f}", f"{changing:.3f}", *delays)


def updates(data):
    columns = "Update, s", "Afresh, s", "Ratio", "Modularity: update / afresh"
    start_table("Time: after 1% of the edges change", "Graph", *columns)
    graphs = {
        "block model, 200,000 nodes": (drawn(np.random.default_rng(0).integers(10, size=200_000), 20, 0), 10),
        "block model, 10,000 nodes": (drawn(np.random.default_rng(0).integers(10, size=10_000), 20, 0), 10),
        "facebook_pages": (load(data, "graphs/facebook_pages")[0], 4),
        "com_dblp": (load(data, "graphs/com_dblp")[0], 10),
    }
    for name, (graph, k) in graphs.items():
        changed = rewired(graph, 0.01, 0)
        warm = best_time(fiedler.TemporalClustering(k).fit(graph), changed)
        cold = best_time(fiedler.SpectralClustering(k), changed)
        quality = " / ".join(f"{fiedler.metrics.modularity(changed, labels + 1):.3f}" for _, labels in (warm, cold))
        row(name, f"{warm[0]:.3g}", f"{cold[0]:.3g}", f"{cold[0] / warm[0]:.1f}x", quality)


def best_match_f1(found, truth):
    found, truth = found[:, found.any(axis=0)].astype(float), truth.astype(float)
    scores = 2 * found.T @ truth / (found.sum(axis=0)[:, None] + truth.sum(axis=0))
    return (scores.max(axis=0).mean() + scores.max(axis=1).mean()) / 2


def planted_overlaps():
    pure = np.eye(5)
    pairs = [(pure[a] + pure[b]) / 2 for a, b in itertools.combinations(range(5), 2)]
    weights = np.vstack([np.repeat(pure, 480, axis=0), np.repeat(pairs, 60, axis=0)])
    return [(overlapping_block_model(weights, 20, random_state=seed), weights > 0) for seed in SEEDS]


def ego_networks(data):
    graph, file = load(data, "graphs/ego_facebook")
    circles = np.split(file["comm_indices"], file["comm_indptr"][1:-1])
    for ego in np.unique(file["comm_ego"]):
        friends = graph.adjacency[[ego]].indices
        friends = friends[graph.subgraph(friends).degrees > 0]
        truth = np.column_stack([np.isin(friends, circles[c]) for c in np.flatnonzero(file["comm_ego"] == ego)])
        yield graph.subgraph(friends), truth[:, truth.sum(axis=0) >= 3]


def overlap(data):
    start_table("Overlap: best-match F1", "Input", "OverlappingClustering", "SpectralClustering")
    for name, cases in (("planted", planted_overlaps()), ("ten ego networks", ego_networks(data))):
        scores = []
        for graph, truth in cases:
            k = truth.shape[1]
            hard = fiedler.SpectralClustering(k).fit(graph).labels_[:, None] == np.arange(k)
            soft = fiedler.OverlappingClustering(k).fit(graph).memberships_
            scores.append([best_match_f1(found, truth) for found in (soft, hard)])
        row(name, *(f"{score:.3f}" for score in np.mean(scores, axis=0)))


def around_seeds(data):
    start_table("Around 200 seeds of com_dblp", "Volume", "fiedler, ms", "STAG, ms", "Ratio", "Mean conductance")
    try:
        import stag.cluster
        import stag.graph
    except ImportError:
        return row("-", "-", "not installed", "-", "-")
    graph = load(data, "graphs/com_dblp")[0]
    theirs, weights = stag.graph.Graph(sp.csc_matrix(graph.adjacency)), graph.adjacency
    seeds = np.random.default_rng(0).choice(graph.n_nodes, 200).tolist()
    finders = (
        lambda seed, volume: fiedler.local_cluster(graph, seed, volume=volume).nodes,
        lambda seed, volume: stag.cluster.local_cluster(theirs, seed, volume),
    )
    for volume in (100, 300, 1000, 10_000):
        times, means = [], []
        for find in finders:
            find(0, volume)
            start = time.perf_counter()
            found = [find(seed, volume) for seed in seeds]
            times.append((time.perf_counter() - start) / len(seeds) * 1000)
            inside = [
                weights[nodes][:, nodes].sum() / graph.degrees[nodes].sum() if len(nodes) else 0 for nodes in found
            ]
            means.append(f"{1 - np.mean(inside):.3f}")
        row(f"{volume:,}", *(f"{each:.3g}" for each in times), f"{times[1] / times[0]:.1f}x", " / ".join(means))
    return None


def hidden_edges(data):
    shares = (0, 0.2, 0.4, 0.6, 0.8)
    start_table("AMI with edges hidden at random", "Graph", *(f"{share:.0%} hidden" for share in shares))
    blocks = np.repeat(range(5), 600)
    cases = {"block model, degree 20": (drawn(blocks, 20, 0), blocks)}
    for name in ("football", "polblogs", "email_eu_core", "cora", "facebook_pages"):
        graph, file = load(data, f"graphs/{name}")
        cases[name] = graph, file["y"]
    for name, (graph, truth) in cases.items():
        edges, cells = sp.triu(graph.adjacency, format="coo"), []
        for share in shares:
            scores = []
            for seed in SEEDS:
                seen = np.random.default_rng(seed).random(edges.nnz) >= share
                part = fiedler.Graph.from_indices(edges.row[seen], edges.col[seen], n_nodes=graph.n_nodes)
                labels = fiedler.SpectralClustering(truth.max() + 1).fit(part).labels_
                scores.append(adjusted_mutual_info_score(truth, labels))
            cells.append(f"{np.mean(scores):.2f}")
        row(name, *cells)


def run(data):
    with warnings.catch_warnings(action="ignore"):
        for part in (direction, over_time, updates, overlap, around_seeds, hidden_edges):
            part(data)
