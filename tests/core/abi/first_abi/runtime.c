/* A device whose memory is the heap. Entry 0 negates, and entry 1 takes absolute values. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

static char* address(Slice slice) { return (char*)slice.memory + slice.offset; }

static Status open_device(const char* target, void** device, DeviceInfo* info, Result* error) {
  (void)target, (void)error;
  info->name = "A device of the first ABI";
  *device = malloc(1);
  return OK;
}

static Status allocate(void* device, uint64_t bytes, void** memory, Result* error) {
  (void)device, (void)error;
  *memory = malloc(bytes);
  return *memory != NULL ? OK : FAILED;
}

static void deallocate(void* device, void* memory) {
  (void)device;
  free(memory);
}

static Status create_queue(void* device, void** queue, Result* error) {
  return allocate(device, 1, queue, error);
}

static Status write_memory(void* queue, Slice to, const void* from, Result* error) {
  (void)queue, (void)error;
  memcpy(address(to), from, to.bytes);
  return OK;
}

static Status read_memory(void* queue, void* to, Slice from, Result* error) {
  (void)queue, (void)error;
  memcpy(to, address(from), from.bytes);
  return OK;
}

static Status synchronize(void* queue, Result* error) {
  (void)queue, (void)error;
  return OK;
}

static Status require(void* device, const char* feature, Result* error) {
  (void)device, (void)error;
  return strcmp(feature, "floats") == 0 ? OK : UNAVAILABLE;
}

static Status load(void* device, const void* payload, size_t bytes, void** module, Result* error) {
  if (bytes != 5 || memcmp(payload, "first", 5) != 0) return FAILED;
  return allocate(device, 1, module, error);
}

static Status launch(void* state, const Launch* step, Result* error) {
  (void)state, (void)error;
  const float* from = (const float*)address(step->buffers[0]);
  float* to = (float*)address(step->buffers[1]);
  for (int64_t i = 0; i < step->grid[0]; ++i) to[i] = step->entry == 0 ? -from[i] : fabsf(from[i]);
  return OK;
}

/* Whoever takes what follows a table for a later member, and calls it, aborts. */
typedef struct Beyond {
  void (*members[4])(void);
} Beyond;

Status first_abi_device(void* context, const Value* arguments, size_t count, Result* result) {
  static const struct {
    DeviceApi api;
    Beyond beyond;
  } table = {{sizeof(DeviceApi), open_device, free, allocate, deallocate, create_queue, free,
              write_memory, read_memory, synchronize, NULL, NULL},
             {{abort, abort, abort, abort}}};
  (void)context, (void)arguments, (void)count;
  result->value = (Value){POINTER, 0, {.pointer = &table}};
  return OK;
}

Status first_abi_load(void* context, const Value* arguments, size_t count, Result* result) {
  static const struct {
    LoaderApi api;
    Beyond beyond;
  } table = {{sizeof(LoaderApi), require, load, free, NULL, NULL, launch, NULL},
             {{abort, abort, abort, abort}}};
  (void)context, (void)arguments, (void)count;
  result->value = (Value){POINTER, 0, {.pointer = &table}};
  return OK;
}
