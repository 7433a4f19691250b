"""The plugin's own declarations of cuBLASLt, against NVIDIA's header."""

from pathlib import Path

from support.nvidia_headers import (
    check_declarations,
    constant_checks,
    function_checks,
    needs_headers,
)

PLUGIN = Path(__file__).resolve().parents[3] / "plugins" / "cublas"

CHECKS = """
using namespace tenon::cublas;
MEANS(Status, cublasStatus_t) MEANS(DataType, cudaDataType) MEANS(ComputeType, cublasComputeType_t)
MEANS(Operation, int32_t) MEANS(Epilogue, uint32_t) MEANS(ReductionScheme, uint32_t)
MEANS(LayoutAttribute, cublasLtMatrixLayoutAttribute_t)
MEANS(MatmulAttribute, cublasLtMatmulDescAttributes_t)
MEANS(PreferenceAttribute, cublasLtMatmulPreferenceAttributes_t)
MEANS(LibraryHandle, cublasLtHandle_t) MEANS(LayoutHandle, cublasLtMatrixLayout_t)
MEANS(MatmulHandle, cublasLtMatmulDesc_t) MEANS(PreferenceHandle, cublasLtMatmulPreference_t)
MEANS(StreamHandle, cudaStream_t)
MEANS(Algorithm, cublasLtMatmulAlgo_t) MEANS(HeuristicResult, cublasLtMatmulHeuristicResult_t)
AT(HeuristicResult, algo, cublasLtMatmulHeuristicResult_t, algo)
EQUAL(DataType::R32F, CUDA_R_32F) EQUAL(DataType::R16F, CUDA_R_16F)
EQUAL(DataType::R16BF, CUDA_R_16BF) EQUAL(ComputeType::F32, CUBLAS_COMPUTE_32F)
EQUAL(ComputeType::F32FastTf32, CUBLAS_COMPUTE_32F_FAST_TF32)
"""
PREFIXES = {
    "Status": "CUBLAS_STATUS_",
    "Operation": "CUBLAS_OP_",
    "Epilogue": "CUBLASLT_EPILOGUE_",
    "ReductionScheme": "CUBLASLT_REDUCTION_SCHEME_",
    "LayoutAttribute": "CUBLASLT_MATRIX_LAYOUT_",
    "MatmulAttribute": "CUBLASLT_MATMUL_DESC_",
    "PreferenceAttribute": "CUBLASLT_MATMUL_PREF_",
}


@needs_headers("cublasLt.h")
def test_symbols_signatures_constants_and_layouts_are_nvidias(tenon_binary):
    header = (PLUGIN / "runtime" / "api.h").read_text()
    checks = [CHECKS, *function_checks("Api", header), *constant_checks(header, PREFIXES)]
    check_declarations(tenon_binary, PLUGIN, ["cublasLt.h", "runtime/api.h"], checks)
