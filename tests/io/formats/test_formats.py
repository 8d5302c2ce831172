"""Each format is read as its specification says, and a known format that is not read is refused by name."""

import pytest

from fiedler import read, read_graph, read_windows

NAMESPACE = 'xmlns="http://graphml.graphdrawing.org/xmlns"'
PATH = {("1", "2"): 1, ("2", "3"): 1}
GRAPHS = {
    "exponents.gml": (
        'Creator "a graph [ writer" graph [ # comment\n node [ id 1 ] node [ id 2 ] node [ id 3 ]\n'
        "edge [ source 1 target 2 weight 1e-05 ] edge [ source 2 target 3 weight 2.5E+3 graphics [ width 2 ] ] ]",
        {("1", "2"): 1e-5, ("2", "3"): 2500},
    ),
    "labels.gml": (
        "graph [ directed 1 edge [ source 1 target 0 ] "
        'node [ id 0 label "S&#248;ren" ] node [ id 1 label "R&D [#1]" ] ]',
        {("R&D [#1]", "Søren"): 1},
    ),
    "nested.graphml": (
        f'<graphml {NAMESPACE}><graph edgedefault="undirected"><node id="1"/><node id="group"><graph>'
        '<node id="2"/><node id="3"/><edge source="2" target="3"/></graph></node><edge source="1" target="2"/>'
        "</graph></graphml>",
        PATH,
    ),
    "default.graphml": (
        '<graphml><key id="w" for="all" attr.name="weight"><default>5</default></key><graph>'
        '<edge source="a" target="b"><data key="w">3</data></edge><edge source="b" target="c"/></graph></graphml>',
        {("a", "b"): 3, ("b", "c"): 5},
    ),
    "mixed.graphml": (
        f'<graphml {NAMESPACE}><graph edgedefault="directed"><edge source="a" target="b"/>'
        '<edge source="b" target="c" directed="false"/></graph></graphml>',
        {("a", "b"): 1, ("b", "c"): 1, ("c", "b"): 1},
    ),
    "parameters.net": ('% a "comment\n*Vertices 3\n*Edges :1 "knows"\n1 2 c "red"\n1: 2 3 w 4\n', PATH),
    "wrapped.net": ("*Vertices 3\n*Matrix\n0 1\n0\n1 0 1 0 1 0\n", PATH),
    "two-mode.net": ("*Vertices 4 2\n*Matrix\n1 2\n0 3\n", {("1", "3"): 1, ("1", "4"): 2, ("2", "4"): 3}),
    "project.paj": (
        "*Partition p\n*Vertices 3\n1\n1\n2\n*Network n\n*Vertices 3\n*Edgeslist\n2 1 3\n*Vector v\n*Vertices 3\n.5\n",
        PATH,
    ),
    "no-constraints.graph": ("3 2 10 0\n5 2\n5 1 3\n5 2\n", PATH),
    "capitals.mtx": ("%%MatrixMarket MATRIX Coordinate Pattern Symmetric\n%\n\n3 3 2\n2 1\n\n3 2\n", PATH),
}
MARKET = "%%MatrixMarket matrix coordinate"
MALFORMED = {
    "no-size.mtx": (f"{MARKET} pattern general\n% 3 3 2\n2 1\n3 2\n", "Line 3 must be the size line"),
    "values.mtx": (f"{MARKET} pattern general\n3 3 1\n2 1 0.5\n", "Line 3 has a value"),
    "triangles.mtx": (f"{MARKET} real symmetric\n3 3 2\n2 1 1\n1 2 1\n", "both triangles"),
    "two.paj": ("*Network a\n*Vertices 2\n*Network b\n*Vertices 2\n", "second network"),
    "short.net": ("*Vertices 2\n*Matrix\n0 1\n", "needs 2 x 2"),
    "section.net": ("*Vertices 2\n*Links\n1 2\n", "Line 3"),
    "hyperedge.graphml": ("<graphml><graph><hyperedge/></graph></graphml>", "hyperedges"),
    "two.graphml": ("<graphml><graph/><graph/></graphml>", "2 top-level graphs"),
    "undeclared.gml": ("graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "'2', which is not declared"),
    "relational.arff": ("@attribute bag relational\n@data\n1\n", "'relational'"),
}
UNSUPPORTED = {
    "lgl": ("LGL", "# a\nb 2\nc 3\n# b\nc 4\n"),
    "tgf": ("TGF", "1 ann\n2 bo\n#\n1 2\n"),
    "gr": ("DIMACS", "c roads\np sp 3 2\na 1 2 5\na 2 3 5\n"),
    "dot": ("DOT", "digraph G {\na -> b\nb -> c\n}\n"),
    "stl": ("STL", "solid part\n facet normal 0 0 1\n"),
    "adjlist": ("adjacency list", "#script.py\n# GMT Mon Mar  3 10:00:00 2025\n# \n1 2 3\n2 3 4\n"),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_valid_files(save, get_edge_weights, name):
    text, expected = GRAPHS[name]
    assert get_edge_weights(read_graph(save(text, name))) == expected


@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_files(save, name):
    text, message = MALFORMED[name]
    with pytest.raises(ValueError, match=message):
        read(save(text, name))


@pytest.mark.parametrize("extension", UNSUPPORTED)
def test_other_formats_are_refused_by_extension_and_by_content(save, extension):
    format_name, text = UNSUPPORTED[extension]
    for path in (save("a b\nb c\n", f"graph.{extension.upper()}"), save(text, "graph.txt")):
        with pytest.raises(ValueError, match=f"{format_name} files are not read"):
            read_graph(path)


def test_the_format_option_overrides_the_extension(save):
    path = save("a pp b\nb pp c\n", "graph.sif")
    with pytest.raises(ValueError, match="SIF files are not read"):
        read_graph(path)
    assert read_graph(path, format="csv").names.tolist() == ["a", "b", "c"]


def test_a_two_mode_network_has_sides(save):
    assert read(save(GRAPHS["two-mode.net"][0], "a.net")).sides.tolist() == ["row", "row", "column", "column"]


@pytest.mark.parametrize("rows", ["1.5,2,'a, b'\n3,4,\"# c\" % remark\n", "1.5\t2\t'a, b'\n3 4 '# c'\n"])
def test_arff_ranges_quotes_and_comments(save, rows):
    header = "@relation r\n@attribute x real[0,9]\n@attribute 'y\\'s' INTEGER [1, 5]\n@attribute who string\n@data\n"
    points = read(save(header + rows, "a.arff"))
    assert (points.columns, points.data.tolist()) == (["x", "y's"], [[1.5, 2], [3, 4]])
    assert points.names.tolist() == ["a, b", "# c"]


@pytest.mark.parametrize(
    "dates",
    [
        ("28 Feb 2025", "1 Mar 2025"),
        ("February 28, 2025", "March 1st, 2025"),
        ("28-Feb-25", "01-Mar-25"),
        ("Fri, 28 Feb 2025 10:00:00 +0000", "Fri, 28 Feb 2025 23:30:00 -0100"),
        ("28.02.2025", "01.03.2025"),
        ("2/28/2025 3:00 PM", "3/1/2025 9:00 AM"),
        ("20250228", "20250301"),
        ("2025022823", "2025030100"),
    ],
)
def test_dates_as_people_write_them(save, dates):
    path = save('from,to,when\na,b,"{}"\nb,c,"{}"\n'.format(*dates))
    assert read_windows(path, "when", "1d").starts == ["2025-02-28", "2025-03-01"]


@pytest.mark.parametrize(
    ("date", "window", "message"),
    [
        ("01/03/2025", "1d", "could be swapped"),
        ("1 Mar", "1d", "Write dates as"),
        ("1 Mar 2025 10:00 XYZT", "1d", "Write dates as"),
        ("20250301", 2, "give the window a unit"),
    ],
)
def test_unclear_dates_are_refused(save, date, window, message):
    with pytest.raises(ValueError, match=message):
        read_windows(save(f"from,to,when\na,b,{date}\n"), "when", window)
