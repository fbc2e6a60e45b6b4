# Each target sets up what it needs in $(VENV).
#   make demo [DATA=graph.npz]   train a graph network; ARGS="--model gcn --device npu" changes it
#   make test [ARGS="-k hub"]    run the tests
#   make test-slow               run the largest cases, in 11 GiB of memory, and the other core counts
#   make test-packaging          try the other ways of installing, which build from scratch
#   make test-binding            run the NPU wheel under the real torch_npu, on a stand-in CANN
#   make test-device-code        check the kernels as device code, and their size, with clang 15
#   make test-aarch64, make test-old-x86, make test-sanitizers, make test-torch-2.7,
#   make test-binding-2.7: see docs/verification.md
#   make test-vllm               run vLLM's own sampler with and without the plug-in, in two versions
#   make bench [ARGS=...]        time the operators beside their peers
#   make figures                 run every benchmark and publish the results; make chart only does that
#   make docs                    build the manual into build/site
#   make lint, make build, make wheel; make model builds the host model ahead of the tests
PYTHON ?= python3
VENV ?= .venv
TORCH ?= torch==2.13.0
JOBS ?= 2
TCMALLOC ?= $(shell c++ -print-file-name=libtcmalloc_minimal.so.4)

BIN := $(abspath $(VENV))/bin
READY := $(VENV)/.ready
CXX_FILES = $(shell find csrc kernels tests benchmarks -name '*.cpp' -o -name '*.h')
export PATH := $(BIN):$(PATH)

.PHONY: test-device-code test-aarch64 test-old-x86 test-sanitizers test-torch-2.7 test-binding-2.7 test-vllm
.PHONY: demo test test-slow test-packaging test-binding bench figures chart docs lint build model wheel

demo: build
	"$(BIN)/python" examples/train_gat.py $(if $(DATA),"$(DATA)") $(ARGS)

test: build
	"$(BIN)/python" -m pytest -n $(JOBS) --dist worksteal $(ARGS)

test-slow: build
	"$(BIN)/python" -m pytest -m slow tests/ops $(ARGS)

test-packaging: $(READY)
	"$(BIN)/python" -m pytest -m slow tests/project/test_packaging.py $(ARGS)

test-binding: $(READY)
	"$(BIN)/python" -m pytest -m binding tests/torch_npu_binding $(ARGS)

test-device-code: $(READY)
	"$(BIN)/python" -m pytest -n $(JOBS) -m clang tests/device_code $(ARGS)

test-aarch64: $(READY)
	tests/hosts/aarch64.sh $(ARGS)

# Nehalem has no AVX, so any AVX instruction stops the emulator.
test-old-x86: build
	qemu-x86_64 -cpu Nehalem "$(BIN)/python" -m ascend_ragged check

test-torch-2.7:
	tests/hosts/torch-2.7.sh $(ARGS)

test-binding-2.7:
	tests/hosts/torch-2.7.sh -m binding tests/torch_npu_binding $(ARGS)

test-sanitizers: $(READY)
	tests/hosts/sanitizers.sh $(ARGS)

test-vllm: build
	tests/hosts/vllm.sh

bench: build
	test -f "$(TCMALLOC)"
	LD_PRELOAD="$(TCMALLOC)" "$(BIN)/python" benchmarks/run.py $(ARGS)

figures:
	$(MAKE) bench ARGS="--only cpu --json benchmarks/results/cpu.json $(ARGS)"
	"$(BIN)/python" benchmarks/run.py --only cpu --headlines --json benchmarks/results/glibc.json $(ARGS)
	$(MAKE) bench ARGS="--only model --json benchmarks/results/model.json $(ARGS)"
	$(MAKE) chart

chart: $(READY)
	"$(BIN)/python" -m pip install --quiet matplotlib
	"$(BIN)/python" benchmarks/report.py

docs: $(READY)
	"$(BIN)/mkdocs" build --strict

lint: $(READY)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	@echo clang-format; "$(BIN)/clang-format" --dry-run --Werror $(CXX_FILES)
	"$(BIN)/mypy"

build: $(READY)
	"$(BIN)/python" setup.py --quiet build_ext --inplace

model: $(READY)
	cd tests && "$(BIN)/python" -c "import npu_model; npu_model.enable()"

wheel: $(READY)
	ASCEND_RAGGED_LOCAL_VERSION=1 "$(BIN)/python" -m pip wheel --no-deps --wheel-dir dist .

$(READY): requirements-dev.txt
	test -x "$(BIN)/pip" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet "$(TORCH)"
	"$(BIN)/python" -m pip install --quiet -r requirements-dev.txt
	echo "$(CURDIR)/python" > "$$("$(BIN)/python" -c \
	  'import sysconfig; print(sysconfig.get_path("purelib"))')/ascend_ragged_source.pth"
	touch $@
