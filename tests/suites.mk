# The parts of `make test-full`, and the builds that only tests need.

SUITES = models applications language onnx opencl vulkan operators libraries tuning conformance packaging wheel python \
  pytorch contrib remote windows bundle random asan tsan fuzz

.PHONY: test-toolchain contrib-test-build arm-test-build arm-debian-13-build riscv-test-build asan-build tsan-build $(addprefix suite-,$(SUITES))

suite-%:
	$(error there is no part '$*'; the parts are $(SUITES))

contrib-test-build: build-tests
	@$(MAKE) --no-print-directory contrib PART=

arm-test-build: .cache/aarch64/unpacked
	@scripts/install-packages product aarch64
	cmake --preset aarch64-tests
	cmake --build --preset aarch64-tests

arm-debian-13-build: .cache/aarch64-debian-13/unpacked
	@scripts/install-packages product clang
	cmake --preset aarch64-debian-13
	cmake --build --preset aarch64-debian-13

.cache/aarch64-debian-13/unpacked: scripts/packages/debian-13-libraries.txt scripts/packages/debian-13-arm.txt
	@scripts/fetch-cross-libraries debian-13-libraries arm64 $(@D) trixie
	@scripts/fetch-cross-libraries debian-13-arm arm64 $(@D) trixie
	@ln -sfn usr/lib $(@D)/lib
	@touch $@

riscv-test-build: build-riscv64 .cache/qemu/unpacked

.cache/qemu/unpacked: scripts/packages/qemu.txt
	@scripts/fetch-cross-libraries qemu $$(dpkg --print-architecture) $(@D) trixie
	@touch $@

.cache/lintian/unpacked: scripts/packages/lintian.txt
	@scripts/fetch-cross-libraries lintian $$(dpkg --print-architecture) $(@D) trixie
	@touch $@

# Debian 12's has no cooperative matrices. Without micromamba, their tests are skipped.
.cache/lavapipe/installed:
	-micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge \
	  mesa-lavapipe=26.2 vulkan-validation-layers spirv-tools && touch $@

# That of Debian 13, which the opencl plugin works around. Without micromamba, its test is skipped.
.cache/pocl-6/installed:
	-micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge pocl-cpu=6.0 \
	  && touch $@

