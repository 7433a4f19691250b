/* A plugin in plain C, whose device is as strict as a real one: its memory is behind handles, and
 * what is read from it reaches the host only when the queue is synchronised.
 *
 * The payload is "fake". The only feature is "present". Kernels work on grid[0] floats:
 *   entry 0: buffer 2 = buffer 0 + buffer 1
 *   entry 1: buffer 1 = buffer 0 * scalar 0, on the thread pool and by way of the workers' scratch
 * Any other entry fails. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tenon/abi/execution.h"

#define MOST_READS 16
#define LARGEST_ALLOCATION 65536

typedef struct Device {
  _Atomic int64_t free_bytes;
} Device;

typedef struct Memory {
  uint64_t size;
  char* bytes;
} Memory;

typedef struct Read {
  void* to;
  uint64_t size;
  char staged[LARGEST_ALLOCATION];
} Read;

typedef struct Queue {
  int count;
  Read reads[MOST_READS];
} Queue;

/* Since the library was loaded. `live` is the number of handles not yet released. */
static _Atomic int64_t launches, writes, synchronizations, live;

static TenonStatus refuse(TenonResult* error, TenonStatus status, const char* message) {
  error->value = (TenonValue){TENON_VALUE_BYTES, strlen(message), {.bytes = message}};
  return status;
}

static void* create(size_t bytes) {
  ++live;
  return calloc(1, bytes);
}

static void destroy(void* handle) {
  --live;
  free(handle);
}

static int64_t attribute(const char* target, const char* quoted_key) {
  return strtoll(strstr(target, quoted_key) + strlen(quoted_key) + 1, NULL, 10);
}

static char* device_address(TenonSlice slice) {
  const Memory* memory = slice.memory;
  if (slice.offset + slice.bytes > memory->size) abort();
  return memory->bytes + slice.offset;
}

static TenonStatus open_device(const char* target, void** device, TenonDeviceInfo* info,
                               TenonResult* error) {
  const int64_t index = attribute(target, "\"device\"");
  if (index != 0 && index != 1) return refuse(error, TENON_UNAVAILABLE, "no such fake device");
  Device* opened = *device = create(sizeof(Device));
  opened->free_bytes = attribute(target, "\"memory\"");
  info->name = index == 0 ? "Fake 0" : "Fake 1";
  info->largest_allocation = LARGEST_ALLOCATION;
  return TENON_OK;
}

static TenonStatus allocate(void* device, uint64_t bytes, void** memory, TenonResult* error) {
  Device* owner = device;
  if ((int64_t)bytes > owner->free_bytes) return refuse(error, TENON_FAILED, "out of fake memory");
  owner->free_bytes -= (int64_t)bytes;
  Memory* allocated = *memory = create(sizeof(Memory));
  *allocated = (Memory){bytes, malloc(bytes)};
  return TENON_OK;
}

static void deallocate(void* device, void* memory) {
  Memory* allocated = memory;
  ((Device*)device)->free_bytes += (int64_t)allocated->size;
  free(allocated->bytes);
  destroy(allocated);
}

static TenonStatus create_queue(void* device, void** queue, TenonResult* error) {
  if (device == NULL) return refuse(error, TENON_BUG, "a queue needs a device");
  *queue = create(sizeof(Queue));
  return TENON_OK;
}

static void destroy_queue(void* queue) {
  if (((Queue*)queue)->count != 0) abort();
  destroy(queue);
}

static TenonStatus write_memory(void* queue, TenonSlice to, const void* from, TenonResult* error) {
  if (queue == NULL) return refuse(error, TENON_BUG, "a write needs a queue");
  ++writes;
  memcpy(device_address(to), from, to.bytes);
  return TENON_OK;
}

static TenonStatus read_memory(void* queue, void* to, TenonSlice from, TenonResult* error) {
  Queue* pending = queue;
  if (pending->count == MOST_READS) return refuse(error, TENON_FAILED, "the fake queue is full");
  Read* read = &pending->reads[pending->count++];
  read->to = to;
  read->size = from.bytes;
  memcpy(read->staged, device_address(from), from.bytes);
  return TENON_OK;
}

static TenonStatus synchronize(void* queue, TenonResult* error) {
  (void)error;
  Queue* pending = queue;
  ++synchronizations;
  for (int i = 0; i < pending->count; ++i) {
    memcpy(pending->reads[i].to, pending->reads[i].staged, pending->reads[i].size);
  }
  pending->count = 0;
  return TENON_OK;
}

typedef struct Module {
  int is_on_device;
} Module;

static TenonStatus require(void* device, const char* feature, TenonResult* error) {
  (void)device;
  if (strcmp(feature, "present") == 0) return TENON_OK;
  return refuse(error, TENON_FAILED, "this machine lacks a fake feature");
}

