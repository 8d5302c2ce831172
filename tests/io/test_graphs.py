import gzip
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from scipy import io as scipy_io
from scipy import sparse

from fiedler import read, read_graph

NAMED = "Source,Target,Weight\n007,7,1.5\n7,NA,2\nNA,Søren,3\n"
NAMED_EDGES = {("007", "7"): 1.5, ("7", "NA"): 2, ("NA", "Søren"): 3}
SAME_NAMED = {
    "clean": NAMED,
    "spreadsheet": "\ufeffMy network;;\r;;\r" + NAMED.replace(",", ";").replace(".", ",").replace("\n", "\r"),
    "spaces and case": NAMED.replace("Source", "SOURCE").replace(",", " , "),
    "other order": "weight,to,id,from\n1.5,7,0,007\n2,NA,1,7\n3,Søren,2,NA\n",
    "saved index": ",source,target,weight\n0,007,7,1.5\n1,7,NA,2\n2,NA,Søren,3\n",
    "empty rows": NAMED.replace("\n7", "\n,,\n\n7"),
    "networkx": "007 7 {'weight': 1.5}\n7 NA {'weight': 2, 'x': 0}\nNA Søren {'weight': np.float64(3.0)}\n",
    "adjacency": ",7,007,NA,Søren\n007,1.5,0,0,0\n7,0,1.5,2,0\nNA,2,0,0,3\nSøren,0,0,3,0\n",
    "names last": "SØREN,na,7,007,who,remark\n0,0,1.5,0,007,ok\n0,2,0,1.5,7,ok\n3,0,2,0,NA,ok\n0,3,0,0,Søren,ok\n",
    "unusual names": "person,friend,count\n007,7,1.5\n7,NA,2\nNA,Søren,3\n",
    "triangle": "who,007,7,NA,Søren\n007,,1.5,,\n7,,,2,\nNA,,,,3\nSøren,,,,\n",
}
NUMBERED_EDGES = {("1", "2"): 1.5, ("2", "3"): 2}
SAME_NUMBERED = {
    "snap.txt": "# Undirected graph\n# FromNodeId\tToNodeId\n1\t2\t1.5\n2\t3\t2\n",
    "out.konect-list": "% sym posweighted\n% 2 3 3\n1 2  1.5 900 \n2 3\t2 901\n",
    "no-banner.mtx": "%sym\n1 2 1.5\n2 3 2\n",
    "a.edges.GZ": gzip.compress(b"1,2,1.5\n2,3,2\n"),
    "a.mtx": "%%MatrixMarket matrix coordinate real symmetric\n% note\n3 3 2\n2 1 1.5\n3 2 2\n",
    "one-percent.mtx": "%MatrixMarket matrix coordinate real general\n3 3 4\n2 1 1.5\n3 2 2\n1 2 1.5\n2 3 2\n",
    "a.graph": "% note\n3 2 011 2\n5 5 2 1.5\n5 5 1 1.5 3 2\n5 5 2 2\n",
    "a.net": "*Network n\n*Vertices 3\n*Arcs\n*Edges\n1 2 1.5\n2 3 2 c Red\n",
    "matrix.net": "*vertices 3\n*matrix\n0 1.5 0\n1.5 0 2\n0 2 0\n",
    "repeats.gml": "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ] edge [ source 1 target 2 value 1.5 ]\n"
    "edge [ source 2 target 3 ] edge [ source 2 target 3 ] ]",
}


@pytest.mark.parametrize("content", SAME_NAMED.values(), ids=SAME_NAMED)
def test_named_edges(save, get_edge_weights, content):
    assert get_edge_weights(read_graph(save(content))) == NAMED_EDGES


@pytest.mark.parametrize("name", SAME_NUMBERED)
def test_formats_are_recognised_as_graphs(save, get_edge_weights, name):
    assert get_edge_weights(read(save(SAME_NUMBERED[name], name)).data) == NUMBERED_EDGES


@pytest.mark.parametrize("extension", ["gml", "graphml", "pajek", "edgelist"])
def test_files_written_by_networkx(tmp_path, get_edge_weights, extension):
    path = tmp_path / f"g.{extension}"
    write = getattr(nx, f"write_{extension}")
    write(nx.Graph([(a, b, {"weight": weight}) for (a, b), weight in NAMED_EDGES.items()]), path)
    graph = read(path).data
    assert (graph.names.tolist(), get_edge_weights(graph)) == (["007", "7", "NA", "Søren"], NAMED_EDGES)


