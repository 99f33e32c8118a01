from contextlib import nullcontext

import matplotlib
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from csdr._native import _core

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=_core.simd_paths())
def simd_path(request):
    before = _core.simd_path()
    _core.use_simd_path(request.param)
    yield request.param
    _core.use_simd_path(before)


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread(request):
    """The tests run side by side, and BLAS's threads spin while they wait for a core."""
    with nullcontext() if request.path.name == "test_threads.py" else threadpool_limits(1):
        yield
