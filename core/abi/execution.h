/* The tables through which the executor drives a plugin's runtime half.
 *
 * Every table starts with its own size and only grows: read a member only if `size` covers it. A
 * function that fails puts its message in `error`. No function may be null unless its comment says
 * so. A null handle is never released. While loading, TENON_UNAVAILABLE moves on to an artifact's
 * next variant, and any other failure ends the load. */
#ifndef TENON_ABI_EXECUTION_H
#define TENON_ABI_EXECUTION_H

#include "tenon/abi/function.h"

/* The `device` of a target that works in host memory, and so needs no `runtime.device` hook. */
#define TENON_HOST_DEVICE "cpu"

/* Lets a caller end long work early. Since ABI 1.1. */
typedef struct TenonCancellation {
  size_t size;
  void* self;
  /* Not 0 asks for the work to end. It is called often, by the caller's thread and by those that
   * work for it, perhaps at once; so it should do no more than read an atomic flag or a clock. */
  int (*is_requested)(void* self);
} TenonCancellation;

/* The TenonStatus of work that ended so. */
enum { TENON_CANCELLED = 5 };

/* Part of a device's allocation. On the host, `memory` is an address, and a slice of a caller's
 * tensor may be aligned to no more than its element's size. */
typedef struct TenonSlice {
  void* memory;
  uint64_t offset;
  uint64_t bytes;
} TenonSlice;

/* Runs tasks [begin, end). Within one parallel_for, no two calls that overlap in time have the same
 * `worker`. */
typedef void (*TenonTasks)(void* closure, int64_t begin, int64_t end, int32_t worker);

typedef struct TenonThreadPool {
  size_t size;
  void* self;
  /* Workers are numbered from 0 to threads - 1. */
  int32_t threads;
  /* Runs each of the tasks [0, count) once, and returns when all are done. Sessions that share
   * the pool call this concurrently. */
  void (*parallel_for)(void* self, int64_t count, TenonTasks tasks, void* closure);
  /* Stops idle workers from spinning. Call it before a library that has threads of its own. */
  void (*park)(void* self);
} TenonThreadPool;

typedef struct TenonDeviceInfo {
  size_t size;
  const char* name; /* Valid while the device is open. */
  uint64_t largest_allocation;
  /* For a device that takes callers' tensors: its DLPack type (otherwise 0) and id, and the power
   * of two to which a tensor's address must be aligned for kernels to use it in place. */
  int32_t dlpack_type;
  int32_t dlpack_id;
  uint64_t alignment;
} TenonDeviceInfo;

struct TenonLaunch;
typedef TenonStatus (*TenonLauncher)(void* state, const struct TenonLaunch* launch,
                                     TenonResult* error);

/* What `runtime.device.<device>` returns, as a pointer to static storage. A device is opened once
 * for a model, and since ABI 1.1 all the targets that choose it share it. Each session has its own
 * queue, whose work happens in order. Drivers do not survive a fork, so once a process has called
 * `open`, its children call nothing in this table or in the loaders of the device's targets. */
