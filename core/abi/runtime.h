/* The C API of libtenon_runtime: configuration, plugins, and running artifacts.
 *
 * The caller zeroes each TenonResult and releases it afterwards. On failure it holds a message. One
 * named `error` may be null, and is untouched on success. A JSON document comes back as bytes;
 * later versions may add keys to it. A model keeps its context alive and a session its model, so
 * they may be destroyed in any order; destroying null does nothing. All three may be used from
 * several threads at once, and in the child of a fork. Calls on one session take turns. */
#ifndef TENON_ABI_RUNTIME_H
#define TENON_ABI_RUNTIME_H

#include <string.h>

#include "tenon/abi/execution.h"
#include "tenon/abi/function.h"

typedef struct TenonContext TenonContext;
typedef struct TenonModel TenonModel;
typedef struct TenonSession TenonSession;
typedef struct TenonBuffer TenonBuffer;

/* A dense, row-major tensor, aligned to its element's size. The name is the model's
 * own, and need not end in a zero. */
typedef struct TenonNamedTensor {
  const char* name;
  size_t name_size;
  DLTensor tensor;
} TenonNamedTensor;

/* An input or an output of a model. */
typedef struct TenonPort {
  /* With each axis at the largest that it can be, or -1 if it is open, and null data. Here, the
   * name does end in a zero. */
  TenonNamedTensor largest;
  /* The size of that tensor, which is enough for any run; or SIZE_MAX if none is. */
  size_t bytes;
  /* For each axis: null where its size is fixed, and else a formula over the dims, such as "seq".
   */
  const char* const* axes;
} TenonPort;

/* A size that may differ from run to run. Both ends are included. */
typedef struct TenonDimRange {
  const char* name;
  int64_t min;
  int64_t max;
} TenonDimRange;

/* The inputs and outputs, in the model's order, and the dims of their shapes. */
typedef struct TenonSignature {
  size_t size;
  const TenonPort* inputs;
  size_t input_count;
  const TenonPort* outputs;
  size_t output_count;
  const TenonDimRange* dims;
  size_t dim_count;
} TenonSignature;

/* Frees what a result holds, and zeroes it for its next use. */
static inline void tenon_result_release(TenonResult* result) {
  if (result->release != NULL) result->release(result->owner);
  memset(result, 0, sizeof *result);
}

/* Reads the configuration and the plugins' manifests, and opens no library. `options` is null or
 *   {"config": path,       read instead of TENON_CONFIG; each of these keys is optional
 *    "search": folder,     with neither, its tenon.toml is read if it has one, but is not trusted
 *    "settings": {...}}    the caller's flags, shaped like tenon.toml; they win over all else */
TENON_EXPORT TenonStatus tenon_context_create(const char* options, TenonContext** context,
                                              TenonResult* error);
TENON_EXPORT void tenon_context_destroy(TenonContext* context);

/* The configuration in force:
 *   {"settings": {                          a key that no layer sets is absent
 *      "targets": [target...],              or "variants": [[target...]...], never both; a target
 *                                           is a string (perhaps itself a list) or an object
 *      "host": triple, "cache-dir": path, "cache-megabytes": n,
 *      "target": {name: {"kind": kind, attribute: value...}},        not checked against manifests
 *      "pin": [{"nodes": glob, "ops": [name...], "target": name}],   "nodes", "ops" or both
 *      "runtime": {"threads": n},           0 is one for each processor that may be used
 *      "passes": {"opt-level": n, "enable": [name...], "disable": [name...]},
 *      "plugins": {"path": [absolute path...], "disable": [name...]}},
 *    "origins": {pointer: origin},          for every table, array, item and value in "settings",
 *                                           by JSON pointer, such as "/target/cuda/arch"
 *    "entries": [{"key": "passes.opt-level", "value": TOML text, "origin": origin}],   for display
 *    "files": [path...],                    those that were read, in order
 *    "untrusted": {"file": one of them or "", "reason": text, "lost_attributes": bool},
 *    "data_dir": path,                      holds the shipped tenon.toml, presets and packages.toml
 *    "cache_dir": path, "threads": n,     the settings, or what their defaults stand for
 *    "warnings": [text...]}                 for the caller to show
 * An origin is "FILE:LINE:COLUMN", an environment variable's name, or "command line". */
