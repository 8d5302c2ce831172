import pytest

from fiedler import generators
from fiedler.graph.spectrum import as_pencil
from tests.awkward import compiled_kernels
from tests.contracts import check_cycle


@pytest.mark.parametrize("graph", [generators.grid(40, 52), generators.path(2080), generators.random_regular(2080, 3)])
def test_the_cycle_is_a_good_symmetric_preconditioner(graph):
    with compiled_kernels():
        pencil = as_pencil(graph, "symmetric")[0]
    check_cycle(pencil)
