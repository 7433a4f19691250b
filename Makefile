# Short cuts over the CMake presets. Each target first installs what it lacks.
# ARGS goes to the benchmark, to pytest or to the linter: make bench ARGS="--threads 1"

# Debian's, which python3-venv belongs to, even if another comes first on the path.
PYTHON ?= /usr/bin/python3

.PHONY: build demo test test-full test-cpp test-python test-models bench lint format build-tests
.PHONY: test-opencl test-vulkan test-emulated test-onnx bench-bounded bench-int8 bench-opencl
.PHONY: bundle-gpu test-bundle
.PHONY: build-aarch64 build-aarch64-tests test-libraries
.PHONY: packages test-packaging bench-plugins record-abi
.PHONY: test-conformance test-tuning
.NOTPARALLEL:

# Progress goes to standard error, which leaves standard output to the demo and the benchmark.
build:
	@scripts/install-packages product
	@test -f build/build.ninja || cmake --preset default -DTENON_TESTS=OFF >&2
	@cmake --build --preset default --target product >&2

demo: build
	@scripts/install-packages demo
	@$(PYTHON) examples/demo/demo.py

test: test-cpp test-python

test-full: test test-models test-onnx test-opencl test-vulkan test-bundle test-emulated test-libraries
test-full: test-packaging

test-cpp: build-tests
	ctest --preset default

test-python: build-tests build-aarch64-tests .venv/installed
	.venv/bin/pytest --numprocesses auto -m "not slow" $(ARGS)

test-models: build build-aarch64-tests .venv/installed .venv-bench/installed
	@scripts/install-packages tests
	.venv-bench/bin/python -m bench.export
	.venv/bin/pytest tests/models $(ARGS)

test-onnx: build-tests .venv/installed
	.venv/bin/pytest tests/onnx tests/differential -m slow $(ARGS)

test-opencl: build-tests .venv/installed
	@scripts/install-packages clblast
	.venv/bin/pytest tests/opencl -m slow $(ARGS)

test-vulkan: build-tests .venv/installed
	.venv/bin/pytest tests/vulkan -m slow $(ARGS)

test-bundle: build-tests .venv/installed .venv-bench/installed
	.venv/bin/pytest tests/bench -m slow $(ARGS)

test-emulated: build-tests .venv/installed
	.venv/bin/pytest tests/operators -m slow $(ARGS)

test-libraries: build-tests build-aarch64-tests .venv/installed
	.venv/bin/pytest tests/libraries tests/llvm/test_cross_compilation.py -m slow $(ARGS)

test-packaging: build-tests .venv/installed
	@scripts/install-packages debian packaging-tests
	.venv/bin/pytest tests/packaging -m slow $(ARGS)

packages:
	@scripts/install-packages product debian
	@scripts/build-packages $(ARGS)

record-abi:
	@scripts/install-packages product python tests
	scripts/abi_record.py

.PHONY: bench-kernels
bench-kernels: build-tests
	@PYTHONPATH=build/python .venv/bin/python -m bench.scheduled_matmul $(ARGS)

bench-plugins: build
	@scripts/install-packages demo
	@$(PYTHON) -m bench.plugin_listing $(ARGS)

bench: build .venv-bench/peers-installed
	@.venv-bench/bin/python -m bench $(ARGS)

bench-bounded: build .venv-bench/installed
	@.venv-bench/bin/python -m bench.bounded $(ARGS)

bench-int8: build .venv-bench/installed
	@.venv-bench/bin/python -m bench.int8 $(ARGS)

bench-opencl: build .venv/installed
	@scripts/install-packages clblast
	@.venv/bin/python -m bench.opencl $(ARGS)

bundle-gpu: build .venv/installed
	@scripts/install-packages bundle
	@PYTHONPATH=tests .venv/bin/python -m bench.gpu.pack $(ARGS)

# clang-tidy reads the headers that the build generates.
lint: build-tests .venv/installed
	@scripts/install-packages lint
	scripts/lint $(ARGS)

format: .venv/installed
	@scripts/install-packages lint
	scripts/lint --format $(ARGS)

build-tests: .venv/installed
	@scripts/install-packages product tests bundle
	cmake --preset default -DTENON_TESTS=ON -DTENON_PYTHON=ON
	cmake --build --preset default

test-full: test-conformance test-tuning

test-tuning: build-tests .venv/installed
	.venv/bin/pytest tests/tuning -m slow $(ARGS)

test-conformance: build-tests .venv/installed
	.venv/bin/pytest --numprocesses auto tests/conformance tests/c -m slow $(ARGS)

.PHONY: wheel test-wheel test-python-full bench-calls
test-full: test-wheel test-python-full

wheel: .venv/installed
	@scripts/install-packages product wheel
	.venv/bin/pip wheel --no-deps --wheel-dir dist --config-settings cmake.define.TENON_CCACHE=ON .

test-wheel: build-tests
	@scripts/install-packages wheel
	.venv/bin/pytest tests/python/test_wheel.py $(ARGS)

test-python-full: build-tests .venv-bench/installed
	.venv/bin/pytest tests/python --ignore tests/python/test_wheel.py -m slow $(ARGS)

bench-calls: build-tests
	@PYTHONPATH=build/python .venv/bin/python -m bench.call_overhead $(ARGS)

build-aarch64 build-aarch64-tests: build-%: .cache/aarch64/unpacked
	@scripts/install-packages product aarch64
	cmake --preset $*
	cmake --build --preset $*

.cache/aarch64/unpacked: scripts/packages/aarch64-libraries.txt
	@scripts/fetch-aarch64-libraries $(@D)
	@touch $@

.venv-bench/peers-installed: requirements-peers.txt .venv-bench/installed
	@echo "Installing $< into $(@D)" >&2
	-@grep -v '^#' $< | xargs -n 1 $(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps
	@touch $@

.venv/installed: requirements.txt
.venv-bench/installed: requirements-bench.txt
.venv/installed .venv-bench/installed:
	@scripts/install-packages python
	@echo "Installing $^ into $(@D)" >&2
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $^
	@touch $@
