"""Declares the extensions. Everything else is in pyproject.toml."""

import os
import shlex
import sys
from glob import glob

from Cython.Build import cythonize
from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

ParallelCompile("CSDR_BUILD_JOBS").install()

# Fused multiply-adds and vectorised square roots, but nothing that reorders arithmetic.
FLAGS = [] if sys.platform == "win32" else ["-O3", "-ffp-contract=fast", "-fno-math-errno"]
FLAGS += shlex.split(os.environ.get("CSDR_CXXFLAGS", ""))  # last, so that they can override


def extension(name: str, sources: list[str]) -> Pybind11Extension:
    return Pybind11Extension(
        f"csdr._native.{name}",
        sources,
        cxx_std=17,
        include_dirs=["src_cpp"],
        depends=sorted(glob("src_cpp/**/*.hpp", recursive=True))
        if name in ("_core", "_lapack")
        else [],
        extra_compile_args=list(FLAGS),
    )


cython = [
    extension(name, [f"csdr/_native/{name}.pyx"])
    for name in ("_labels", "_lapack", "_quantiles", "_risk", "_roots", "_scores")
]
setup(
    ext_modules=[
        extension("_core", sorted(glob("src_cpp/**/*.cpp", recursive=True))),
        *cythonize(cython, language_level=3, build_dir="build"),
    ]
)
