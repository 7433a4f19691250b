// From a file to a Model.
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <limits>

#include "local_functions.h"
#include "model.h"
#include "node_order.h"
#include "old_opsets.h"
#include "onnx.pb.h"
#include "sparse_tensor.h"
#include "tenon/abi/error.h"
#include "tenon/sdk/frontend/number_formats.h"
#include "tenon/support/foreign_files.h"
#include "tensor_reader.h"

namespace tenon::onnx {
namespace {

namespace proto = ::onnx;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(const std::string& domain, const std::string& name) {
  return is_standard(domain) ? name : domain + '.' + name;
}

// No exception may pass through protobuf.
class FileStream : public google::protobuf::io::CopyingInputStream {
 public:
  explicit FileStream(const RegularFile& file) : file_(file) {}

  int Read(void* to, int most) override {
    const uint64_t count = std::min<uint64_t>(most, file_.size() - offset_);
    try {
      file_.read(offset_, to, count);
    } catch (const Error&) {
      failure_ = std::current_exception();
      return -1;
    }
    offset_ += count;
    return static_cast<int>(count);
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const RegularFile& file_;
  uint64_t offset_ = 0;
  std::exception_ptr failure_;
};

std::shared_ptr<const proto::ModelProto> parse(const std::string& path) {
  // These tell what else a file is.
  constexpr uint64_t kStartBytes = 64;
  constexpr int kBlockBytes = 1 << 18;
  const RegularFile source(path);
  const RegularFile::Version version = source.version();
  const bool is_too_large = source.size() > std::numeric_limits<int>::max();
  const SharedBytes file = read_part(source, 0, std::min(kStartBytes, source.size()));
  if (file.view.empty()) fail("{} is empty; export or download the model again", path);
  refuse_lfs_pointer(path, file.view);
  // torch.save writes a zip archive, and before that wrote a pickle of protocol 2.
  if (file.view.starts_with("PK\3\4") || file.view.starts_with("\x80\2")) {
    fail(
        "{} is not an ONNX model, but a zip archive or a pickle such as a PyTorch checkpoint; "
        "export the model with torch.onnx.export",
        path);
  }
  if (is_too_large) {
    fail("{} is over the 2 GiB that an ONNX file can hold; save its weights as external data",
         path);
  }
  auto model = std::make_shared<proto::ModelProto>();
  // In blocks, so that the weights are in memory only once.
  FileStream stream(source);
  google::protobuf::io::CopyingInputStreamAdaptor blocks(&stream, kBlockBytes);
  const bool is_parsed = model->ParseFromZeroCopyStream(&blocks);
  source.require_version(version);
  stream.rethrow_failure();
  // The opsets follow the graph, so a file that is cut between the two still parses.
  if (!is_parsed || !model->has_graph() || model->opset_import().empty()) {
    fail("{} is truncated, damaged or not an ONNX model; export or download it again", path);
  }
  inline_local_functions(*model);
  return model;
}

DimDef read_dim(const proto::TensorShapeProto::Dimension& dim) {
  // Exporters write one of these for every size that they do not know.
  constexpr std::array<std::string_view, 4> kNoNames{"?", "*", "-1", "None"};
  if (dim.has_dim_value() && dim.dim_value() >= 0) return {.size = dim.dim_value()};
  return {.name = std::ranges::count(kNoNames, dim.dim_param()) != 0 ? "" : dim.dim_param()};
}

PortDef read_port(const proto::ValueInfoProto& value) {
  PortDef port{value.name()};
  const proto::TypeProto* type = &value.type();
  port.is_optional = type->has_optional_type();
  if (port.is_optional) type = &type->optional_type().elem_type();
  port.is_sequence = type->has_sequence_type();
  if (port.is_sequence) type = &type->sequence_type().elem_type();
  if (type->has_map_type()) {
    port.key_dtype = dtype_name(type->map_type().key_type());
    type = &type->map_type().value_type();
  }
  port.dtype = dtype_name(type->tensor_type().elem_type());
  if (type->has_sparse_tensor_type()) port.dtype = "sparse tensor";
  if (type->has_sequence_type() || type->has_map_type()) port.dtype = "nested container";
  if (type->tensor_type().has_shape()) {
    port.shape.emplace();
    for (const auto& dim : type->tensor_type().shape().dim()) port.shape->push_back(read_dim(dim));
  }
  return port;
}

// Whether the strings of a node's attribute can be elements of a tensor.
bool holds_elements(const NodeDef& node, std::string_view attribute) {
  return node.type == "Constant" || node.type == "TfIdfVectorizer" ||
         (node.type.starts_with("ai.onnx.ml.") && attribute.find("string") != std::string::npos);
}

struct GraphReader {
  std::shared_ptr<const proto::ModelProto> model;
  std::shared_ptr<ExternalData> external;
  // Gets the texts and the locations of external data.
  Model& read;

