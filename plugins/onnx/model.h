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
#include "tenon/sdk/frontend/port_forms.h"

namespace tenon::onnx {

using namespace frontend;

struct GraphDef;

// Read on first use, so a model can be described and checked without its weights.
struct LazyTensor {
  // Numbers of a NumberFormat come as their packed bytes, and strings as positions among the texts.
  std::function<Tensor()> read;
  Contents contents;
  Ints shape;
  // Of one that the file has in a sparse form. It stands for `read`, and may keep that form.
  std::function<Value(Graph&)> add_sparse;
};

// Adds what `stored.read` gave.
Value add_stored(Graph& graph, const LazyTensor& stored, Tensor read);

// Every string that a tensor of the model can hold. The first is the empty one.
class Texts {
 public:
  Texts() { add(""); }

  int64_t add(const std::string& text);
  int64_t position(const std::string& text) const { return positions_.at(text); }
  const std::vector<std::string>& all() const { return all_; }

 private:
  std::vector<std::string> all_;
  std::map<std::string, int64_t> positions_;
};

// What ai.onnx.ml's encoders give by default for a key that they lack.
inline constexpr std::string_view kUnusedText = "_Unused";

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
  // Each follows those whose outputs it takes.
  std::vector<NodeDef> nodes;
};

std::vector<const GraphDef*> subgraphs_of(const NodeDef& node);

struct Model {
  // Of the standard domain; 0 if the model does not use it.
  int64_t opset = 0;
  GraphDef graph;
  // The external data files, whether or not a tensor has been read from them.
  std::function<std::vector<std::string>()> data_files;
  // Of all the external data, as the model spells them.
  std::set<std::string> data_locations;
  Texts texts;
  // What the file says of itself, by ONNX Runtime's names, and its author's own entries.
  std::map<std::string, std::string> metadata;
  int64_t version = 0;
  std::map<std::string, std::string> properties;
};

Model read_model(const std::string& path);

// The name of a TensorProto.DataType, as NumPy or ml_dtypes spells it.
std::string dtype_name(int64_t code);
// The type that a TensorProto.DataType stands for. One that Tenon lacks is an error.
DType dtype_from_code(int64_t code);

}  // namespace tenon::onnx
