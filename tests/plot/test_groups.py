from matplotlib.figure import Figure

import fiedler
from fiedler.generators import block_model, directed_block_model


def test_flow_memberships_timeline_and_local_sweep():
    flow, memberships, timeline, sweep = Figure().subplots(4)
    fiedler.plot.flow(fiedler.DirectedClustering(3).fit(directed_block_model([20] * 3, 0.5, 0.5)), ax=flow)
    assert len(flow.patches) == 3
    graph = block_model([20] * 3, 0.6, 0.03)
    assert len(fiedler.plot.memberships(fiedler.OverlappingClustering(3).fit(graph), ax=memberships).collections) == 3
    image = fiedler.plot.timeline([(["a", "b"], [0, 1]), (["b"], [1])], ax=timeline).images[0].get_array()
    assert (image[..., :3] == 1).all(axis=2).tolist() == [[False, True], [False, False]]
    cluster = fiedler.local_cluster(graph, 0)
    assert fiedler.plot.local_sweep(cluster, ax=sweep).lines[1].get_xydata().tolist() == [[20, cluster.conductance]]
    flow.figure.draw_without_rendering()
