/* Takes `neg` and `abs` of floats, reading version 1 of the IR's text by hand. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

#define MOST_NODES 64
#define LINE 256

enum { NEG, ABS, INPUT, OTHER };

typedef struct Node {
  int op;
  int operand;
  /* Its place among the graph's inputs or outputs; else -1. */
  int port;
  /* The number of elements, as a dim. */
  char count[LINE];
} Node;

typedef struct Graph {
  int size;
  Node nodes[MOST_NODES];
} Graph;

/* Has room for the longest answer about MOST_NODES. */
typedef struct Answer {
  Value items[3];
  size_t length;
  char text[MOST_NODES * LINE * 4];
} Answer;

static void append(Answer* answer, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  answer->length += (size_t)vsnprintf(answer->text + answer->length,
                                      sizeof answer->text - answer->length, format, arguments);
  va_end(arguments);
}

static Value bytes(const char* text) {
  const Value value = {BYTES, strlen(text), {.bytes = text}};
  return value;
}

static void read_node(const char* line, Node* node, int* inputs) {
  const char* op = strstr(line, "] = ");
  char dims[LINE / 4] = "1";
  node->op = OTHER;
  node->port = -1;
  if (op == NULL || strstr(line, ": f32[") == NULL) return;
  if (strncmp(op, "] = input ", 10) == 0) {
    node->op = INPUT;
    node->port = (*inputs)++;
  }
  if (sscanf(op, "] = neg(%%%d)", &node->operand) == 1) node->op = NEG;
  if (sscanf(op, "] = abs(%%%d)", &node->operand) == 1) node->op = ABS;

  sscanf(line, "%%%*d: f32[%63[^]]", dims);
  char* end = node->count + sprintf(node->count, "(");
  for (const char* c = dims; *c != 0; ++c) {
    end += *c == ',' ? sprintf(end, ")*(") : sprintf(end, "%c", *c);
  }
  sprintf(end, ")");
}

/* Returns why it cannot, or null. */
static const char* read_graph(const Value* encoded, Graph* graph) {
  const char* next = encoded->as.items[0].as.bytes;
  const char* const end = next + encoded->as.items[0].size;
  int inputs = 0;
  int outputs = 0;
  graph->size = 0;
  if (end - next < 16 || memcmp(next, "graph version 1 ", 16) != 0) return "not IR version 1";
  while (next < end) {
    char line[LINE];
    const char* newline = memchr(next, '\n', (size_t)(end - next));
    snprintf(line, sizeof line, "%.*s", (int)(newline - next), next);
    next = newline + 1;
    if (line[0] == '%') {
      if (graph->size == MOST_NODES) return "too many nodes";
      read_node(line, &graph->nodes[graph->size++], &inputs);
    } else if (strncmp(line, "output ", 7) == 0) {
      graph->nodes[strtol(strrchr(line, '%') + 1, NULL, 10)].port = outputs++;
    }
  }
  return NULL;
}

static Status refuse(Result* result, Status status, const char* message) {
  result->value = bytes(message);
  return status;
}

static Answer* start_answer(Result* result) {
  result->release = free;
  return result->owner = calloc(1, sizeof(Answer));
}

Status first_abi_claim(void* context, const Value* arguments, size_t count, Result* result) {
  Graph graph;
  (void)context, (void)count;
  const char* fault = read_graph(&arguments[1], &graph);
  if (fault != NULL) return refuse(result, FAILED, fault);

  Answer* answer = start_answer(result);
  append(answer, "{\"groups\": [");
  for (int id = 0, groups = 0; id < graph.size; ++id) {
    if (graph.nodes[id].op <= ABS) append(answer, "%s[%d]", groups++ > 0 ? ", " : "", id);
  }
  append(answer, "]}");
  result->value = bytes(answer->text);
  return OK;
}

/* Each node has the buffer of its own number. */
static void append_buffer(Answer* answer, const Node* node) {
  const char* role = "temporary";
  if (node->port >= 0) role = node->op == INPUT ? "input" : "output";
  append(answer, "{\"role\": \"%s\", \"index\": %d, \"bytes\": \"4*%s\"}", role,
         node->port >= 0 ? node->port : 0, node->count);
}

Status first_abi_build(void* context, const Value* arguments, size_t count, Result* result) {
  Graph graph;
  (void)context, (void)count;
  const char* fault = read_graph(&arguments[1], &graph);
  if (fault != NULL) return refuse(result, FAILED, fault);
  for (int id = 0; id < graph.size; ++id) {
    if (graph.nodes[id].op == OTHER) return refuse(result, DECLINED, "it takes no constants");
  }

  Answer* answer = start_answer(result);
  append(answer, "{\"features\": [\"floats\"], \"buffers\": [");
  for (int id = 0; id < graph.size; ++id) {
    if (id > 0) append(answer, ", ");
    append_buffer(answer, &graph.nodes[id]);
  }
  append(answer, "], \"steps\": [");
  for (int id = 0, steps = 0; id < graph.size; ++id) {
    const Node* node = &graph.nodes[id];
    if (node->op == INPUT) continue;
    append(answer,
           "%s{\"entry\": %d, \"grid\": [\"%s\"], "
           "\"arguments\": [{\"buffer\": %d}, {\"buffer\": %d, \"written\": true}]}",
           steps++ > 0 ? ", " : "", node->op, node->count, node->operand, id);
  }
  append(answer, "]}");

  answer->items[0] = bytes(answer->text);
  answer->items[1] = bytes("first");
  answer->items[2].kind = LIST;
  result->value = (Value){LIST, 3, {.items = answer->items}};
  return OK;
}