TENON_EXPORT TenonStatus tenon_context_config(const TenonContext* context, TenonResult* json);

/* The plugins, in the order of the search. It opens no library.
 *   [{"name", "version", "description", "abi": "1.0", "ir": 1, "folder": path,
 *     "available": bool, "reason": text,
 *     "libraries": {role: {"path", "package", "present": bool, "loaded": bool}},
 *     "hooks": {name: {"library": role, "symbol", "available": bool, "reason": text,
 *                      and the manifest's other keys, such as "stage"}},
 *     "targets": {kind: {"device", "base", "also", "bytecode": bool,
 *                        "passes": [name...], "composites": [name...],
 *                        "attributes": {name: {"type": "string" | "int" | "bool" | "list",
 *                                              "help": text, "when": "compile" | "load", "path",
 *                                              "host": whether its value is the host's triple,
 *                                              and, if known, "code", "default" and "choices"}}}},
 *     "imports": {format: {"extensions": [".onnx"...]}}}]
 * Every other key is always there, and "reason" is empty for what is available. A plugin that is
 * broken, disabled, of another version or hidden by an earlier one of its name is not available,
 * and nor are its hooks. A missing library leaves its plugin available, but not its own hooks. */
TENON_EXPORT TenonStatus tenon_context_plugins(const TenonContext* context, TenonResult* json);

/* Whether a target can run here, which opens its runtime library and its device. `target` is
 * {"kind", "name", "attributes": {...}}, of which only "kind" is needed. The result is
 * {"device": the device's name}; else the status is TENON_UNAVAILABLE, with the reason. */
TENON_EXPORT TenonStatus tenon_target_probe(const TenonContext* context, const char* target,
                                            TenonResult* json);

/* The names of the registered functions and available hooks, sorted: [name...]. */
TENON_EXPORT TenonStatus tenon_function_list(const TenonContext* context, TenonResult* json);
/* Opens a hook's library if this is its first use. A function that is unknown, or whose library is
 * missing, gives TENON_UNAVAILABLE. */
TENON_EXPORT TenonStatus tenon_function_call(const TenonContext* context, const char* name,
                                             const TenonValue* arguments, size_t count,
                                             TenonResult* result);
/* `function` gets `closure` as its context, which must outlive the TenonContext. It hides a hook of
 * the same name. Registering a name twice is an error. */
TENON_EXPORT TenonStatus tenon_function_register(TenonContext* context, const char* name,
                                                 TenonFunction function, void* closure,
                                                 TenonResult* error);

/* Verifies and describes an artifact, without its plugins:
 *   {"format_version": n, "producer": text, "file_bytes": n, "variants": [program...],
 *    and the keys of the first program}
 * A program is
 *   {"host": triple,
 *    "targets": [{"name", "kind", "plugin", "device", "attributes": {...},
 *                 "shares": the target whose device it uses, or null}],
 *    "requires": {"plugins": [name...], "features": {target: [feature...]}},
 *    "placement": {target: number of launches},
 *    "symbols": [{"name", "min", "max", "open": bool}],    of the inputs' and outputs' shapes
 *    "checks": [{"origin", "message"}],       how a run may refuse sizes, with "{}" for each number
 *    "inputs", "outputs": [{"name", "dtype": "float32", "shape": [number or text...],
 *                           "bounded": whether only a run tells its size, within a bound}],
 *    "forms": see tenon/sdk/frontend/port_forms.h, "random": whether runs draw random numbers,
 *    "states": [{"name", "dtype", "shape", "grows": bool}], "attachments": [name...],
 *    "workspace_bytes", "workspace_lower_bound_bytes", "constant_bytes", "state_bytes", "copies":
 * n, "allocations": [{"kind": "input" | "output" | "constant" | "workspace" | "state", "bytes",
 *                     "index": which input or output it is, "grows": bool,
 *                     "device": target, or null on the host}],
 *    "slices": [{"allocation": index, "offset", "bytes"}],
 *    "steps": [{"kind": "launch" | "copy" | "read_dim" | "set_dims" | "jump" | "swap" | "check" |
 *               "deliver" | "write_dim", "label", "origin",
 *               "target": name, or null for the executor's own work, "reads": [slice...],
 *               "writes": [slice...], "scratch": slice or null, "flops",
 *               and for a jump "to": the step that comes next if it is taken}]}
 * Steps give slices by index. Sizes in bytes are the largest that they can be, unless they are
 * open. Those, and "flops", are for the sample sizes: typical or largest ones that the model takes.
 */
