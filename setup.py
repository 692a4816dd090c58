"""Compiles every Cython kernel. All other settings are in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Cython's support code is larger than any kernel, so it is compiled once, into this module.
SUPPORT = "profgen.base._cython_support"
FLAGS = ["-O2", "-g0"]
PACKAGES = ["profgen", "symbolizer", "writers"]

kernels = sorted(path for package in PACKAGES for path in Path(package).rglob("*.pyx"))
extensions = [
    *(Extension("*", [str(path)], extra_compile_args=FLAGS) for path in kernels),
    Extension(SUPPORT, ["build/c/_cython_support.c"], extra_compile_args=FLAGS),
]
os.makedirs("build/c", exist_ok=True)
setup(
    ext_modules=cythonize(extensions, build_dir="build/c", shared_utility_qualified_name=SUPPORT),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