static TenonStatus load(void* device, const void* payload, size_t bytes, void** module,
                        TenonResult* error) {
  if (bytes != 4 || memcmp(payload, "fake", 4) != 0) {
    return refuse(error, TENON_FAILED, "not a fake payload");
  }
  Module* loaded = *module = create(sizeof(Module));
  loaded->is_on_device = device != NULL;
  return TENON_OK;
}

static TenonStatus create_state(void* module, void* queue, void** state, TenonResult* error) {
  const Module* loaded = module;
  const TenonThreadPool* pool = queue;
  if (queue == NULL || (!loaded->is_on_device && pool->size != sizeof *pool)) {
    return refuse(error, TENON_BUG, "a wrong queue");
  }
  Module* copy = *state = create(sizeof(Module));
  *copy = *loaded;
  return TENON_OK;
}

static float* floats(const Module* module, TenonSlice slice) {
  return (float*)(module->is_on_device ? device_address(slice)
                                       : (char*)slice.memory + slice.offset);
}

typedef struct Scaling {
  const TenonLaunch* launch;
  const float* from;
  float* to;
} Scaling;

static void scale(void* closure, int64_t begin, int64_t end, int32_t worker) {
  const Scaling* scaling = closure;
  volatile float* scratch = scaling->launch->scratch[worker];
  for (int64_t i = begin; i < end; ++i) {
    *scratch = scaling->from[i];
    scaling->to[i] = *scratch * (float)scaling->launch->scalars[0];
  }
}

static TenonStatus check_scratch(const TenonLaunch* launch, TenonResult* error) {
  for (int32_t worker = 0; worker < launch->pool->threads; ++worker) {
    const uintptr_t address = (uintptr_t)launch->scratch[worker];
    if (address == 0 || address % 64 != 0) return refuse(error, TENON_BUG, "misaligned scratch");
    for (int32_t other = 0; other < worker; ++other) {
      if ((uintptr_t)launch->scratch[other] == address) {
        return refuse(error, TENON_BUG, "shared scratch");
      }
    }
  }
  return TENON_OK;
}

static TenonStatus launch_kernel(void* state, const TenonLaunch* launch, TenonResult* error) {
  ++launches;
  if (launch->entry > 1) return refuse(error, TENON_FAILED, "no such fake kernel");
  const float* first = floats(state, launch->buffers[0]);
  float* second = floats(state, launch->buffers[1]);
  if (launch->entry == 0) {
    float* sum = floats(state, launch->buffers[2]);
    for (int64_t i = 0; i < launch->grid[0]; ++i) sum[i] = first[i] + second[i];
    return TENON_OK;
  }
  if (check_scratch(launch, error) != TENON_OK) return TENON_BUG;
  Scaling scaling = {launch, first, second};
  launch->pool->parallel_for(launch->pool->self, launch->grid[0], scale, &scaling);
  return TENON_OK;
}

static TenonStatus give_table(size_t count, const void* table, TenonResult* result) {
  if (count != 0) return refuse(result, TENON_FAILED, "this hook takes no argument");
  result->value = (TenonValue){TENON_VALUE_POINTER, 0, {.pointer = table}};
  return TENON_OK;
}

TENON_EXPORT TenonStatus fake_device(void* context, const TenonValue* arguments, size_t count,
                                     TenonResult* result) {
  (void)context, (void)arguments;
  static const TenonDeviceApi api = {sizeof api,  open_device,  destroy,       allocate,
                                     deallocate,  create_queue, destroy_queue, write_memory,
                                     read_memory, synchronize};
  return give_table(count, &api, result);
}

TENON_EXPORT TenonStatus fake_load(void* context, const TenonValue* arguments, size_t count,
                                   TenonResult* result) {
  (void)context, (void)arguments;
  static const TenonLoaderApi api = {sizeof api,   require, load,         destroy,
                                     create_state, destroy, launch_kernel};
  return give_table(count, &api, result);
}

/* Takes "launches", "writes", "synchronizations" or "live". */
TENON_EXPORT TenonStatus fake_count(void* context, const TenonValue* arguments, size_t count,
                                    TenonResult* result) {
  (void)context;
  const char* names[] = {"launches", "writes", "synchronizations", "live"};
  const int64_t values[] = {launches, writes, synchronizations, live};
  for (size_t i = 0; count == 1 && i < sizeof values / sizeof values[0]; ++i) {
    if (arguments[0].size == strlen(names[i]) &&
        memcmp(arguments[0].as.bytes, names[i], arguments[0].size) == 0) {
      result->value = (TenonValue){TENON_VALUE_INTEGER, 0, {.integer = values[i]}};
      return TENON_OK;
    }
  }
  return refuse(result, TENON_FAILED, "no such fake counter");
}
