"""Sufficient dimension reduction, with help from variables that are known only in training."""

import os

from csdr import datasets
from csdr._analysis.gain import Comparison, did_w_help
from csdr._analysis.intervals import Intervals, bootstrap_intervals
from csdr._analysis.ladle import Ladle, ladle
from csdr._analysis.many import Fits, fit_many
from csdr._analysis.permutation import permutation_test
from csdr._data.survival import censored
from csdr._estimators.classical import CUME, SAVE, SIR, DirectionalRegression
from csdr._estimators.counting import CPSIR
from csdr._estimators.forward import ForwardSDR
from csdr._estimators.modelled import IRE, LAD, PFC
from csdr._estimators.partial import PartialSAVE, PartialSIR
from csdr._estimators.phd import PHD
from csdr._estimators.predictors import SDRClassifier, SDRRegressor
from csdr._estimators.report import Report
from csdr._estimators.soft_envelope import SoftEnvelopeSDR
from csdr._estimators.sparse import SparseSIR
from csdr._estimators.two_stage import TwoStageSDR
from csdr._inference.significance import TestTable
from csdr._native import _core
from csdr._native._core import simd_path
from csdr._support.subspaces import trace_correlation

__version__ = "0.2.0"

__all__ = [
    "CPSIR",
    "CUME",
    "IRE",
    "LAD",
    "PFC",
    "PHD",
    "SAVE",
    "SIR",
    "Comparison",
    "DirectionalRegression",
    "Fits",
    "ForwardSDR",
    "Intervals",
    "Ladle",
    "PartialSAVE",
    "PartialSIR",
    "Report",
    "SDRClassifier",
    "SDRRegressor",
    "SoftEnvelopeSDR",
    "SparseSIR",
    "TestTable",
    "TwoStageSDR",
    "bootstrap_intervals",
    "censored",
    "datasets",
    "did_w_help",
    "fit_many",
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
