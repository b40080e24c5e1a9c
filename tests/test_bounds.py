"""With NUMBA_BOUNDSCHECK=1, code that leaves an array raises. The rest of the suite relies on that to show it."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from dbmine.kernels import jit, lanes

# Each short array is a view of a longer one, so that an unchecked kernel reads no stranger's memory.
OVERRUNS = """
import numpy as np
from dbmine.kernels.ids import hash_texts

offsets, text = np.array([0, 5]), np.zeros(5, np.uint8)
for place, arrays in {"nowhere": (offsets, text), "kernel": (offsets[:1], text), "helper": (offsets, text[:4])}.items():
    try:
        hash_texts(*arrays, np.zeros(1, np.int64))
    except IndexError:
        print(place)
"""
SIZE = 128
needs_checks = pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="needs NUMBA_BOUNDSCHECK=1")


def test_kernels_and_helpers_raise_though_the_cache_holds_unchecked_ones(tmp_path):
    def overruns(checks):
        environment = {**os.environ, "NUMBA_BOUNDSCHECK": checks, "NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", OVERRUNS], env=environment, text=True).split()

    assert overruns("0") == []
    assert overruns("1") == ["kernel", "helper"]
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


@needs_checks
@pytest.mark.parametrize(
    ("kind", "width", "reach"),
    [
        (np.float64, 1, lambda array, at: lanes.at(array, at)),
        (np.float64, lanes.DOUBLES, lambda array, at: lanes.total(lanes.load(array, at))),
        (np.float64, lanes.REGISTER, lambda array, at: lanes.total(lanes.load_narrow(array, at))),
        (np.float32, lanes.SINGLES, lambda array, at: lanes.store(array, at, lanes.fill(array, 1.0))),
        (np.uint8, 8, lambda array, at: jit.load_word(array, at)),
        (np.uint8, 64, lambda array, at: jit.nonzero_bits(array, at)),
        (np.int64, 1, lambda array, at: jit.atomic_add(array, at, 1)),
        (np.int64, 1, lambda array, at: array[jit.index(at)]),
    ],
    ids=["at", "load", "load_narrow", "store", "load_word", "nonzero_bits", "atomic_add", "index"],
)
def test_machine_operations_reach_both_ends_and_no_further(kind, width, reach):
    step, array = jit.helper(reach), np.zeros(3 * SIZE, kind)[SIZE : 2 * SIZE]
    run = numba.njit(lambda array, at: step(array, at))
    run(array, 0)
    run(array, SIZE - width)
    for outside in (-1, SIZE - width + 1):
        with pytest.raises(IndexError):
            run(array, outside)