@pytest.mark.parametrize("late", ["007", "+7", "7.0", "0x7", str(10**12), str(10**30), "-7", "x"])
def test_a_late_noncanonical_id_is_its_own_node(save, late):
    graph = read_graph(save("".join(f"{i} {i + 1}\n" for i in range(3000)) + f"7 {late}\n"))
    assert graph.names.tolist() == [*map(str, range(3001)), late]


def test_a_late_fraction_is_kept(save, get_edge_weights):
    graph = read_graph(save("".join(f"{i},{i + 1},1\n" for i in range(30000)) + "0,2,0.4\n"))
    assert get_edge_weights(graph)["0", "2"] == 0.4


@pytest.mark.parametrize("prefix", ["", "n", "1000000000"])
def test_random_lists_match_a_plain_count(save, prefix):
    pairs = np.random.default_rng(0).integers(0, 200, (3000, 2))
    graph = read_graph(save("from,to\n" + "".join(f"{prefix}{a},{prefix}{b}\n" for a, b in pairs)), directed=True)
    order = list(dict.fromkeys(pairs.ravel().tolist()))
    expected = np.zeros((200, 200))
    np.add.at(expected, tuple(pairs.T), pairs[:, 0] != pairs[:, 1])
    assert graph.names.tolist() == [f"{prefix}{node}" for node in order]
    np.testing.assert_array_equal(graph.adjacency.toarray(), expected[np.ix_(order, order)])


def test_many_huge_ids_stay_distinct(save):
    ids = list(map(str, np.random.default_rng(0).integers(10**12, 10**18, 5000)))
    graph = read_graph(save("".join(f"{a} {b}\n" for a, b in pairwise(ids))))
    assert graph.names.tolist() == ids
    assert graph.adjacency.diagonal(1).sum() == graph.n_edges == 4999


def test_repeats_add_up_in_either_direction(save, get_edge_weights):
    dataset = read(save("from,to,weight\na,b,1\na,b,2\nb,c,4\nc,b,6\nc,c,1\n"))
    assert get_edge_weights(dataset.data) == {("a", "b"): 3, ("b", "c"): 10}
    assert "1 self-loop" in dataset.notes[0]
    assert "4 listed edges make 2" in dataset.notes[1]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# Directed graph\n1\t2\n", {("1", "2"): 1}),
        ("% asym unweighted\n2 1\n", {("2", "1"): 1}),
        ("Source,Target,Type\na,b,Directed\nb,c,Undirected\n", {("a", "b"): 1, ("b", "c"): 1, ("c", "b"): 1}),
    ],
)
def test_declared_direction_is_kept(save, get_edge_weights, content, expected):
    graph = read_graph(save(content))
    assert graph.directed
    assert get_edge_weights(graph) == expected
    assert not read_graph(save(content), directed=False).directed


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("% bip unweighted\n1 1\n", {("column 1", "row 1"): 1}),
        ("x,NA\n007,7\n7,x\n", {("NA", "x"): 1, ("007", "7"): 1, ("7", "x"): 1}),
        ("a knows b\nb likes c\n", {("a", "b"): 1, ("b", "c"): 1}),
        ("id,person,friend\n1,a,b\n2,b,c\n", {("a", "b"): 1, ("b", "c"): 1}),
        ("1 2 1082040961\n", {("1", "2"): 1}),
        ("source,target,year\na,b,1999\n", {("a", "b"): 1}),
        ("#py,#go\n#go,#c\n", {("#go", "#py"): 1, ("#c", "#go"): 1}),
        ("#py #go\n#go #c\n", {("#go", "#py"): 1, ("#c", "#go"): 1}),
        ("New York\tRome\nRome\tSan José\n", {("New York", "Rome"): 1, ("Rome", "San José"): 1}),
        ("from,to\nJos\u00e9,a\nJose\u0301,a\n", {("Jos\u00e9", "a"): 2}),
        ("0,2,0\n2,0,1\n0,1,0\n", {(0, 1): 2, (1, 2): 1}),
    ],
)
def test_what_columns_mean(save, get_edge_weights, content, expected):
    assert get_edge_weights(read_graph(save(content))) == expected


