# Short cuts over the CMake presets. Each target first installs what it lacks.
# ARGS goes to the benchmark, to pytest or to the linter: make bench ARGS="--threads 1"

# Debian's, which python3-venv belongs to, even if another comes first on the path.
PYTHON ?= /usr/bin/python3
PYTEST = .venv/bin/pytest --numprocesses auto --dist worksteal

SLOW_PARTS = $(addprefix test-,models onnx opencl vulkan emulated libraries tuning conformance \
  packaging wheel python-full bundle random asan tsan fuzz)
BENCHMARKS = bench $(addprefix bench-,bounded int8 opencl kernels calls plugins)

.PHONY: build build-tests build-aarch64 build-aarch64-tests build-asan build-tsan demo
.PHONY: test test-cpp test-python test-full $(SLOW_PARTS) $(BENCHMARKS)
.PHONY: lint format packages wheel bundle-gpu record-abi
.NOTPARALLEL:

# Building

# Progress goes to standard error, which leaves standard output to the demo and the benchmark.
build:
	@scripts/install-packages product
	@test -f build/build.ninja || cmake --preset default -DTENON_TESTS=OFF >&2
	@cmake --build --preset default --target product >&2

build-tests: .venv/installed
	@scripts/install-packages product tests bundle
	cmake --preset default -DTENON_TESTS=ON -DTENON_PYTHON=ON
	cmake --build --preset default

build-aarch64 build-aarch64-tests: build-%: .cache/aarch64/unpacked
	@scripts/install-packages product aarch64
	cmake --preset $*
	cmake --build --preset $*

build-asan build-tsan: build-%:
	@scripts/install-packages product tests bundle sanitizers
	cmake --preset $*
	cmake --build --preset $*

demo: build
	@scripts/install-packages demo
	@$(PYTHON) examples/demo/demo.py

packages:
	@scripts/install-packages product debian
	@scripts/build-packages $(ARGS)

wheel: .venv/installed
	@scripts/install-packages product wheel
	.venv/bin/pip wheel --no-deps --wheel-dir dist --config-settings cmake.define.TENON_CCACHE=ON .

bundle-gpu: build .venv/installed
	@scripts/install-packages bundle
	@PYTHONPATH=tests .venv/bin/python -m bench.gpu.pack $(ARGS)

# Testing

test: test-cpp test-python

test-cpp: build-tests
	ctest --preset default

test-python: build-tests build-aarch64-tests
	$(PYTEST) -m "not slow" $(ARGS)

test-full: test $(SLOW_PARTS)

test-models: build build-aarch64-tests .venv/installed .venv-bench/installed
	@scripts/install-packages tests
	.venv-bench/bin/python -m bench.export
	$(PYTEST) tests/system/models $(ARGS)

test-onnx: build-tests
	$(PYTEST) tests/plugins/onnx tests/system/differential -m slow $(ARGS)

test-opencl: build-tests
	@scripts/install-packages clblast
	$(PYTEST) tests/plugins/opencl -m slow $(ARGS)

test-vulkan: build-tests
	$(PYTEST) tests/plugins/vulkan -m slow $(ARGS)

test-emulated: build-tests
	$(PYTEST) tests/system/operators -m slow $(ARGS)

test-libraries: build-tests build-aarch64-tests
	$(PYTEST) tests/plugins/libraries tests/plugins/llvm/test_cross_compilation.py -m slow $(ARGS)

test-conformance: build-tests
	$(PYTEST) tests/tools/conformance tests/plugins/c -m slow $(ARGS)

test-random: build-tests
	$(PYTEST) tests/system/random_graphs -m slow $(ARGS)

# The next five run one test at a time: theirs share a long build, or time kernels.
test-tuning: build-tests
	.venv/bin/pytest tests/tools/tune -m slow $(ARGS)

test-packaging: build-tests
	@scripts/install-packages debian packaging-tests
	.venv/bin/pytest tests/system/packaging -m slow $(ARGS)

test-wheel: build-tests
	@scripts/install-packages wheel
	.venv/bin/pytest tests/python/test_wheel.py $(ARGS)

test-python-full: build-tests .venv-bench/installed
	.venv/bin/pytest tests/python --ignore tests/python/test_wheel.py -m slow $(ARGS)

test-bundle: build-tests .venv-bench/installed
	.venv/bin/pytest tests/system/bench -m slow $(ARGS)

# A sanitizer's usual exit status is that of a refusal, which some tests expect. The LLVM in a
# driver replaces a thread's signal stack, which the sanitizer would then free as its own.
test-asan test-fuzz: export ASAN_OPTIONS = abort_on_error=1:use_sigaltstack=0
test-asan test-fuzz: export UBSAN_OPTIONS = abort_on_error=1:print_stacktrace=1
test-asan test-fuzz: export LSAN_OPTIONS = suppressions=$(CURDIR)/tests/leaks.supp:print_suppressions=0
test-asan test-fuzz: export TENON_BIN = build-asan/bin/tenon

test-asan: build-asan build-aarch64-tests .venv/installed
	ctest --preset asan
	$(PYTEST) -m "not slow and not unsanitized" --ignore tests/python $(ARGS)

test-fuzz: build-asan .venv/installed
	$(PYTEST) tests/system/fuzz -rP $(ARGS)

test-tsan: export TSAN_OPTIONS = suppressions=$(CURDIR)/tests/races.supp
test-tsan: build-tsan
	ctest --preset tsan

# clang-tidy reads the headers that the build generates.
lint: build-tests build-aarch64-tests
	@scripts/install-packages lint
	scripts/lint $(ARGS)

format: .venv/installed
	@scripts/install-packages lint
	scripts/lint --format $(ARGS)

record-abi:
	@scripts/install-packages product python tests
	scripts/abi_record.py

# Benchmarks

bench: build .venv-bench/peers-installed
	@.venv-bench/bin/python -m bench $(ARGS)

bench-bounded bench-int8: bench-%: build .venv-bench/installed
	@.venv-bench/bin/python -m bench.$* $(ARGS)

bench-opencl: build .venv/installed
	@scripts/install-packages clblast
	@.venv/bin/python -m bench.opencl $(ARGS)

bench-kernels: build-tests
	@PYTHONPATH=build/python .venv/bin/python -m bench.scheduled_matmul $(ARGS)

bench-calls: build-tests
	@PYTHONPATH=build/python .venv/bin/python -m bench.call_overhead $(ARGS)

bench-plugins: build
	@scripts/install-packages demo
	@$(PYTHON) -m bench.plugin_listing $(ARGS)

# What the targets above install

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