TENON_EXPORT TenonStatus tenon_artifact_describe(const char* path, TenonResult* json);

/* Reads an artifact, and loads the first of its programs that can run here. `options` is null or
 *   {"variant": index,             counted from 0; no other is tried
 *    "devices": {target: text},    each target's `device` attribute, as in --device cuda=1
 *    "seed": n,                    of random operators, up to 2^31 - 1; by default a random one
 *    "native_code": bool,          false takes only variants whose targets all interpret bytecode
 *    "mmap": bool}                 share the file's pages; it must not be written to afterwards
 * If none can, the status is TENON_UNAVAILABLE, and the message gives each one's reason. Without
 * "mmap", nothing that happens to the file afterwards affects the model. */
TENON_EXPORT TenonStatus tenon_model_load(const TenonContext* context, const char* path,
                                          const char* options, TenonModel** model,
                                          TenonResult* error);
TENON_EXPORT void tenon_model_destroy(TenonModel* model);

/* The signature is valid while the model lives. */
TENON_EXPORT TenonStatus tenon_model_signature(const TenonModel* model,
                                               const TenonSignature** signature,
                                               TenonResult* error);

/* The keys of the loaded program (see tenon_artifact_describe), and
 *   {"variant": index, "variant_count": n, "skipped": [{"variant": index, "reason": text}],
 *    "devices": {target: the device's name}, "threads": the size of the context's pool,
 *    "input_shapes": [[size...]...] at the sample sizes} */
TENON_EXPORT TenonStatus tenon_model_describe(const TenonModel* model, TenonResult* json);

/* Bytes that the model's importer stored with it, such as a language model's "language". The status
 * is TENON_UNAVAILABLE if there are none of that name. Since ABI 1.1. */
TENON_EXPORT TenonStatus tenon_model_attachment(const TenonModel* model, const char* name,
                                                TenonResult* contents);

/* `pool` must outlive the session. If it is null, the session uses the context's pool. */
TENON_EXPORT TenonStatus tenon_session_create(const TenonModel* model, const TenonThreadPool* pool,
                                              TenonSession** session, TenonResult* error);
TENON_EXPORT void tenon_session_destroy(TenonSession* session);

/* Checks the inputs, whose data may be null, and gives the name, type and shape of each output, in
 * the model's order and with null data. They are valid until this thread next calls this function
 * on the session; the names, while it lives. A size that only a run can tell, such as a number of
 * detections, is given at its largest, or as -1 if it is open. */
TENON_EXPORT TenonStatus tenon_session_output_shapes(TenonSession* session,
                                                     const TenonNamedTensor* inputs,
                                                     size_t input_count,
                                                     const TenonNamedTensor** outputs,
                                                     size_t* output_count, TenonResult* error);

/* Takes every input and every output, each in any order. An output may start where one input does,
 * and must overlap no other tensor. A tensor may lie on a device of the model: in a TenonBuffer, or
 * anywhere if the device takes DLPack tensors. An input must be ready when the call starts, and
 * outputs are when it returns. An output of which tenon_session_output_shapes gave a size as -1
 * takes any shape on the host, as room for the result; or tenon_session_run_with allocates it.
 *
 * A run that succeeds allocates only for a tensor that is larger than in any earlier run: one of an
 * open size, or one that has to pass through a host copy. That is so for one on a device that
 * another target works on, and for an input that is still read after the output at its address is
 * written. */
TENON_EXPORT TenonStatus tenon_session_run(TenonSession* session, const TenonNamedTensor* inputs,
                                           size_t input_count, const TenonNamedTensor* outputs,
                                           size_t output_count, TenonResult* error);

