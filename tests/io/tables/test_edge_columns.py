"""Files, frames and other libraries' graphs select the weight and the sides by one rule."""

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

from fiedler import Graph, read, read_graph

SOURCES = ["a", "b", "c"]
TARGETS = ["b", "c", "d"]


def to_networkx(frame):
    return nx.from_pandas_edgelist(frame, edge_attr=True)


@pytest.fixture(params=["csv", "frame", "from_edges", "polars", "networkx", "igraph", "gml", "graphml"])
def load_weights(request, tmp_path):
    """Build the path a-b-c-d with these edge columns through one route, and return its weights."""

    def load(columns, **options):
        frame = pd.DataFrame({"source": SOURCES, "target": TARGETS, **columns})
        path = tmp_path / f"edges.{request.param}"
        writers = {"gml": nx.write_gml, "graphml": nx.write_graphml}
        if request.param in writers:
            writers[request.param](to_networkx(frame), path)
        else:
            frame.to_csv(path, index=False)
        loaders = {
            "frame": lambda: read_graph(frame, **options),
            "from_edges": lambda: Graph.from_edges(frame, **options),
            "polars": lambda: Graph.from_edges(pl.DataFrame(frame.to_dict("list")), **options),
            "networkx": lambda: Graph(to_networkx(frame), **options),
            "igraph": lambda: Graph(igraph.Graph.from_networkx(to_networkx(frame)), **options),
        }
        return loaders.get(request.param, lambda: read_graph(path, **options))().adjacency.diagonal(1).tolist()

    return load


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Weight": [9, 2, 4]}, [9, 2, 4]),
        ({"value": [9, 2, 4], "p_value": [0.1, 0.5, 0.2]}, [9, 2, 4]),
        ({"count": [1, 1, 7], "weight": [9, 2, 4]}, [9, 2, 4]),
        ({"timestamp": [1700000000, 1700000500, 1700000100]}, [1, 1, 1]),
        ({"edge_id": [7, 3, 5], "colour": ["red", "blue", "red"]}, [1, 1, 1]),
    ],
)
def test_a_clear_weight_is_used(load_weights, columns, expected):
    assert load_weights(columns) == expected


@pytest.mark.parametrize("names", ["p_value", "latency", "distance", "text_score total_score", "count score"])
def test_an_unclear_weight_must_be_named(load_weights, names):
    columns = {name: [9, 2, 4] for name in names.split()}
    with pytest.raises(ValueError, match=f"{names.split()[0]}.*--weight"):
        load_weights(columns)
    assert load_weights(columns, weight=names.split()[0]) == [9, 2, 4]
    assert load_weights(columns, weight=None) == [1, 1, 1]


def test_signed_ratings_are_refused(load_weights):
    with pytest.raises(ValueError, match="negative weight"):
        load_weights({"rating": [4, -10, 2], "time": [5, 6, 7]})


@pytest.mark.parametrize(
    "row_format",
    [
        "{0} {1} {ascending}",
        "{0} {1} {year}",
        "{0} {1} 1e-{0}",
        "{0} {1} 0.5 {0}",
        "{ascending} {0} {1}",
        "g{0} pp h{1}",
    ],
)
def test_unnamed_columns_are_not_guessed(save, row_format):
    rows = (row_format.format(i % 30, (i + 1) % 30, ascending=40 * i * i, year=1990 + i % 7) for i in range(60))
    with pytest.raises(ValueError, match=r"--weight|--columns"):
        read_graph(save("\n".join(rows), "contacts.edges"))


def test_the_third_column_of_a_konect_file_is_its_weight(save):
    rows = "".join(f"{i} {i + 1} {i} {i * i}\n" for i in range(1, 20))
    assert read_graph(save("% sym posweighted\n" + rows)).adjacency.diagonal(1).tolist() == list(range(1, 20))


@pytest.mark.parametrize("padding_count", [0, 300_001])
def test_messages_in_both_directions_add_up(padding_count):
    sources, targets = np.repeat([[0, 1], [1, 0], [2, 3], [4, 5]], [5, 5, 6, padding_count], axis=0).T
    adjacency = Graph.from_indices(sources, targets, n_nodes=5000).adjacency
    assert (adjacency[0, 1], adjacency[2, 3]) == (10, 6)


def test_a_list_with_every_edge_both_ways_counts_each_once(save, get_edge_weights):
    graph = read_graph(save("from,to,weight\na,b,3\nb,c,4\nb,a,3\nc,b,4\n"))
    assert get_edge_weights(graph) == {("a", "b"): 3, ("b", "c"): 4}


