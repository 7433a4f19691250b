// What every stage of the quantiser works with: the model's layers, its samples, and a target to
// run trials on.
#pragma once

#include "tenon/compile/compiler.h"
#include "tenon/quantize/quantizer.h"
#include "tenon/recipe/layers.h"
#include "tenon/serve/model.h"

namespace tenon::quantize {

// A graph that is compiled and loaded.
struct Trial {
  serve::Model model;
  serve::Session session;
  int64_t artifact_bytes = 0;
};

class Workbench {
 public:
  Workbench(const abi::Context& context, const wire::Imported& model, const Request& wanted);

  const Request& request;
  const driver::Environment environment;
  // As recipe::prepare leaves it.
  const Graph graph;
  const std::vector<recipe::Layer> layers;
  const Samples samples;

  // If the targets cannot run here, another stands in for them, and says nothing of their speed.
  const std::string& stand_in() const { return stand_in_; }
  Trial build(Graph trial) const;
  // A failure names the sample.
  std::vector<Tensor> run(Trial& trial, size_t sample, const Inputs& extra = {}) const;

 private:
  std::string stand_in_;
};

}  // namespace tenon::quantize
