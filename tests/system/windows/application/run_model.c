/* Runs an artifact through the C API, as an application on Windows would.
 *
 *   run_model ARTIFACT CONTEXT_OPTIONS LOAD_OPTIONS
 *
 * Input N is the bytes of the file inputN, and output N goes to outputN. All sizes must be fixed.
 */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/abi/runtime.h>

enum { MostPorts = 64 };

static TenonResult result;

static void check(TenonStatus status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%.*s\n", (int)result.value.size, result.value.as.bytes);
  exit(status);
}

static void transfer(const char* kind, size_t index, void* data, size_t bytes) {
  char name[32];
  snprintf(name, sizeof name, "%s%u", kind, (unsigned)index);
  FILE* file = fopen(name, kind[0] == 'i' ? "rb" : "wb");
  if (file == NULL) abort();
  const size_t done = kind[0] == 'i' ? fread(data, 1, bytes, file) : fwrite(data, 1, bytes, file);
  if (fclose(file) != 0 || done != bytes) abort();
}

static void allocate(const TenonPort* ports, size_t count, TenonNamedTensor* tensors) {
  if (count > MostPorts) abort();
  for (size_t i = 0; i < count; ++i) {
    tensors[i] = ports[i].largest;
    tensors[i].tensor.data = malloc(ports[i].bytes + 1);
  }
}

int main(int argc, char** argv) {
  static TenonNamedTensor inputs[MostPorts];
  static TenonNamedTensor outputs[MostPorts];
  if (argc != 4) return 2;
  TenonContext* context = NULL;
  TenonModel* model = NULL;
  TenonSession* session = NULL;
  const TenonSignature* ports = NULL;
  check(tenon_context_create(argv[2], &context, &result));
  check(tenon_model_load(context, argv[1], argv[3], &model, &result));
  check(tenon_model_signature(model, &ports, &result));
  check(tenon_session_create(model, NULL, &session, &result));

  allocate(ports->inputs, ports->input_count, inputs);
  allocate(ports->outputs, ports->output_count, outputs);
  for (size_t i = 0; i < ports->input_count; ++i) {
    transfer("input", i, inputs[i].tensor.data, ports->inputs[i].bytes);
  }
  check(tenon_session_run(session, inputs, ports->input_count, outputs, ports->output_count,
                          &result));
  for (size_t i = 0; i < ports->output_count; ++i) {
    transfer("output", i, outputs[i].tensor.data, ports->outputs[i].bytes);
  }

  check(tenon_model_describe(model, &result));
  fwrite(result.value.as.bytes, 1, result.value.size, stdout);
  tenon_result_release(&result);
  tenon_session_destroy(session);
  tenon_model_destroy(model);
  tenon_context_destroy(context);
  return 0;
}
