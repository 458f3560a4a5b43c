# make install | demo | test | test-cuda | test-checked | lint | benchmark | paper [REPLICAS=640]
PYTHON := $(shell cat .python-version)
# uv finds or downloads that Python. Without a working uv on PATH, one is installed into .uv.
BOOTSTRAPPED_UV := $(shell uv --version >/dev/null 2>&1 || echo .uv/bin/uv)
UV := $(or $(BOOTSTRAPPED_UV),uv)
PIP_INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv
BIN := $(CURDIR)/.venv/bin
RANKS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
RUN = "$(BIN)/mpirun" -n $(RANKS) "$(BIN)/python" -m csrlm.mpi_run
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
CHECKED_TESTS := unit/kernels $(foreach name,growth equilibrium termination,validation/test_$(name).py)
REPLICAS ?= 6400
PAPER_JOBS := k2_yz k2_xx k10_yz k10_xx
# A quick form has files of its own, because a run on the full files would complete those.
PAPER_DIR := results$(if $(filter-out 6400,$(REPLICAS)),/replicas-$(REPLICAS))

.PHONY: install demo test test-cuda test-checked lint paper benchmark

install: .venv/installed

# Outside the checkout, because pyenv refuses to start any Python here while it lacks the pinned version.
.uv/bin/uv:
	@log=$$(cd / && python3 -m venv "$(CURDIR)/.uv" 2>&1 && "$(CURDIR)/.uv/bin/pip" install --quiet uv 2>&1) || \
	  { printf '%s\n' "Install uv (https://docs.astral.sh/uv/), or a python3 with venv and pip." "$$log" >&2; exit 1; }

.venv/pyvenv.cfg: | $(BOOTSTRAPPED_UV)
	@log=$$($(UV) venv --python $(PYTHON) --seed .venv 2>&1) || \
	  { printf '%s\n' "Install Python $(PYTHON): uv could neither find nor download it." "$$log" >&2; exit 1; }

.venv/installed: .python-version pyproject.toml setup.py $(wildcard cython/* csrlm/kernels/*.pxd) | .venv/pyvenv.cfg $(BOOTSTRAPPED_UV)
	@.venv/bin/python --version | grep -qF " $(PYTHON)." || \
	  { echo "Remove .venv and run make again: it does not have Python $(PYTHON)." >&2; exit 1; }
	$(PIP_INSTALL) --reinstall-package csrlm --editable '.[mpich]'
	@# In the directory above a clone named csrlm, Python would take the clone for the package.
	echo "$(CURDIR)" > "$$(echo .venv/lib/python*/site-packages)/csrlm-checkout.pth"
	touch $@

# The tools of an extra, without building the kernels again.
.venv/extra-%: pyproject.toml | install
	$(PIP_INSTALL) --requirements pyproject.toml --extra $*
	touch $@

demo: install
	$(RUN) jobs/quick.toml
	.venv/bin/csrlm-analyze table results/quick.h5 --N 1024
	.venv/bin/csrlm-analyze report results/quick.h5

test: install .venv/extra-test
	.venv/bin/python -m pytest -n 2

# The CUDA back end, on a GPU or else emulated by Numba. That needs an older NumPy, and so its own environment.
.venv/cuda/installed: pyproject.toml | install
	$(UV) venv --quiet --clear --python $(PYTHON) .venv/cuda
	echo "numpy<2.6" | $(UV) pip install --quiet --compile-bytecode --python .venv/cuda --override - \
	  --requirements pyproject.toml --extra cuda --extra mpich --extra test --group emulator
	touch $@

test-cuda: install .venv/cuda/installed
	PYTHONPATH="$(CURDIR):$(CURDIR)/analysis" .venv/cuda/bin/python -m pytest -n 2 --dist loadfile tests/cuda

# The kernels with Cython's bounds checks, AddressSanitizer and UBSan, built apart from the installed ones.
test-checked: install .venv/extra-test
	rm -rf build/sanitized && mkdir -p build/sanitized
	cp -r setup.py pyproject.toml README.md csrlm cython jobs analysis build/sanitized
	rm -f build/sanitized/csrlm/kernels/*.so
	CSRLM_CHECKED=1 CFLAGS="$(SANITIZE)" LDFLAGS="$(SANITIZE)" \
	  $(PIP_INSTALL) --no-cache --no-deps --target build/sanitized/site build/sanitized
	cd build/sanitized/site && LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
	  "$(BIN)/python" -m pytest -s $(CHECKED_TESTS:%="$(CURDIR)/tests/%")

benchmark: install
	.venv/bin/python benchmarks/speed.py

lint: install .venv/extra-lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint cython/*.pyx cython/*.pxd cython/*.pxi csrlm/kernels/*.pxd
	PYTHONPATH=analysis .venv/bin/lint-imports --no-cache --no-logo
	.venv/bin/mypy

paper: install
	for job in $(PAPER_JOBS); do \
	  $(RUN) jobs/$$job.toml --set replicas=$(REPLICAS) --output $(PAPER_DIR)/$$job.h5 || exit; \
	done
	.venv/bin/csrlm-analyze paper $(PAPER_JOBS:%=$(PAPER_DIR)/%.h5) --output $(PAPER_DIR)/paper
