/* ABI 1.0, as a plugin that was built against it has it for ever. This file must not follow the
 * headers in core/abi: if the plugin stops working, those have broken the ABI. */
#ifndef FIRST_ABI_H
#define FIRST_ABI_H

#include <stddef.h>
#include <stdint.h>

typedef int32_t Status;
enum { OK = 0, FAILED = 1, UNAVAILABLE = 2, DECLINED = 3 };
enum { BYTES = 3, POINTER = 4, LIST = 6 };

typedef struct Value {
  int32_t kind;
  size_t size;
  union {
    int64_t integer;
    const char* bytes;
    const void* pointer;
    const struct Value* items;
  } as;
} Value;

typedef struct Result {
  Value value;
  void* owner;
  void (*release)(void*);
} Result;

typedef struct Slice {
  void* memory;
  uint64_t offset, bytes;
} Slice;

typedef struct DeviceInfo {
  size_t size;
  const char* name;
  uint64_t largest_allocation;
} DeviceInfo;

typedef struct DeviceApi {
  size_t size;
  Status (*open)(const char*, void**, DeviceInfo*, Result*);
  void (*close)(void*);
  Status (*allocate)(void*, uint64_t, void**, Result*);
  void (*deallocate)(void*, void*);
  Status (*create_queue)(void*, void**, Result*);
  void (*destroy_queue)(void*);
  Status (*write)(void*, Slice, const void*, Result*);
  Status (*read)(void*, void*, Slice, Result*);
  Status (*synchronize)(void*, Result*);
  Status (*check_tensor)(void*, Slice, Result*);
  Status (*copy)(void*, Slice, Slice, Result*);
} DeviceApi;

typedef struct Launch {
  size_t size;
  uint32_t entry;
  const Slice* buffers;
  size_t buffer_count;
  const int64_t* scalars;
  size_t scalar_count;
  int64_t grid[3];
} Launch;

typedef struct LoaderApi {
  size_t size;
  Status (*require)(void*, const char*, Result*);
  Status (*load)(void*, const void*, size_t, void**, Result*);
  void (*unload)(void*);
  Status (*create_state)(void*, void*, void**, Result*);
  void (*destroy_state)(void*);
  Status (*launch)(void*, const Launch*, Result*);
  Status (*time_launch)(void*, const Launch*, int64_t*, Result*);
} LoaderApi;

#endif
