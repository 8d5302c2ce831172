import pytest

from fiedler import read
from tests import fuzz


@pytest.mark.parametrize("name", fuzz.get_samples())
def test_damaged_files_are_read_or_refused(save, tmp_path, name):
    assert fuzz.read_or_refuse(save(fuzz.get_samples()[name], name))
    assert [failure for seed in range(8) if (failure := fuzz.find_failure(name, seed, tmp_path))] == []


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.net", "*Vertices 90000000\n"), ("a.mtx", fuzz.TEXTS["a.mtx"].replace("3 3 2", "90000000 90000000 2"))],
    ids=["pajek", "mtx"],
)
def test_a_tiny_file_cannot_claim_gigabytes(save, name, text):
    with pytest.raises(ValueError, match="claims 90,000,000 nodes"):
        read(save(text, name))
