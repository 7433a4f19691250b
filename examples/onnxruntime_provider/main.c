/* Runs a model of one float input in ONNX Runtime, on Tenon. It links nothing of Tenon's.
 *
 *   cc main.c -lonnxruntime -o run
 *   ./run /usr/lib/x86_64-linux-gnu/tenon/libtenon_onnxruntime_provider.so model.onnx 1 2 3
 *
 * The numbers make one row. It prints the first output. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

static void add_tenon(OrtEnv* env, OrtSessionOptions* options, const char* library) {
  check(ort->RegisterExecutionProviderLibrary(env, "tenon", library));
  const OrtEpDevice* const* devices = NULL;
  size_t count = 0;
  check(ort->GetEpDevices(env, &devices, &count));
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), "TenonExecutionProvider") != 0) continue;
    check(
        ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, NULL, NULL, 0));
  }
}

static void print(OrtValue* tensor) {
  OrtTensorTypeAndShapeInfo* type = NULL;
  size_t count = 0;
  void* data = NULL;
  check(ort->GetTensorTypeAndShape(tensor, &type));
  check(ort->GetTensorShapeElementCount(type, &count));
  check(ort->GetTensorMutableData(tensor, &data));
  for (size_t i = 0; i < count; ++i) printf("%g\n", ((const float*)data)[i]);
  ort->ReleaseTensorTypeAndShapeInfo(type);
}

static void run(OrtSession* session, char** numbers, int count) {
  OrtAllocator* allocator = NULL;
  char* names[2] = {NULL, NULL};
  OrtValue* input = NULL;
  OrtValue* output = NULL;
  void* data = NULL;
  const int64_t shape[] = {1, count};
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->SessionGetInputName(session, 0, allocator, &names[0]));
  check(ort->SessionGetOutputName(session, 0, allocator, &names[1]));
  check(ort->CreateTensorAsOrtValue(allocator, shape, 2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                    &input));
  check(ort->GetTensorMutableData(input, &data));
  for (int i = 0; i < count; ++i) ((float*)data)[i] = strtof(numbers[i], NULL);

  check(ort->Run(session, NULL, (const char* const*)&names[0], (const OrtValue* const*)&input, 1,
                 (const char* const*)&names[1], 1, &output));
  print(output);
  ort->ReleaseValue(output);
  ort->ReleaseValue(input);
  for (int i = 0; i < 2; ++i) allocator->Free(allocator, names[i]);
}

int main(int argc, char** argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: %s PROVIDER MODEL NUMBER...\n", argv[0]);
    return 2;
  }
  ort = OrtGetApiBase()->GetApi(23);
  OrtEnv* env = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
  check(ort->CreateSessionOptions(&options));
  add_tenon(env, options, argv[1]);
  /* With this, a node that Tenon does not take is an error. */
  check(ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
  check(ort->CreateSession(env, argv[2], options, &session));
  run(session, argv + 3, argc - 3);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(env);
  return 0;
}
