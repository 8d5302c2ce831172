import numpy as np

from fiedler import Graph, SpectralClustering
from fiedler.report import write_report
from fiedler.report.members import find_members


def test_report_from_python(tmp_path):
    points = np.random.default_rng(0).normal(size=(60, 4)) + 20 * np.repeat(np.eye(4), 15, axis=0)
    write_report(tmp_path / "page.html", SpectralClustering(4).fit(points), points)
    assert "4 clusters among 60 points" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_bridge_is_borderline():
    graph = Graph.from_edges([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 3)])
    assert find_members(graph, np.repeat([0, 1], 3), 2) == [([0, 1], [(2, 2 / 3, 1)]), ([4, 5], [(3, 2 / 3, 0)])]
