/* Runs an artifact whose input "x" and output "y" are each four floats, and prints the output. */
#include <stdio.h>
#include <tenon/abi/runtime.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  float x[] = {1, 2, 3, 4};
  float y[4] = {0};
  int64_t size = 4;
  const TenonNamedTensor input = {"x", 1, {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &size, NULL, 0}};
  const TenonNamedTensor output = {"y", 1, {y, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &size, NULL, 0}};

  TenonContext* context = NULL;
  TenonModel* model = NULL;
  TenonSession* session = NULL;
  TenonResult error = {0};
  TenonStatus status = tenon_context_create(NULL, &context, &error);
  if (status == TENON_OK) status = tenon_model_load(context, argv[1], NULL, &model, &error);
  if (status == TENON_OK) status = tenon_session_create(model, NULL, &session, &error);
  if (status == TENON_OK) status = tenon_session_run(session, &input, 1, &output, 1, &error);
  if (status == TENON_OK) {
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
  } else {
    fprintf(stderr, "%.*s\n", (int)error.value.size, error.value.as.bytes);
  }

  tenon_result_release(&error);
  tenon_session_destroy(session);
  tenon_model_destroy(model);
  tenon_context_destroy(context);
  return status;
}