  LazyTensor tensor(const proto::TensorProto& tensor) const {
    LazyTensor lazy{.shape = {tensor.dims().begin(), tensor.dims().end()}};
    const std::string dtype = dtype_name(tensor.data_type());
    if (dtype == kString || find_number_format(dtype) != nullptr) lazy.contents.dtype = dtype;
    if (dtype == kString) {
      std::vector<Scalar> positions;
      for (const std::string& text : tensor.string_data())
        positions.emplace_back(read.texts.add(text));
      lazy.read = [positions, shape = lazy.shape] {
        return Tensor::of(DType::I64, {std::ssize(positions)}, positions).reshaped(shape);
      };
      return lazy;
    }
    for (const auto& entry : tensor.external_data()) {
      if (tensor.data_location() != proto::TensorProto::EXTERNAL) break;
      if (entry.key() == "location") read.data_locations.insert(entry.value());
    }
    lazy.read = [model = model, external = external, &tensor] {
      return read_tensor(tensor, model, *external);
    };
    return lazy;
  }

  LazyTensor tensor(const proto::SparseTensorProto& sparse) const {
    const auto read = [values = tensor(sparse.values()), indices = tensor(sparse.indices()),
                       shape = Ints(sparse.dims().begin(), sparse.dims().end())] {
      if (!values.contents.dtype.empty())
        fail("a sparse {} is not supported", values.contents.dtype);
      return SparseTensor(values.read(), indices.read(), shape);
    };
    return {.read = [read] { return read().dense(); },
            .add_sparse = [read](Graph& graph) { return read().add_to(graph); }};
  }

  Attribute attribute(const proto::AttributeProto& from) const {
    using Kind = proto::AttributeProto;
    switch (from.type()) {
      case Kind::INT: return int64_t{from.i()};
      case Kind::FLOAT: return double{from.f()};
      case Kind::STRING: return from.s();
      case Kind::INTS: return Ints(from.ints().begin(), from.ints().end());
      case Kind::FLOATS: return std::vector<double>(from.floats().begin(), from.floats().end());
      case Kind::STRINGS:
        return std::vector<std::string>(from.strings().begin(), from.strings().end());
      case Kind::TENSOR: return tensor(from.t());
      case Kind::SPARSE_TENSOR: return tensor(from.sparse_tensor());
      case Kind::GRAPH: return std::make_shared<const GraphDef>(graph(from.g()));
      default: return {};
    }
  }

  NodeDef node(const proto::NodeProto& from) const {
    NodeDef node{from.name(),
                 qualified(from.domain(), from.op_type()),
                 {from.input().begin(), from.input().end()},
                 {from.output().begin(), from.output().end()}};
    if (node.name.empty())
      node.name = from.op_type() + (node.outputs.empty() ? "" : '_' + node.outputs[0]);
    for (const auto& each : from.attribute()) {
      node.attributes[each.name()] = attribute(each);
      if (!holds_elements(node, each.name())) continue;
      read.texts.add(each.s());
      for (const std::string& text : each.strings()) read.texts.add(text);
    }
    restate_old_attributes(node, read.opset);
    return node;
  }

  GraphDef graph(const proto::GraphProto& from) const {
    GraphDef graph;
    for (const auto& each : from.input()) graph.inputs.push_back(read_port(each));
    for (const auto& each : from.output()) graph.outputs.push_back(read_port(each));
    for (const auto& each : from.initializer()) graph.initializers[each.name()] = tensor(each);
    for (const auto& each : from.sparse_initializer()) {
      graph.initializers[each.values().name()] = tensor(each);
    }
    for (const auto& each : from.node()) graph.nodes.push_back(node(each));
    sort_nodes(graph);
    return graph;
  }
};

}  // namespace

Model read_model(const std::string& path) {
  const std::shared_ptr<const proto::ModelProto> file = parse(path);
  Model model{.metadata = {{"producer_name", file->producer_name()},
                           {"domain", file->domain()},
                           {"description", file->doc_string()},
                           {"graph_name", file->graph().name()},
                           {"graph_description", file->graph().doc_string()}},
              .version = file->model_version()};
  for (const auto& entry : file->metadata_props()) model.properties[entry.key()] = entry.value();
  for (const auto& opset : file->opset_import()) {
    if (is_standard(opset.domain())) model.opset = opset.version();
  }
  model.texts.add(std::string(kUnusedText));
  const GraphReader reader{file, std::make_shared<ExternalData>(path), model};
  model.graph = reader.graph(file->graph());
  model.data_files = [external = reader.external, locations = model.data_locations] {
    return external->paths(locations);
  };
  return model;
}

}  // namespace tenon::onnx
