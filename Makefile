# Every target sets up what it needs: a virtual environment with profgen built in place.
PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(shell find profgen symbolizer writers -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: demo test lint clean

demo: .venv/for-demo
	mkdir -p build
	$(BIN)/profgen --binary testdata/demo/app --perfscript testdata/demo/perf.txt.xz -o build/demo.prof
	$(BIN)/profgen show build/demo.prof

test: .venv/for-tests
	$(BIN)/pytest

lint: .venv/for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

clean:
	rm -rf .venv build dist *.egg-info
	find profgen symbolizer writers -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/for-demo: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q profgen symbolizer writers
	touch $@

.venv/for-tests: pyproject.toml setup.py $(KERNELS) | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	$(BIN)/python -m compileall -q profgen symbolizer writers
	touch $@ .venv/for-demo