.cache/toolchain/installed: scripts/packages/conda-forge.txt requirements.txt
	@command -v micromamba >/dev/null || { echo "micromamba is missing; install it" >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --channel conda-forge --file $<
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement requirements.txt
	@touch $@

# The drivers, the browser and the runtime for AArch64 are still Debian's. The tests that are left
# out run the build on the system's C++ library, which is too old for it.
IN_TOOLCHAIN = micromamba run --prefix $(CURDIR)/.cache/toolchain
test-toolchain: export OCL_ICD_VENDORS = /etc/OpenCL/vendors
test-toolchain: export __EGL_VENDOR_LIBRARY_DIRS = /usr/share/glvnd/egl_vendor.d
test-toolchain: export TENON_BIN = build-toolchain/bin/tenon
test-toolchain: .cache/toolchain/installed .cache/wgpu/installed .cache/onnxruntime/fetched arm-test-build
	@scripts/install-packages tests bundle contrib
	$(IN_TOOLCHAIN) cmake --preset toolchain
	$(IN_TOOLCHAIN) cmake --build --preset toolchain
	$(IN_TOOLCHAIN) scripts/build-contrib build-toolchain
	$(IN_TOOLCHAIN) ctest --preset toolchain
	$(IN_TOOLCHAIN) $(subst .venv/bin/,,$(PYTEST)) -m "not slow" \
	  --override-ini "pythonpath=. build-toolchain/python tests scripts" \
	  --ignore tests/system/bench/test_gpu_bundle.py \
	  --deselect tests/system/packaging/test_provider.py::test_a_c_program_runs_a_model_on_tenon $(ARGS)

asan-build tsan-build: %-build:
	@scripts/install-packages product tests bundle sanitizers
	cmake --preset $*
	cmake --build --preset $*

suite-models: build-tests arm-test-build .cache/lavapipe/installed .venv-bench/installed
	.venv-bench/bin/python -m bench.export
	$(PYTEST) tests/system/models --ignore tests/system/models/test_applications.py $(ARGS)

suite-applications: build-tests .venv-bench/applications-installed
	.venv-bench/bin/python -m bench.applications.files
	$(PYTEST) tests/system/models/test_applications.py $(ARGS)

suite-language: build-tests arm-test-build .venv-bench/installed
	.venv-bench/bin/python -m bench.language.reference
	.venv/bin/pytest tests/system/language tests/plugins/gguf tests/python/test_language_model.py -m slow -rPs $(ARGS)

suite-onnx: build-tests
	$(PYTEST) tests/plugins/onnx tests/system/differential -m slow $(ARGS)

suite-opencl: build-tests .cache/pocl-6/installed
	@scripts/install-packages clblast
	$(PYTEST) tests/plugins/opencl -m slow $(ARGS)

suite-vulkan: build-tests .cache/lavapipe/installed
	$(PYTEST) tests/plugins/vulkan -m slow $(ARGS)

suite-operators: build-tests arm-test-build riscv-test-build
	$(PYTEST) tests/system/operators tests/system/quantized tests/tools/quantize \
	  tests/plugins/cuda tests/sdk -m slow $(ARGS)

# The test that the second run leaves out links Debian 12's shared library.
suite-libraries: build-tests arm-test-build arm-debian-13-build riscv-test-build
	$(PYTEST) tests/plugins/libraries tests/plugins/llvm -m slow $(ARGS)
	TENON_AARCH64_BIN=build-aarch64-debian-13/bin/tenon TENON_AARCH64_ROOT=.cache/aarch64-debian-13 \
	  $(PYTEST) tests/plugins/libraries -k "compute_library and not own_scheduler" $(ARGS)

suite-conformance: build-tests
	$(PYTEST) tests/tools/conformance tests/tools/cli tests/plugins/c tests/system/vendor -m slow $(ARGS)

suite-contrib: contrib-test-build .venv-bench/installed
	@scripts/install-packages samples
	.venv-bench/bin/python -m bench.export --models mobilenet-v2 resnet18 minilm-l6
	$(PYTEST) tests/contrib -m slow $(ARGS)

suite-random: contrib-test-build
	$(PYTEST) tests/system/random_graphs -m slow $(ARGS)

suite-pytorch: build-tests .venv-bench/installed
	$(subst .venv/,.venv-bench/,$(PYTEST)) tests/pytorch $(ARGS)

suite-remote: build-tests arm-test-build .venv-bench/installed
	@scripts/install-packages remote
	.venv-bench/bin/python -m bench.export --models resnet18
	$(PYTEST) tests/tools/serve -m slow $(ARGS)

suite-windows: build-tests build-windows .venv-bench/installed
	@scripts/install-packages wine
	.venv-bench/bin/python -m bench.export --models mobilenet-v2
	$(PYTEST) tests/system/windows $(ARGS)

# The next five run one test at a time: theirs share a long build, or time kernels.
suite-tuning: build-tests
	.venv/bin/pytest tests/tools/tune -m slow $(ARGS)

suite-packaging: build-tests .cache/lintian/unpacked
	@scripts/install-packages debian packaging-tests
	.venv/bin/pytest tests/system/packaging -m slow $(ARGS)

suite-wheel: build-tests
	@scripts/install-packages wheel portable-wheels
	.venv/bin/pytest tests/python/test_wheel.py tests/python/test_portable_wheels.py $(ARGS)

suite-python: build-tests .venv-bench/installed
	.venv/bin/pytest tests/python --ignore-glob "*/test_*wheel*.py" \
	  --ignore tests/python/test_language_model.py -m slow $(ARGS)

suite-bundle: build-tests .venv-bench/installed
	.venv/bin/pytest tests/system/bench -m slow $(ARGS)

# A sanitizer's usual exit status is that of a refusal, which some tests expect. The LLVM in a
# driver replaces a thread's signal stack, which the sanitizer would then free as its own.
suite-asan suite-fuzz: export ASAN_OPTIONS = abort_on_error=1:use_sigaltstack=0
suite-asan suite-fuzz: export UBSAN_OPTIONS = abort_on_error=1:print_stacktrace=1
suite-asan suite-fuzz: export LSAN_OPTIONS = suppressions=$(CURDIR)/tests/leaks.supp:print_suppressions=0
suite-asan suite-fuzz: export TENON_BIN = build-asan/bin/tenon

suite-asan: asan-build arm-test-build .venv/installed
	ctest --preset asan
	$(PYTEST) -m "not slow and not unsanitized" --ignore tests/python --ignore tests/contrib $(ARGS)

suite-fuzz: asan-build .venv/installed
	$(PYTEST) tests/system/fuzz -rP $(ARGS)

suite-tsan: export TSAN_OPTIONS = suppressions=$(CURDIR)/tests/races.supp
suite-tsan: tsan-build
	ctest --preset tsan
