// The payload of a target whose kernels take plain pointers, and whose driver loads them from
// binaries or from source. It needs no library.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/abi/error.h"
#include "tenon/abi/execution.h"
#include "tenon/sdk/payload_bytes.h"

namespace tenon::sdk {

// A kernel takes a pointer for each buffer, one to the fault flag if it has that, and then an int
// for each dim.
struct KernelSignature {
  uint32_t threads = 0;
  uint32_t buffers = 0;
  bool has_fault_flag = false;
  uint32_t dims = 0;
  // The bytes of shared memory that its launch must ask for, beyond what its code declares.
  uint32_t dynamic_shared_bytes = 0;
};

struct KernelImages {
  // All the kernels, in the form that a driver loads.
  struct Image {
    std::string architecture;
    std::string code;
  };

  // By entry.
  std::vector<KernelSignature> kernels;
  std::vector<Image> images;

  // Format 1 has no dynamic shared memory.
  static constexpr uint64_t kFormat = 2;
  static std::string kernel_name(size_t entry) { return "kernel_" + std::to_string(entry); }

  // Fails unless the launch names a kernel and gives it the arguments that it takes.
  const KernelSignature& signature_for(const TenonLaunch& launch) const {
    if (launch.entry >= kernels.size()) fail("there is no kernel {}", launch.entry);
    const KernelSignature& kernel = kernels[launch.entry];
    if (launch.buffer_count != kernel.buffers || launch.scalar_count != kernel.dims) {
      fail("kernel {} takes {} buffers and {} dims, not {} and {}", launch.entry, kernel.buffers,
           kernel.dims, launch.buffer_count, launch.scalar_count);
    }
    return kernel;
  }

  std::string encode() const {
    PayloadWriter writer(kFormat);
    writer.number(kernels.size());
    for (const KernelSignature& kernel : kernels) {
      writer.number(kernel.threads);
      writer.number(kernel.buffers);
      writer.number(kernel.has_fault_flag ? 1 : 0);
      writer.number(kernel.dims);
      writer.number(kernel.dynamic_shared_bytes);
    }
    writer.number(images.size());
    for (const Image& image : images) {
      writer.text(image.architecture);
      writer.text(image.code);
    }
    return std::move(writer).finish();
  }

  static KernelImages decode(std::string_view payload) {
    PayloadReader reader(payload, 1, kFormat);
    KernelImages decoded;
    for (uint64_t left = reader.number(); left > 0; --left) {
      KernelSignature& kernel = decoded.kernels.emplace_back();
      kernel.threads = reader.number();
      kernel.buffers = reader.number();
      kernel.has_fault_flag = reader.number() != 0;
      kernel.dims = reader.number();
      if (reader.format() > 1) kernel.dynamic_shared_bytes = reader.number();
    }
    for (uint64_t left = reader.number(); left > 0; --left) {
      Image& image = decoded.images.emplace_back();
      image.architecture = reader.text();
      image.code = reader.text();
    }
    return decoded;
  }
};

}  // namespace tenon::sdk
