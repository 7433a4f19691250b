# Short cuts over the CMake presets. Each target first installs what it lacks.
# ARGS goes to the benchmark, to pytest or to the linter: make bench ARGS="--threads 1"
# PART chooses among the slow suites or the benchmarks: make test-full PART="onnx vulkan"

# Debian's, which python3-venv belongs to, even if another comes first on the path.
PYTHON ?= /usr/bin/python3
export CMAKE_PREFIX_PATH := $(CURDIR)/.cache/onnxruntime$(addprefix :,$(CMAKE_PREFIX_PATH))
PYTEST = .venv/bin/pytest --numprocesses auto --dist worksteal

.PHONY: build build-tests build-aarch64 build-riscv64 demo test test-full lint format bench
.PHONY: packages wheel bundle-gpu
.NOTPARALLEL:

# Progress goes to standard error, which leaves standard output to the demo and the benchmark.
build:
	@scripts/install-packages product
	@test -f build/build.ninja || cmake --preset default -DTENON_TESTS=OFF >&2
	@cmake --build --preset default --target product >&2

include tests/suites.mk bench/parts.mk

build-tests: .venv/installed .cache/onnxruntime/fetched
	@scripts/install-packages product tests bundle
	cmake --preset default -DTENON_TESTS=ON -DTENON_PYTHON=ON
	cmake --build --preset default

build-aarch64: .cache/aarch64/unpacked
	@scripts/install-packages product aarch64
	cmake --preset aarch64
	cmake --build --preset aarch64

build-riscv64: .cache/riscv64/unpacked
	@scripts/install-packages product riscv64
	cmake --preset riscv64
	cmake --build --preset riscv64

demo: build
	@scripts/install-packages demo
	@$(PYTHON) examples/demo/demo.py

test: build-tests arm-test-build
	ctest --preset default
	$(PYTEST) -m "not slow" $(ARGS)

test-full: $(if $(PART),$(addprefix suite-,$(PART)),test $(addprefix suite-,$(SUITES)))

# clang-tidy reads the headers that the build generates.
lint: build-tests arm-test-build
	@scripts/install-packages lint
	scripts/lint $(ARGS)

format: .venv/installed
	@scripts/install-packages lint
	scripts/lint --format $(ARGS)

bench: $(addprefix benchmark-,$(or $(PART),models))

packages: .cache/onnxruntime/fetched
	@scripts/install-packages product debian
	@scripts/build-packages $(ARGS)

wheel: .venv/installed .cache/onnxruntime/fetched
	@scripts/install-packages product wheel
	.venv/bin/pip wheel --no-deps --wheel-dir dist --config-settings cmake.define.TENON_CCACHE=ON .

bundle-gpu: build .venv/installed
	@scripts/install-packages bundle
	@PYTHONPATH=tests .venv/bin/python -m bench.gpu.pack $(ARGS)

# What the targets above install

.cache/aarch64/unpacked: scripts/packages/aarch64-libraries.txt
	@scripts/fetch-cross-libraries aarch64-libraries arm64 $(@D)
	@touch $@

# Debian 12 has no riscv64.
.cache/riscv64/unpacked: scripts/packages/riscv64-libraries.txt
	@scripts/fetch-cross-libraries riscv64-libraries riscv64 $(@D) trixie
	@ln -sfn usr/lib $(@D)/lib
	@touch $@

.cache/onnxruntime/fetched:
	@scripts/fetch-onnxruntime-headers $(@D)

.venv-bench/peers-installed: requirements-peers.txt .venv-bench/installed
	@echo "Installing $< into $(@D)" >&2
	-@grep -v '^#' $< | xargs -n 1 $(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps
	@touch $@

.venv-bench/applications-installed: requirements-applications.txt .venv-bench/installed
	@echo "Installing $< into $(@D)" >&2
	@$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps --requirement $<
	@touch $@

.venv/installed: requirements.txt
.venv-bench/installed: requirements-bench.txt
.venv/installed .venv-bench/installed:
	@scripts/install-packages python
	@echo "Installing $^ into $(@D)" >&2
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $^
	@touch $@
