/* Continues a list of tokens with a language model, taking the likeliest token each time.
 *
 *   tenon compile model.gguf -o model.tenon
 *   out/generate model.tenon 20 504 3575 282 4649 314 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/abi/runtime.h>

static TenonResult error;

static void check(TenonStatus status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%.*s\n", (int)error.value.size, error.value.as.bytes);
  tenon_result_release(&error);
  exit(1);
}

/* Adds tokens to the session's context, and gives the logits that follow the last of them. */
static void append(TenonSession* session, const TenonSignature* signature, int64_t* tokens,
                   int64_t count, float* logits) {
  TenonNamedTensor inputs[2];
  TenonNamedTensor output = signature->outputs[0].largest;
  const int64_t most = signature->inputs[0].largest.tensor.shape[0];
  int64_t last = -1;
  for (int64_t done = 0; done < count; done += most) {
    int64_t part = count - done < most ? count - done : most;
    int64_t rows_and_words[2];
    rows_and_words[0] = done + part == count ? 1 : 0;
    rows_and_words[1] = signature->outputs[0].largest.tensor.shape[1];
    inputs[0] = signature->inputs[0].largest;
    inputs[0].tensor.data = tokens + done;
    inputs[0].tensor.shape = &part;
    inputs[1] = signature->inputs[1].largest;
    inputs[1].tensor.data = &last;
    inputs[1].tensor.shape = rows_and_words;
    output.tensor.data = logits;
    output.tensor.shape = rows_and_words;
    check(tenon_session_run(session, inputs, 2, &output, 1, &error));
  }
}

int main(int argc, char** argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: %s MODEL.tenon COUNT TOKEN...\n", argv[0]);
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
  /* Only a language model has this: its vocabulary and its stop tokens, as JSON. */
  check(tenon_model_attachment(model, "language", &error));
  tenon_result_release(&error);

  const int64_t words = signature->outputs[0].largest.tensor.shape[1];
  int64_t count = argc - 3;
  int64_t* tokens = malloc((size_t)count * sizeof *tokens);
  float* logits = malloc((size_t)words * sizeof *logits);
  if (tokens == NULL || logits == NULL) abort();
  for (int64_t i = 0; i < count; ++i) tokens[i] = strtoll(argv[3 + i], NULL, 10);

  for (int64_t left = strtoll(argv[2], NULL, 10); left > 0; --left) {
    append(session, signature, tokens, count, logits);
    tokens[0] = 0;
    for (int64_t word = 1; word < words; ++word) {
      if (logits[word] > logits[tokens[0]]) tokens[0] = word;
    }
    count = 1;
    printf("%" PRId64 "\n", tokens[0]);
  }

  free(logits);
  free(tokens);
  tenon_session_destroy(session);
  tenon_model_destroy(model);
  tenon_context_destroy(context);
  return 0;
}