typedef struct TenonRunOptions {
  size_t size;
  /* If it is not null, the run ends with TENON_CANCELLED soon after it asks for that. The outputs
   * then hold anything, and the session can run again. */
  const TenonCancellation* cancellation;
  /* If it is not null, it is called for each output that was given with a size of -1, once that is
   * known. It returns host memory for `result`, or null to end the run. */
  void* (*allocate)(void* self, size_t output, const DLTensor* result);
  void* self;
} TenonRunOptions;

/* The same, with options. Since ABI 1.1. */
TENON_EXPORT TenonStatus tenon_session_run_with(TenonSession* session,
                                                const TenonNamedTensor* inputs, size_t input_count,
                                                const TenonNamedTensor* outputs,
                                                size_t output_count, const TenonRunOptions* options,
                                                TenonResult* error);

/* Runs, but does not wait for the device that the tensors lie on; they must lie on one at most.
 * That device's work starts after what `stream` holds, and ends before what it gets next. `stream`
 * is the driver's, such as a CUstream, and is null for a device that has none. Tensors on the host
 * are done with when the call returns. Those on the device must outlive the work. Since ABI 1.1. */
TENON_EXPORT TenonStatus tenon_session_enqueue(TenonSession* session,
                                               const TenonNamedTensor* inputs, size_t input_count,
                                               const TenonNamedTensor* outputs, size_t output_count,
                                               void* stream, TenonResult* error);
/* Waits for the enqueued runs, and reports a failure of theirs. Since ABI 1.1. */
TENON_EXPORT TenonStatus tenon_session_wait(TenonSession* session, TenonResult* error);

/* These three are for a model that was compiled with state, and since ABI 1.1. Resetting makes the
 * state that of a new session. Its length is the number of positions that its caches hold.
 * Rewinding drops those past `length`, and fails if any of the state is not such a cache. */
TENON_EXPORT TenonStatus tenon_session_reset(TenonSession* session, TenonResult* error);
TENON_EXPORT TenonStatus tenon_session_length(TenonSession* session, int64_t* length,
                                              TenonResult* error);
TENON_EXPORT TenonStatus tenon_session_rewind(TenonSession* session, int64_t length,
                                              TenonResult* error);

/* Allocates on the device of the model's target of this name, or on its first device if `target` is
 * null, and sets the `data` and `device` of `tensor`, whose type and shape give the size. On a
 * device with no DLPack type, those are a handle and kDLExtDev, which only this model's sessions
 * take. A buffer keeps its model alive. These four are since ABI 1.1. */
TENON_EXPORT TenonStatus tenon_buffer_create(const TenonModel* model, const char* target,
                                             DLTensor* tensor, TenonBuffer** buffer,
                                             TenonResult* error);
TENON_EXPORT void tenon_buffer_destroy(TenonBuffer* buffer);
/* Both copy the buffer's first `bytes` and wait for that, but not for enqueued runs. */
TENON_EXPORT TenonStatus tenon_buffer_write(TenonBuffer* buffer, const void* from, size_t bytes,
                                            TenonResult* error);
TENON_EXPORT TenonStatus tenon_buffer_read(const TenonBuffer* buffer, void* to, size_t bytes,
                                           TenonResult* error);

/* Gives the outputs as tenon_session_output_shapes does, with their true shapes in the run that has
 * just succeeded. Each lies dense at that shape, from the start of the memory given for it. It
 * fails if another thread's run, with results of other shapes, has followed this thread's. */
TENON_EXPORT TenonStatus tenon_session_result_shapes(TenonSession* session,
                                                     const TenonNamedTensor** outputs,
                                                     size_t* output_count, TenonResult* error);

/* Runs as tenon_session_run does, but waits for each step and times it. Every step has an entry,
 * with the totals over the times that it ran. An output with a size of -1 is dropped.
 *   [{"kind", "label", "origin", "target", "runs", "nanoseconds", "flops", "bytes", "tasks"}]
 * The tasks are a CPU's, or a GPU's workgroups. */
TENON_EXPORT TenonStatus tenon_session_profile(TenonSession* session,
                                               const TenonNamedTensor* inputs, size_t input_count,
                                               const TenonNamedTensor* outputs, size_t output_count,
                                               TenonResult* json);

#endif
