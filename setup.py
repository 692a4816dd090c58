"""Compiles every Cython kernel. All other settings are in pyproject.toml."""

from Cython.Build import cythonize
from setuptools import setup

setup(ext_modules=cythonize(["profgen/**/*.pyx", "symbolizer/**/*.pyx"], build_dir="build/c"))
