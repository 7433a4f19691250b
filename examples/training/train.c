/* Trains a network on the surface z = sin(2x) * y, with only Tenon's runtime. Each run of the
 * session is a step of training, which compile_step.cc defines.
 *
 *   cmake -S examples/training -B out -DCMAKE_PREFIX_PATH=$PWD/build && cmake --build out
 *   out/train out/step.tenon */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/abi/runtime.h>

enum { Batch = 64, Steps = 2000, StepsInAReport = 400 };

static TenonResult error;

static void check(TenonStatus status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%.*s\n", (int)error.value.size, error.value.as.bytes);
  tenon_result_release(&error);
  exit(1);
}

static float coordinate(void) { return (2.0F * (float)rand() / (float)RAND_MAX) - 1.0F; }

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s step.tenon\n", argv[0]);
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

  float points[Batch][2];
  float heights[Batch];
  float loss = 0;
  if (signature->input_count != 2 || signature->inputs[0].bytes != sizeof points ||
      signature->inputs[1].bytes != sizeof heights || signature->output_count != 1 ||
      signature->outputs[0].bytes != sizeof loss) {
    fprintf(stderr, "%s is not from compile_step\n", argv[1]);
    return 1;
  }
  TenonNamedTensor inputs[2];
  TenonNamedTensor output = signature->outputs[0].largest;
  inputs[0] = signature->inputs[0].largest;
  inputs[1] = signature->inputs[1].largest;
  inputs[0].tensor.data = points;
  inputs[1].tensor.data = heights;
  output.tensor.data = &loss;

  for (int step = 0; step <= Steps; ++step) {
    for (int i = 0; i < Batch; ++i) {
      points[i][0] = coordinate();
      points[i][1] = coordinate();
      heights[i] = sinf(2 * points[i][0]) * points[i][1];
    }
    check(tenon_session_run(session, inputs, 2, &output, 1, &error));
    if (step % StepsInAReport == 0) printf("step %4d: loss %.5f\n", step, loss);
  }

  tenon_session_destroy(session);
  tenon_model_destroy(model);
  tenon_context_destroy(context);
  return 0;
}
