# The parts of `make bench`.

BENCHMARKS = models open cold applications provider pytorch language int8 quantize products operators cores opencl web kernels calls cache plugins

.PHONY: $(addprefix benchmark-,$(BENCHMARKS))

benchmark-%:
	$(error there is no part '$*'; the parts are $(BENCHMARKS))

benchmark-models: build .venv-bench/peers-installed
	@.venv-bench/bin/python -m bench $(ARGS)

benchmark-open: build .venv-bench/installed
	@.venv-bench/bin/python -m bench.open_sizes $(ARGS)

benchmark-cold: build-tests .venv-bench/installed
	@PYTHONPATH=build/python .venv-bench/bin/python -m bench.cold_start $(ARGS)

benchmark-applications: build-tests .venv-bench/applications-installed
	@.venv-bench/bin/python -m bench.applications $(ARGS)

benchmark-provider: build-tests .venv-bench/installed
	@PYTHONPATH=build/python .venv-bench/bin/python -m bench.provider $(ARGS)

benchmark-pytorch: build-tests .venv-bench/installed
	@PYTHONPATH=build/python .venv-bench/bin/python -m bench.pytorch $(ARGS)

benchmark-language: build-tests .venv-bench/installed
	@scripts/install-packages language
	@PYTHONPATH=build/python .venv-bench/bin/python -m bench.language $(ARGS)

benchmark-int8: build .venv-bench/installed
	@.venv-bench/bin/python -m bench.int8 $(ARGS)

benchmark-quantize: build-tests .venv-bench/peers-installed
	@scripts/install-packages samples
	@PYTHONPATH=build/python .venv-bench/bin/python -m bench.quantize $(ARGS)

benchmark-products: build-tests .venv-bench/installed
	@PYTHONPATH=build/python .venv-bench/bin/python -m bench.short_products $(ARGS)

benchmark-operators: build-tests
	@PYTHONPATH=build/python .venv/bin/python -m bench.operators $(ARGS)

benchmark-cores: build .venv-bench/installed
	@.venv-bench/bin/python -m bench.many_cores $(ARGS)

benchmark-opencl: build .venv/installed
	@scripts/install-packages clblast
	@.venv/bin/python -m bench.opencl $(ARGS)

benchmark-web: build .venv-bench/installed
	@scripts/install-packages tests
	@.venv-bench/bin/python -m bench.export --models mobilenet-v2 resnet18 minilm-l6 >&2
	@.venv-bench/bin/python -m bench.web $(ARGS)

benchmark-kernels: build-tests
	@PYTHONPATH=build/python .venv/bin/python -m bench.scheduled_matmul $(ARGS)

benchmark-calls: build-tests
	@PYTHONPATH=build/python .venv/bin/python -m bench.call_overhead $(ARGS)

benchmark-cache: build-tests
	@PYTHONPATH=build/python .venv/bin/python -m bench.cache_append $(ARGS)

benchmark-plugins: build
	@scripts/install-packages demo
	@$(PYTHON) -m bench.plugin_listing $(ARGS)
