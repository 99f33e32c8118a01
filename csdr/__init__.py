"""Sufficient dimension reduction, with help from variables that are known only in training."""

import os

from csdr import _core, datasets
from csdr._core import simd_path
from csdr._estimators import CUME, SAVE, SIR, DirectionalRegression, PartialSAVE, PartialSIR
from csdr._gain import Comparison, did_w_help
from csdr._intervals import Intervals, bootstrap_intervals
from csdr._ladle import Ladle, ladle
from csdr._metrics import trace_correlation
from csdr._permutation import permutation_test
from csdr._phd import PHD
from csdr._report import Report
from csdr._soft import SoftEnvelopeSDR
from csdr._sparse import SparseSIR
from csdr._tables import TestTable
from csdr._two_stage import TwoStageSDR

__version__ = "0.1.0"

__all__ = [
    "CUME",
    "PHD",
    "SAVE",
    "SIR",
    "Comparison",
    "DirectionalRegression",
    "Intervals",
    "Ladle",
    "PartialSAVE",
    "PartialSIR",
    "Report",
    "SoftEnvelopeSDR",
    "SparseSIR",
    "TestTable",
    "TwoStageSDR",
    "bootstrap_intervals",
    "datasets",
    "did_w_help",
    "ladle",
    "permutation_test",
    "simd_path",
    "trace_correlation",
]

# Pickles name a class by its module, and the private modules may move.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__

if os.environ.get("CSDR_SIMD"):
    _core.use_simd_path(os.environ["CSDR_SIMD"])
