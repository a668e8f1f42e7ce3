PYTHON ?= python3
BIN := .venv/bin
INSTALLER ?= $(BIN)/python -m pip install --disable-pip-version-check --no-compile
PIP := $(INSTALLER) --quiet --constraint constraints.txt
# Bytecode is written as modules are first used: most of torch never is.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test check kafka faults

install: .venv/.everything  ## serving, kafka, train and test extras

demo: .venv/.serving  ## a synthetic ward on a live display
	$(BIN)/wardwatch demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

check: install  ## style, types and layering
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: install  ## a real broker on loopback; needs Java 17 and Maven
	$(BIN)/wardwatch kafka broker

faults: install  ## 50 random faults on a real broker
	$(BIN)/wardwatch kafka faults --count 50

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.serving: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/.everything: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[kafka,train,test]'
	touch $@ .venv/.serving