@pytest.mark.parametrize("load", [read_graph, Graph.from_edges])
class TestSides:
    def test_users_and_items_are_separate_nodes(self, load):
        frame = pd.DataFrame({"userId": [7, 7, 8], "movieId": [7, 8, 8], "rating": [4.5, 3, 1]})
        graph = load(frame)
        assert graph.names.tolist() == ["userId 7", "movieId 7", "movieId 8", "userId 8"]
        assert graph.degrees.tolist() == [7.5, 4.5, 4, 1]

    def test_shared_numbers_under_other_names_need_the_option(self, load):
        frame = pd.DataFrame({"author": [1, 2, 2], "paper": [2, 1, 3]})
        with pytest.raises(ValueError, match="--bipartite"):
            load(frame)
        assert (load(frame, bipartite=True).n_nodes, load(frame, bipartite=False).n_nodes) == (5, 3)

    @pytest.mark.parametrize("names", ["from to", "u v", "V1 V2", "paper_id cited_paper_id", "user1 user2"])
    def test_names_of_one_kind_share_their_nodes(self, load, names):
        assert load(pd.DataFrame([[1, 2], [2, 3]], columns=names.split())).n_nodes == 3

    def test_a_shared_number_after_the_first_rows_is_found(self, load):
        frame = pd.DataFrame({"author": np.arange(100_001), "paper": 100_000})
        with pytest.raises(ValueError, match="--bipartite"):
            load(frame)


def test_sides_without_shared_names_keep_their_names(save):
    dataset = read(save("user,item\nann,tea\nann,jam\nbo,tea\n"))
    assert dataset.names.tolist() == ["ann", "tea", "jam", "bo"]
    assert dataset.sides.tolist() == ["user", "item", "item", "user"]


@pytest.mark.parametrize(
    "text",
    [
        '"","V1","V2"\n"1","a","b"\n"2","b","c"\n',
        '"V1" "V2"\n"1" "a" "b"\n"2" "b" "c"\n',
        "source,target,weight\na,b,1\nb,c,1\nTotal,,2\n",
        "source;target;weight\na;b;1\nb;c;1\n;;\n;GRAND TOTAL:;2\n;;\n",
        "source,target,weight\na,b,1\nb,c,1\n,,2",
        "source,target,weight\na,b,1\nb,c,1\nAll,All,2\n",
        "source,target\na,b\nb,c\nTotal,2\n",
        "a b 1\nb c 1\nTotal 2\n",
        "#source target\na b\nb c\n",
        "#made by hand\na b\nb c\n",
    ],
)
def test_headers_and_totals_are_not_edges(save, get_edge_weights, text):
    assert get_edge_weights(read_graph(save(text))) == {("a", "b"): 1, ("b", "c"): 1}


def test_a_node_may_be_called_total(save):
    assert read_graph(save("source,target,weight\nShell,BP,1\nTotal,BP,1\n")).names[-1] == "Total"


@pytest.mark.parametrize(
    "text", ["#py ann\n#py bo\n#go bo\n", "# tags\n#py ann\n#go bo\nann bo\n", "#py 1\n#go 1\n#go 2\n"]
)
def test_edges_may_start_with_a_hashtag(save, text):
    assert read_graph(save(text)).n_edges == 3


def test_a_line_that_may_be_a_comment_or_an_edge_is_refused(save):
    with pytest.raises(ValueError, match="Line 1 could be a comment or a row"):
        read_graph(save("#my friends\nann bo\nbo cy\n"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [('"","V1","V2","V3"\n"1",0,1,0\n"2",1,0,1\n"3",0,1,0\n', "123"), ("a,b,c\n0,1,0\n1,0,1\n0,1,0\n", "abc")],
)
def test_a_matrix_keeps_the_names_of_one_side(save, text, expected):
    graph = read_graph(save(text))
    assert (graph.names.tolist(), graph.degrees.tolist()) == (list(expected), [1, 2, 1])


def test_a_table_of_distances_is_not_read_as_weights():
    positions = np.array([0, 1, 3, 7, 12, 20])
    names = list("abcdef")
    distances = pd.DataFrame(abs(positions - positions[:, None]), names, names)
    with pytest.raises(ValueError, match=r"distances.*`kind='graph'`"):
        read_graph(distances)
    assert read_graph(distances, kind="graph").n_edges == read_graph(np.exp(-distances)).n_edges == 15
