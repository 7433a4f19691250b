# Short cuts over the CMake presets. Each target first installs what it lacks.
# ARGS goes to the benchmark, to pytest or to the linter: make bench ARGS="--threads 1"
# PART chooses among the slow suites or the benchmarks: make test-full PART="onnx vulkan"

# Debian's, which python3-venv belongs to, even if another comes first on the path.
PYTHON ?= /usr/bin/python3
export CMAKE_PREFIX_PATH := $(CURDIR)/.cache/onnxruntime$(addprefix :,$(CMAKE_PREFIX_PATH))
PYTEST = .venv/bin/pytest --numprocesses auto --dist worksteal

.PHONY: build build-tests build-aarch64 build-riscv64 build-windows demo test test-full lint format bench
.PHONY: contrib packages conda-package wheel bundle-gpu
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

contrib: build .cache/wgpu/installed
	@scripts/install-packages contrib
	@scripts/build-contrib build $(PART)

build-aarch64: .cache/aarch64/unpacked
	@scripts/install-packages product aarch64
	cmake --preset aarch64
	cmake --build --preset aarch64

build-riscv64: .cache/riscv64-debian-13/unpacked
	@scripts/install-packages product clang
	cmake --preset riscv64
	cmake --build --preset riscv64

build-windows: .cache/headers/unpacked
	@scripts/install-packages product windows
	cmake --preset windows
	cmake --build --preset windows

demo: build
	@scripts/install-packages demo
	@$(PYTHON) examples/demo/demo.py

test: build-tests contrib-test-build arm-test-build
	ctest --preset default
	$(PYTEST) -m "not slow" $(ARGS)

test-full: $(if $(PART),$(addprefix suite-,$(PART)),test $(addprefix suite-,$(SUITES)))

# clang-tidy reads the headers that the build generates.
lint: build-tests contrib-test-build arm-test-build
	@scripts/install-packages lint
	scripts/lint $(ARGS)

format: .venv/installed
	@scripts/install-packages lint
	scripts/lint --format $(ARGS)

bench: $(addprefix benchmark-,$(or $(PART),models))

packages: .venv/installed .cache/onnxruntime/fetched
	@scripts/install-packages product debian
	@scripts/build-packages $(ARGS)

conda-package: .venv/installed .cache/rattler-build/installed
	NANOBIND_FOLDER=$$(.venv/bin/python -m nanobind --cmake_dir)/.. \
	  .cache/rattler-build/bin/rattler-build build --recipe packaging/conda --channel conda-forge \
	  --output-dir build-conda $(ARGS)

wheel: .venv/installed .cache/onnxruntime/fetched
	@scripts/install-packages product portable-wheels
	@.venv/bin/python scripts/build-wheel $(ARGS)

bundle-gpu: build .venv/installed
	@scripts/install-packages bundle
	@PYTHONPATH=tests .venv/bin/python -m bench.gpu.pack $(ARGS)

# What the targets above install

.cache/aarch64/unpacked: scripts/packages/aarch64-libraries.txt
	@scripts/fetch-cross-libraries aarch64-libraries arm64 $(@D)
	@touch $@

# Debian 12 has no riscv64.
.cache/riscv64-debian-13/unpacked: scripts/packages/debian-13-libraries.txt
	@scripts/fetch-cross-libraries debian-13-libraries riscv64 $(@D) trixie
	@ln -sfn usr/lib $(@D)/lib
	@touch $@

.cache/headers/unpacked: scripts/packages/headers.txt
	@scripts/fetch-cross-libraries headers amd64 $(@D)
	@touch $@

.cache/rattler-build/installed:
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge rattler-build
	@touch $@

# Debian 12 has none. Without micromamba, the plugin webgpu only compiles.
.cache/wgpu/installed:
	-micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge \
	  wgpu-native=27.0.4.0 webgpu-headers && touch $@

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
