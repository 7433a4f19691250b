// Builds a dense layer for up to 64 rows, compiles it, and runs it on two.
//
//   cmake -S examples/cpp -B out -DCMAKE_PREFIX_PATH=$PWD/build && cmake --build out
//   out/build_graph [TARGETS]
#include <tenon/api/compile.h>

#include <cstdio>

using tenon::DType;

static tenon::Graph dense_layer() {
  tenon::Graph graph;
  const tenon::Dim rows = tenon::Symbol::named("rows", {1, 64});
  const tenon::Value x = graph.add_input("x", {DType::F32, {rows, 3}});

  graph.set_origin("dense");  // Messages, pins and reports call the next nodes by this name.
  const tenon::Value weights =
      graph.add_constant(tenon::Tensor::of(DType::F32, {3, 2}, {1.0, 0.0, 0.0, 1.0, 0.5, -0.5}));
  graph.add_output("y", softmax(matmul(x, weights), 1).id());
  return graph;
}

static int complain(const tenon::Status& status) {
  std::fprintf(stderr, "%s\n", status.message().c_str());
  return 1;
}

int main(int argc, char** argv) {
  const auto context = tenon::Context::create();
  if (!context.ok()) return complain(context);
  const auto model = compile_and_load(*context, dense_layer(), {.target = argc > 1 ? argv[1] : ""});
  if (!model.ok()) return complain(model);
  auto session = tenon::Session::create(*model);
  if (!session.ok()) return complain(session);

  const float x[] = {1, 2, 3, 4, 5, 0};
  float y[4];
  const tenon::Status run = session->run({{"x", x, {2, 3}}}, {{"y", y, {2, 2}}});
  if (!run.ok()) return complain(run);
  std::printf("%.4f %.4f\n%.4f %.4f\n", y[0], y[1], y[2], y[3]);
}