typedef struct TenonDeviceApi {
  size_t size;
  /* `target` is the target's JSON object, with its load-time attributes settled. Its "cache-dir"
   * is a folder, perhaps not made yet, for what can be made again; empty if there is none. Its
   * "cache-megabytes", if the user has set that, is the most to keep there. */
  TenonStatus (*open)(const char* target, void** device, TenonDeviceInfo* info, TenonResult* error);
  void (*close)(void* device);

  TenonStatus (*allocate)(void* device, uint64_t bytes, void** memory, TenonResult* error);
  void (*deallocate)(void* device, void* memory);

  TenonStatus (*create_queue)(void* device, void** queue, TenonResult* error);
  void (*destroy_queue)(void* queue);
  /* The host memory may be reused as soon as `write` returns. */
  TenonStatus (*write)(void* queue, TenonSlice to, const void* from, TenonResult* error);
  /* The host memory holds the data once `synchronize` has returned. */
  TenonStatus (*read)(void* queue, void* to, TenonSlice from, TenonResult* error);
  TenonStatus (*synchronize)(void* queue, TenonResult* error);

  /* Null for a device with no DLPack type. The `memory` of a caller's tensor is its DLPack `data`;
   * this fails unless the whole slice is in this device's memory. */
  TenonStatus (*check_tensor)(void* device, TenonSlice tensor, TenonResult* error);
  /* The slices do not overlap. If this is null, copies pass through the host. */
  TenonStatus (*copy)(void* queue, TenonSlice to, TenonSlice from, TenonResult* error);

  /* The rest is since ABI 1.1, and may be null. */
  /* Called before each launch of another plugin's. It submits any work that the queue holds back,
   * and gives the driver's own handle of the queue. */
  TenonStatus (*native_queue)(void* queue, void** handle, TenonResult* error);
  /* `stream` is a native queue of the caller's. What is queued after `follow` waits for what the
   * stream holds now. What the stream gets after `lead` waits for what the queue holds now. */
  TenonStatus (*follow)(void* queue, void* stream, TenonResult* error);
  TenonStatus (*lead)(void* queue, void* stream, TenonResult* error);
  /* Takes over a launch of another plugin's that `is_replayable`. Before the next wait ends, and
   * with the device current, it calls `launcher` with a native queue, or replays such a call. */
  TenonStatus (*hold_launch)(void* queue, TenonLauncher launcher, void* state,
                             const struct TenonLaunch* launch, TenonResult* error);
  /* Gives a new queue its session's threads, with which `write`, `read` and `synchronize` may copy
   * host memory. The pool outlives the queue. A queue that is not a session's gets none. */
  void (*lend_pool)(void* queue, const TenonThreadPool* pool);
} TenonDeviceApi;

/* One launch step: a kernel or a library call. Nothing here outlives the call. */
typedef struct TenonLaunch {
  size_t size;
  uint32_t entry;
  const TenonSlice* buffers;
  size_t buffer_count;
  const int64_t* scalars;
  size_t scalar_count;
  int64_t grid[3];
  /* For a target on the host: the step's scratch memory for each worker, aligned to 64 bytes. */
  void* const* scratch;
  const TenonThreadPool* pool;
  /* Since ABI 1.1. Null unless the run can be cancelled and the step is long. A launch may ask it
   * as it works, and return TENON_CANCELLED with its state fit for the next run. */
  const TenonCancellation* cancellation;
  /* Since ABI 1.1. On another plugin's device, what its `native_queue` gave; else null. */
  void* native_queue;
  /* Since ABI 1.1, and only for a target on the host: for each buffer, 1 if the step may write to
   * it. Any other may be read-only memory, or the caller's input. */
  const uint8_t* written;
} TenonLaunch;

/* What `runtime.load.<target>` returns, as a pointer to static storage. For a target on the host,
 * `device` is what `open` gave, or else null, and `queue` is the session's TenonThreadPool. On
 * another plugin's device both are opaque, and the work goes to each launch's `native_queue`. */
typedef struct TenonLoaderApi {
  size_t size;
  /* Says whether this machine has a feature that a program requires; the reason if it does not. */
  TenonStatus (*require)(void* device, const char* feature, TenonResult* error);

  /* Loads a payload once for a model. The payload outlives the module. */
  TenonStatus (*load)(void* device, const void* payload, size_t bytes, void** module,
                      TenonResult* error);
  void (*unload)(void* module);

  /* Each session has its own state, and sessions run concurrently. Both may be null: the state is
   * then the module. */
  TenonStatus (*create_state)(void* module, void* queue, void** state, TenonResult* error);
  void (*destroy_state)(void* state);

  /* On a device, the work may still be queued when this returns. */
  TenonStatus (*launch)(void* state, const TenonLaunch* launch, TenonResult* error);
  /* The same, but it waits, and gives the time by the device's own clock. May be null. */
  TenonStatus (*time_launch)(void* state, const TenonLaunch* launch, int64_t* nanoseconds,
                             TenonResult* error);

  /* Since ABI 1.1, and only for a target on the host. Both may be null. `open` is called once for a
   * model, before the rest, with the same `target` as TenonDeviceApi's. */
  TenonStatus (*open)(const char* target, void** device, TenonResult* error);
  void (*close)(void* device);
  /* Since ABI 1.1. Not 0 if all that `launch` does is to queue work on its `native_queue`, which
   * may be recorded: the same work for the same arguments, and good while the state lives. */
  int32_t is_replayable;
} TenonLoaderApi;

#endif
