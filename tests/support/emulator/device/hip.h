// What clang gives HIP source for an AMD GPU when it includes none of ROCm's headers.
#pragma once

#include "common.h"

#define __global__
#define __device__
#define __shared__ EMULATOR_SHARED

#define __builtin_amdgcn_workitem_id_x() ::tenon::emulator::thread.local_id.x
#define __builtin_amdgcn_workgroup_id_x() ::tenon::emulator::thread.group_id.x
#define __builtin_amdgcn_workgroup_id_y() ::tenon::emulator::thread.group_id.y
#define __builtin_amdgcn_workgroup_id_z() ::tenon::emulator::thread.group_id.z

#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_s_barrier() ::tenon::emulator::thread.barrier(__LINE__)

// The address counts bytes, and wraps at the end of the wavefront.
#define __builtin_amdgcn_ds_bpermute(address, value) \
  ::tenon::emulator::shuffle<int>(                   \
      value, ((address) >> 2) % ::tenon::emulator::thread.subgroup_size, __LINE__)

// Kernels may be in this namespace.
using namespace tenon;
