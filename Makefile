PYTHON ?= python3
BIN := .venv/bin
CORE := .venv/.core
READY := .venv/.ready
LOWEST := .peers/lowest
PYTORCH3D := .peers/pytorch3d
PARSERS ?= ply pcd ptx colmap glb off obj stl text las bin npy npz gns model calibration frames labels

.PHONY: setup setup-gpu demo docs test test-lowest test-open3d test-pytorch3d fuzz lint benchmarks gpu-check

setup: $(READY)

# torch goes first and alone, so that no other package chooses its version.
$(CORE): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(READY): $(CORE)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,docs,sim,materials,pusht,ros,rasters,cluster]'
	touch $@

# Both FAISS wheels provide the same module, so one must go before the other comes.
setup-gpu: setup
	$(BIN)/pip uninstall --yes faiss-cpu
	$(BIN)/pip install faiss-gpu

# This one installs nothing, because machines with a card often come with their own torch.
gpu-check:
	$(PYTHON) -c 'import torch, triton; assert torch.cuda.is_available(), "torch finds no CUDA card"'
	$(PYTHON) -m pytest --noconftest tests/ops/test_gpu_kernels.py tests/device/check_ops.py
	PYTHONPATH=. $(PYTHON) benchmarks/gpu.py

demo: $(CORE)
	$(BIN)/pcloud demo

docs: setup
	$(BIN)/mkdocs build --strict

# Idle threads must sleep, or each worker would spin on the other's core.
test: setup
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The oldest release that pyproject.toml allows of each required dependency. Its torch brings CUDA.
test-lowest: setup
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --only-binary :all: pyproject.toml > $(LOWEST)/lowest.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/lowest.txt \
		--editable '.[sim,materials,pusht,ros,rasters,cluster,graphs]' hatchling hypothesis pytest-xdist
	NUMBA_CACHE_DIR=$(CURDIR)/$(LOWEST)/numba OMP_WAIT_POLICY=passive $(LOWEST)/bin/pytest --numprocesses 2 --dist loadfile

# Here and below the library is imported first, so that a broken one fails instead of skipping its tests.
test-open3d: setup
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[open3d]'
	$(BIN)/python -c 'import open3d'
	$(BIN)/pytest tests/io/ecosystem/test_open3d.py tests/io/rgbd/test_lifting.py tests/cli/test_view.py tests/examples/test_table_scene.py

test-pytorch3d: setup $(PYTORCH3D)/exposed/pytorch3d
	PYTHONPATH=$(PYTORCH3D)/exposed $(BIN)/python -c 'import pytorch3d.structures'
	PYTHONPATH=$(PYTORCH3D)/exposed $(BIN)/pytest tests/io/ecosystem/test_pytorch3d.py
	$(BIN)/python benchmarks/against_pytorch3d.py $(PYTORCH3D)/bin/python

# This build brings its own Python and torch. The link shows .venv the one package, whose
# structures are pure Python.
$(PYTORCH3D)/exposed/pytorch3d:
	micromamba create --yes --prefix ./$(PYTORCH3D) --override-channels --channel conda-forge 'pytorch3d=0.7.4=cpu*'
	mkdir -p $(@D)
	ln -s "$$($(PYTORCH3D)/bin/python -c 'import pytorch3d; print(pytorch3d.__path__[0])')" $@

# Ten minutes for each parser, or only for PARSERS="ply pcd".
fuzz: setup
	$(BIN)/pip install --quiet atheris
	for name in $(PARSERS); do $(BIN)/python -m tests.fuzz.search $$name || exit; done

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
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/kmip.py
	$(BIN)/python benchmarks/scenes.py step
	$(BIN)/python benchmarks/grf.py
	$(BIN)/python benchmarks/hubs.py
	$(BIN)/python benchmarks/interlacer.py
