# For conda-forge. `make conda-package` builds it.
context:
  version: "0.1.0"

package:
  name: tenon-compiler
  version: ${{ version }}

source:
  - path: ../..
  # A feedstock names nanobind 3.1 under `host` instead, where conda-forge has that release.
  - path: ${{ env.get("NANOBIND_FOLDER") }}
    target_directory: nanobind
    use_gitignore: false

build:
  number: 0
  skip: not linux or not x86_64
  script:
    - >-
      cmake -S . -B out -GNinja ${CMAKE_ARGS}
      -DCMAKE_INSTALL_LIBDIR=lib -DONNX_PROTO="$SP_DIR/onnx/onnx.proto"
      -DTENON_TESTS=OFF -DTENON_PROVIDER=ON
      -DTENON_PLUGIN_DNNL=ON -DTENON_PLUGIN_LLVM=ON -DTENON_PLUGIN_ONNX=ON
      -DTENON_PLUGIN_OPENCL=ON -DTENON_PLUGIN_TORCH=ON -DTENON_PLUGIN_VULKAN=ON
      -DTENON_PYTHON=ON -DPython_EXECUTABLE="$PYTHON" -Dnanobind_DIR="$PWD/nanobind/cmake"
      -DTENON_PYTHON_INSTALL_DIR="${SP_DIR#"$PREFIX"/}"
    - cmake --build out --parallel "$CPU_COUNT"
    - cmake --install out

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake
    - ninja
    - pkg-config
  host:
    - cli11
    - dlpack
    - flatbuffers
    - fmt
    - glslang
    - libprotobuf
    - libvulkan-headers
    - libxml2-devel
    - libzip
    - lld ==${{ llvm }}
    - llvm-openmp
    - llvmdev ==${{ llvm }}
    - nlohmann_json
    - numpy
    - onednn * omp*
    - onnx
    - onnxruntime-cpp >=1.24 *cpu
    - opencl-headers
    - python
    - spirv-tools
    - tomlplusplus
    - xxhash
    - zlib
    - zstd
  run:
    # llvmdev does not ask for it.
    - libllvm${{ (llvm | split("."))[0] }} ==${{ llvm }}
    - libvulkan-loader
    - ml_dtypes
    - ocl-icd
    - python
  # Only files of theirs are read: a schema and C headers.
  ignore_run_exports:
    from_package: [onnx, onnxruntime-cpp]

tests:
  - files:
      source: [examples/demo/]
    script:
      - tenon verify examples/demo/digits.onnx -i examples/demo/sample.npy
      - tenon plugins check llvm --quick
      - python -c "import tenon; tenon.compile('examples/demo/digits.onnx'); tenon.provider.library_path()"

about:
  summary: A compiler for machine-learning models whose targets are plugins
  license: Apache-2.0
  license_file: LICENSE
