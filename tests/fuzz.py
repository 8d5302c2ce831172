"""Damaged copies of a small file in each format. Each must be read, or refused with a ValueError, and quickly.

`python -m tests.fuzz 2000 [FORMAT ...]` tries that many of each. Run it after changing a reader.
"""

import gzip
import io
import random
import re
import sys
import tempfile
import time
import tracemalloc
import warnings
import zipfile
from functools import cache
from pathlib import Path

import duckdb
import networkx as nx
import numpy as np
from PIL import Image
from scipy import sparse

import fiedler

TOKENS = [b"", b"0", b"-1", b"1.5", b"1e400", b"nan", b"90000000", b"2147483648", b"9" * 25, b"x", "²٣é".encode()]
TOKENS += [bytes([mark]) for mark in b"\n\r\t ,;\"'#%*[]{}<>/\\\0\xff"]
MAX_BYTES = 2**28
PLY = """ply\nformat {} 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z
element face 2\nproperty list uchar int vertex_indices\nend_header\n"""
CORNERS = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n"
TEXTS = {
    "edges.csv": 'Source,Target,Weight,Type\na,b,1,Directed\n"b, jr",c,2.5,Undirected\nc,a,1e-3,Directed\n',
    "points.csv": "Towns\n\nid;rain;sun;class\nA;2,5;1;0\nB;0,8;1.007;1\nC;1,1;3;1\nTotal;4,4;1011;2\n",
    "adjacency.tsv": "\ta\tb\tc\na\t0\t1\t2\nb\t1\t\t1\nc\t2\t1\t0\n",
    "snap.txt": "# Directed graph\n# FromNodeId\tToNodeId\n0 1\n1  2\n2\t0\n",
    "networkx.edgelist": "1 2 {'weight': 2}\n2 3 {}\n",
    "two.konect": "% bip\n% 3 2 2\n1 1 4 1000000000\n1 2 1 1000000001\n2 1 1 1000000002\n",
    "a.arff": "@relation r\n@attribute 'a b' real\n@attribute c real\n@attribute k {x,y}\n@data\n1.5,2,'x'\n3,4.5,y\n",
    "a.graph": "% c\n3 2 11 1\n1 2 5\n1 1 5 3 2\n1 2 2\n",
    "a.net": '*Vertices 3\n1 "a b"\n2 c\n*Edges\n1 2 1.5\n*Arcslist\n3 1 2\n*Matrix\n0 1 0\n0 0 0\n0 0 0\n',
    "a.mtx": "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 1.5\n3 2 1\n",
    "dense.mtx": "%%MatrixMarket matrix array real general\n3 2\n1.5\n2\n3\n4\n5\n6\n",
    "a.obj": "".join(f"v {line}\n" for line in CORNERS.splitlines()) + "f 1/1 2/1 3/1\nf -4 -2 -1\n",
    "a.off": f"OFF\n4 2 0\n{CORNERS}3 0 1 2\n3 0 2 3\n",
    "a.ply": PLY.format("ascii") + CORNERS + "3 0 1 2\n3 0 2 3\n",
}


def _save_to_bytes(save, *arguments, **options):
    save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


@cache
def get_samples():
    graph = nx.Graph([(0, 1, {"weight": 2.0}), (1, 2, {"weight": 1.0})])
    points = np.arange(12.0).reshape(4, 3) / 7
    image = Image.fromarray(np.arange(192, dtype=np.uint8).reshape(8, 8, 3))
    faces = b"".join(b"\3" + np.array(face, "<i4").tobytes() for face in ([0, 1, 2], [0, 2, 3]))
    with tempfile.TemporaryDirectory() as directory:
        duckdb.execute(f"copy (select i as src, i + 1 as dst, 0.5 as w from range(5) r(i)) to '{directory}/a.parquet'")
        parquet = Path(directory, "a.parquet").read_bytes()
    return {name: text.encode() for name, text in TEXTS.items()} | {
        "edges.csv.gz": gzip.compress(TEXTS["edges.csv"].encode(), mtime=0),
        "a.gml": "\n".join(nx.generate_gml(graph)).encode(),
        "a.graphml": "\n".join(nx.generate_graphml(graph)).encode(),
        "binary.ply": PLY.format("binary_little_endian").encode() + np.array(CORNERS.split(), "<f4").tobytes() + faces,
        "a.parquet": parquet,
        "a.npy": _save_to_bytes(np.save, points),
        "edges.npz": _save_to_bytes(np.savez, edges=[[0, 1], [1, 2]], n=3, weights=[1.0, 2.0], directed=False),
        "named.npz": _save_to_bytes(np.savez, X=points, names=list("abcd")),
        "sparse.npz": _save_to_bytes(sparse.save_npz, nx.to_scipy_sparse_array(graph)),
        **{f"a.{kind}": _save_to_bytes(image.save, kind) for kind in ("png", "jpeg", "tiff", "gif", "bmp")},
    }


def _mutate(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        tokens = re.split(rng.choice([rb"(\w+)", rb"(\d+)", rb"(.*\n)", rb"(?s)(.)"]), content)
        index, other = (rng.randrange(len(tokens)) | (len(tokens) > 1) for _ in range(2))
        token = b"".join(tokens[index : index + 1])
        swapped = b"".join(tokens[other : other + 1])
        new = rng.choice([*rng.choices(TOKENS, k=3), token + rng.choice(TOKENS), token * 2, swapped, rng.randbytes(1)])
        content = b"".join([*tokens[:index], new, *(tokens[index + 1 :] if rng.random() < 0.95 else ())])
    return content


def make_corrupt_sample(name, seed):
    rng = random.Random(f"{name} {seed}")
    content = get_samples()[name]
    if not content.startswith(b"PK") or rng.random() < 0.2:
        return _mutate(content, rng)
    # An archive's checksums would otherwise reject nearly every change before it reaches a reader.
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        mutated_member = rng.choice(old.namelist())
        for member in old.namelist():
            new.writestr(member, _mutate(old.read(member), rng) if member == mutated_member else old.read(member))
    return file.getvalue()


def read_or_refuse(path):
    """Whether it was read."""
    is_image = path.suffix in (".png", ".jpeg", ".tiff", ".gif", ".bmp")
    try:
        with warnings.catch_warnings(action="ignore"):
            (fiedler.read_image if is_image else fiedler.read)(path)
    except ValueError as error:
        assert str(error).startswith(str(path)), error
        return False
    return True


def find_failure(name, seed, directory):
    """Describe the failure on one corrupt file, or return None."""
    (path := Path(directory, name)).write_bytes(make_corrupt_sample(name, seed))
    tracemalloc.start()
    try:
        read_or_refuse(path)
        peak = tracemalloc.get_traced_memory()[1]
        return f"{name}, seed {seed}: took {peak:,} bytes" if peak > MAX_BYTES else None
    except Exception as error:
        return f"{name}, seed {seed}: {error!r}"
    finally:
        tracemalloc.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        for sample in sys.argv[2:] or get_samples():
            Path(temporary_directory, sample).write_bytes(get_samples()[sample])
            assert read_or_refuse(Path(temporary_directory, sample)), sample
            for number in range(int(sys.argv[1])):
                start_time = time.process_time()
                if failure := find_failure(sample, number, temporary_directory):
                    print(failure, flush=True)
                elif time.process_time() > start_time + 2:
                    print(f"{sample}, seed {number}: slow", flush=True)
