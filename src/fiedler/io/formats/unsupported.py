"""Known formats that are not read. They are refused by name, since many would pass for an edge list."""

import re

_EXTENSIONS = {
    "SIF": "sif nnf",
    "LGL": "lgl",
    "TGF": "tgf",
    "DIMACS": "dimacs gr col clq max",
    "DOT": "dot gv",
    "STL": "stl",
    "adjacency list": "adjlist adj",
    "hypergraph": "hgr",
    "LIBSVM": "svm libsvm svmlight",
    "graph6": "g6 s6 d6",
    "LEDA": "gw leda",
    "UCINET DL": "dl",
    "Harwell-Boeing": "hb rb rua rsa",
}
_SELF_NAMED = (
    "gdf gexf xgmml tlp vna vtk msh pcd json jsonl xml zip bz2 xz zst pkl mat h5 h5ad rds feather arrow "
    "png jpg jpeg pdf"
)
_FORMAT_NAMES = {extension: name for name, extensions in _EXTENSIONS.items() for extension in extensions.split()}
_FORMAT_NAMES |= {extension: f".{extension}" for extension in _SELF_NAMED.split()}

# How a file starts, for standard input and for names such as graph.txt.
_UNSUPPORTED_SIGNATURES = {
    "DIMACS": r"(c\b.*\n\s*)*p +[a-z]+ +\d+ +\d+ *\n",
    "DOT": r"(//.*\n\s*)*(strict +)?(di)?graph\b[^\n,;]*\s*\{",
    "STL": r"solid\b.*\n\s*facet normal",
    "TGF": r"(\d+( [^\d\n].*)?\n)+#\n\d+ \d+",
    "LGL": r"(# \S+\n(([^\s#,;]+|[^\s#,;\d]\S* [\d.e+-]+)\n)++){2}",
    "adjacency list": r"#.*\n# GMT .*\n# .*\n",  # as NetworkX writes it
    "LIBSVM": r"\S+( \d+:[-\d.e]+){2,} *\n",
    "UCINET DL": r"(?i:dl[\s,]+n\s*=)",
    "GDF": r"nodedef>",
}
_SUPPORTED_SIGNATURES = {
    "net": r"(%.*\n\s*)*(?i:\*(vertices +\d|network\b))",
    "gml": r"((Creator|Version) .*\n\s*)*graph\s*\[",
    "graphml": r"(<\?xml.*?>\s*)?<graphml",
    "arff": r"(%.*\n\s*)*(?i:@relation\s)",
}
_SIGNATURE_LENGTH = 2**14


def check_extension(extension: str) -> None:
    """Refuse the extension of a known format that is not read."""
    if extension in _FORMAT_NAMES:
        raise _make_unsupported_error(_FORMAT_NAMES[extension])


def check_signature(text: str) -> None:
    """Refuse text that starts as a known format other than a table."""
    start = text[:_SIGNATURE_LENGTH].lstrip()
    for name, signature in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, start):
            raise _make_unsupported_error(name)
    for extension, signature in _SUPPORTED_SIGNATURES.items():
        if re.match(signature, start):
            raise ValueError(f"It starts like a .{extension} file, not like a table. Add `format={extension!r}`.")


def _make_unsupported_error(name: str) -> ValueError:
    return ValueError(
        f"{name} files are not read. Save it as CSV, Parquet or GraphML, or add `format='csv'` if it is a table."
    )
