/* Runs the demo's model from C, on a digit that is drawn below.
 *
 *   cmake -S examples/c -B out -DCMAKE_PREFIX_PATH=$PWD/build && cmake --build out
 *   out/classify out/digits.tenon */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/abi/runtime.h>

static const char kDrawing[] =
    " ###### "
    "     ## "
    "    ##  "
    "  ##### "
    "   ##   "
    "   ##   "
    "  ##    "
    "  ##    ";

static TenonResult error;

static void check(TenonStatus status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%.*s\n", (int)error.value.size, error.value.as.bytes);
  tenon_result_release(&error);
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s digits.tenon\n", argv[0]);
    return 2;
  }
  TenonContext* context = NULL;
  TenonModel* model = NULL;
  TenonSession* session = NULL;
  const TenonSignature* signature = NULL;
  check(tenon_context_create(NULL, &context, &error));
  check(tenon_model_load(context, argv[1], NULL, &model, &error));
  check(tenon_model_signature(model, &signature, &error));
  check(tenon_session_create(model, NULL, &session, &error));

  float image[8 * 8];
  float probabilities[10];
  if (signature->input_count != 1 || signature->inputs[0].bytes != sizeof image ||
      signature->output_count != 1 || signature->outputs[0].bytes != sizeof probabilities) {
    fprintf(stderr, "%s is not the model of digits\n", argv[1]);
    return 1;
  }
  for (int i = 0; i < 8 * 8; ++i) image[i] = kDrawing[i] == '#' ? 1.0F : 0.0F;

  /* The model gives each tensor's name, type and shape, and the caller its memory. */
  TenonNamedTensor input = signature->inputs[0].largest;
  TenonNamedTensor output = signature->outputs[0].largest;
  input.tensor.data = image;
  output.tensor.data = probabilities;
  check(tenon_session_run(session, &input, 1, &output, 1, &error));

  int best = 0;
  for (int digit = 1; digit < 10; ++digit) {
    if (probabilities[digit] > probabilities[best]) best = digit;
  }
  printf("The %s is a %d, with probability %.4f\n", input.name, best, probabilities[best]);

  tenon_session_destroy(session);
  tenon_model_destroy(model);
  tenon_context_destroy(context);
  return 0;
}
