PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := htkio gmm mllr tracking htkadapt

.PHONY: demo test lint benchmark gpu install

demo: install
	$(BIN)/htkadapt demo

test: install
	$(BIN)/python -m pytest -q

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: install
	$(BIN)/python -m benchmarks

gpu: install
	$(BIN)/python -m benchmarks.gpu

install: $(VENV)/installed
	@$(BIN)/python -m compileall -q $(PACKAGES)

$(VENV)/installed: pyproject.toml requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -r requirements-dev.txt -e .
	touch $@
