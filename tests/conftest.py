import matplotlib
import pytest
from hypothesis import settings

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
