// The part of cuBLASLt's API that the plugin uses, as of CUDA 12.0. Names of constants are
// cublasLt.h's without their prefixes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tenon/sdk/vendor_library.h"

namespace tenon::cublas {

enum class Status : int { Success = 0 };
enum class DataType : int { R32F = 0, R16F = 2, R16BF = 14 };
enum class ComputeType : int { F32 = 68, F32FastTf32 = 77 };
enum class Operation : int { N = 0, T = 1 };
enum class Epilogue : int { Default = 1, Bias = 4, Gelu = 32, GeluBias = 36 };
enum class ReductionScheme : int { ComputeType = 2 };
enum class LayoutAttribute : int { BatchCount = 5, StridedBatchOffset = 6 };
enum class MatmulAttribute : int { Transa = 3, Transb = 4, Epilogue = 7, BiasPointer = 8 };
enum class PreferenceAttribute : int {
  MaxWorkspaceBytes = 1,
  ReductionSchemeMask = 3,
  MinAlignmentABytes = 5,
  MinAlignmentBBytes = 6,
  MinAlignmentCBytes = 7,
  MinAlignmentDBytes = 8,
};

using LibraryHandle = struct OpaqueLibrary*;
using LayoutHandle = struct OpaqueLayout*;
using MatmulHandle = struct OpaqueMatmul*;
using PreferenceHandle = struct OpaquePreference*;
using StreamHandle = struct OpaqueStream*;

struct Algorithm {
  std::array<uint64_t, 8> data{};
};

struct HeuristicResult {
  Algorithm algo;
  size_t workspace_size = 0;
  Status state = Status::Success;
  float waves_count = 0;
  std::array<int, 4> reserved{};
};

struct Api {
  sdk::VendorLibrary library;

  Status (*create)(LibraryHandle* handle) = library.find("cublasLtCreate");
  const char* (*status_string)(Status status) = library.find("cublasLtGetStatusString");

  Status (*create_layout)(LayoutHandle* layout, DataType type, uint64_t rows, uint64_t columns,
                          int64_t pitch) = library.find("cublasLtMatrixLayoutCreate");
  Status (*destroy_layout)(LayoutHandle layout) = library.find("cublasLtMatrixLayoutDestroy");
  Status (*set_layout)(LayoutHandle layout, LayoutAttribute attribute, const void* value,
                       size_t bytes) = library.find("cublasLtMatrixLayoutSetAttribute");

  Status (*create_matmul)(MatmulHandle* matmul, ComputeType sums,
                          DataType scales) = library.find("cublasLtMatmulDescCreate");
  Status (*destroy_matmul)(MatmulHandle matmul) = library.find("cublasLtMatmulDescDestroy");
  Status (*set_matmul)(MatmulHandle matmul, MatmulAttribute attribute, const void* value,
                       size_t bytes) = library.find("cublasLtMatmulDescSetAttribute");

  Status (*create_preference)(PreferenceHandle* preference) =
      library.find("cublasLtMatmulPreferenceCreate");
  Status (*destroy_preference)(PreferenceHandle preference) =
      library.find("cublasLtMatmulPreferenceDestroy");
  Status (*set_preference)(PreferenceHandle preference, PreferenceAttribute attribute,
                           const void* value,
                           size_t bytes) = library.find("cublasLtMatmulPreferenceSetAttribute");

  Status (*get_heuristic)(LibraryHandle handle, MatmulHandle matmul, LayoutHandle a, LayoutHandle b,
                          LayoutHandle c, LayoutHandle d, PreferenceHandle preference, int wanted,
                          HeuristicResult* results,
                          int* found) = library.find("cublasLtMatmulAlgoGetHeuristic");
  Status (*matmul)(LibraryHandle handle, MatmulHandle matmul, const void* alpha, const void* a,
                   LayoutHandle a_layout, const void* b, LayoutHandle b_layout, const void* beta,
                   const void* c, LayoutHandle c_layout, void* d, LayoutHandle d_layout,
                   const Algorithm* algorithm, void* workspace, size_t workspace_bytes,
                   StreamHandle stream) = library.find("cublasLtMatmul");
};

// Raises TENON_UNAVAILABLE if there is no library.
const Api& api();
// That of the thread's current context. Threads may share it.
LibraryHandle current_handle();
// Fails unless `status` is a success. `action` completes "cannot ...".
void check(Status status, std::string_view action);

}  // namespace tenon::cublas
