PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup setup-gpu demo test lint benchmarks

setup: $(READY)

# torch goes first and alone, so that no other package chooses its version.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Both FAISS wheels provide the same module, so one must go before the other comes.
setup-gpu: setup
	$(BIN)/pip uninstall --yes faiss-cpu
	$(BIN)/pip install faiss-gpu

demo: setup
	$(BIN)/python train.py --config configs/demo.yaml --out runs/demo
	$(BIN)/python eval.py score runs/demo --rotate
	$(BIN)/python eval.py invariance runs/demo --shapes 40

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: setup
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmarks]'
	$(BIN)/python benchmarks/knn.py
	$(BIN)/python benchmarks/spectral.py
	$(BIN)/python benchmarks/predict.py
