// An ONNX model as plain data, so that only its reader needs protobuf.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "tenon/ir/tensor.h"
#include "tenon/sdk/frontend/ports.h"

namespace tenon::onnx {

using namespace frontend;

struct GraphDef;

// Read on first use, so a model can be described and checked without its weights.
using LazyTensor = std::function<Tensor()>;

// The monostate stands for the kinds that no supported operator takes.
using Attribute =
    std::variant<std::monostate, int64_t, double, std::string, Ints, std::vector<double>,
                 std::vector<std::string>, LazyTensor, std::shared_ptr<const GraphDef>>;

struct NodeDef {
  // Made up from the type and the first output where the model has none.
  std::string name;
  // Outside the standard domain it is qualified, as in "com.microsoft.Gelu".
  std::string type;
  // An optional one that is left out has an empty name.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

struct GraphDef {
  std::vector<PortDef> inputs;
  std::vector<PortDef> outputs;
  std::map<std::string, LazyTensor> initializers;
  std::vector<NodeDef> nodes;
};

struct Model {
  // Of the standard domain; 0 if the model does not use it.
  int64_t opset = 0;
  GraphDef graph;
  // The external data files, whether or not a tensor has been read from them.
  std::function<std::vector<std::string>()> data_files;
  // Of all the external data, as the model spells them.
  std::set<std::string> data_locations;
};

Model read_model(const std::string& path);

// The type that a TensorProto.DataType stands for. One that Tenon lacks is an error.
DType dtype_from_code(int64_t code);

}  // namespace tenon::onnx