@pytest.mark.parametrize(
    "content",
    [
        "1 2\n2 3\n3 1\n4 1\n",
        "gene1,gene2\n0.5,1.5\n2.5,1\n",
        "a,b\n1,2\n2,3\n",
        "user,film,rating\nAl,Up,5\nBo,Up,3\n",
        "0,.2,1\n.2,0,1\n1,1,0\n",
    ],
)
def test_an_ambiguous_table_needs_kind(save, content):
    with pytest.raises(ValueError, match="`kind='points'` or `kind='graph'`"):
        read(save(content))
    assert read(save(content), kind="graph").is_graph
    assert not read(save(content), kind="points").is_graph


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "from,to,weight\na,b,1\nb,c,-2\n", "Line 3, column 'weight' holds the negative"),
        ("a.csv", "from,to,weight\na,b,1\nb,c,\n", "Line 3, column 'weight' is empty"),
        ("a.csv", "from,to\na,b\n\nb,\n", "Line 4, column 'to' is empty"),
        ("a.csv", "from,to\n1,2.0\n2,3.0\n", "write them alike"),
        ("a.csv", "who,friend\nAl,Bo\nBo,Cy\n", "a header or an edge"),
        ("a.txt", "5 6\n1 2\n2 3\n3 4\n4 5\n1 3\n1 4\n", "numbers of nodes and edges"),
        ("a.csv", "from,to\na,b\nfrom,to\nb,c\n", "Line 3.* repeats the header"),
        ("a.txt", "1 2\n#2 3\n3 4\n", "Line 2.* If that is a comment"),
        ("a.csv", "Source,Target\n", "no rows"),
        ("a.csv", "Id,Label\na,A\nb,B\n", "2 nodes .* no edges"),
        ("a.csv", ",a,b,c\na,0,1,1\nb,1,0,1\nd,1,1,0\n", "each name once on each side"),
        ("a.txt", "1 2\n2 3\n3\n4 1\n", "Line 3 has 1 cell"),
        (
            "a.mtx",
            "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 -1\n",
            "from 1 to 2 has a negative weight",
        ),
        ("a.mtx", f"%%MatrixMarket matrix coordinate real general\n{10**12} {10**12} 1\n1 2 1\n", "header claims"),
        ("a.mtx", f"%%MatrixMarket matrix coordinate real general\n3 3 {10**12}\n1 2 1\n", "header claims"),
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 1,5", "Line 3 holds ','"),
        ("a.graph", f"{10**12} 1\n2\n1\n", "header claims"),
        ("a.graph", "2 5\n2\n1\n", "claims 5 edges"),
        ("a.graph", "2 1\n2\n3\n", "Node 2 lists 3"),
        ("a.net", f"*Vertices {10**12}\n*Edges\n1 2\n", "header claims"),
        ("a.net", "*Vertices 2\n*Edges\n1 2 heavy\n", "Line 3"),
        ("a.gml", "graph [ node [", "not be read as GML"),
        ("a.graphml", "<graphml", "not be read as GraphML"),
        ("a.xlsx", "from,to\n", "not a readable workbook"),
        ("a.npz", "from,to\n", "not a NumPy file"),
        ("a.csv.gz", gzip.compress(NAMED.encode(), mtime=0)[:-9], "ended before"),
    ],
)
def test_errors_name_their_cause(save, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_graph(save(content, name))


def test_similar_names_get_a_note(save):
    dataset = read(save("from,to\nAda,Bo\nBo,ada\n"))
    assert (dataset.data.n_nodes, dataset.notes) == (3, ["Names are exact, so 'Ada' and 'ada' are two nodes."])


def test_metis_keeps_isolated_nodes(save):
    assert read_graph(save("4 1\n\n3\n2\n\n", "a.graph")).degrees.tolist() == [0, 1, 1, 0]


def test_matrix_files(tmp_path):
    matrix = sparse.csr_array(np.array([[0, 2.0, 0], [2, 0, 0], [0, 0, 0]]))
    sparse.save_npz(tmp_path / "a.npz", matrix)
    np.savez(tmp_path / "b.npz", edges=[[0, 1]], weights=[2.0], n=3)
    np.save(tmp_path / "c.npy", matrix.toarray())
    scipy_io.mmwrite(tmp_path / "d.mtx", matrix.toarray())
    for path in tmp_path.iterdir():
        assert (read_graph(path).adjacency != matrix).nnz == 0
