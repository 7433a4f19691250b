#include "model_writer.h"

#include <cstring>

#include "onnx.pb.h"

namespace tenon::provider {
namespace {

namespace proto = ::onnx;

std::optional<DType> dtype_of(ONNXTensorElementDataType type) {
  switch (type) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL: return DType::Bool;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: return DType::I8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16: return DType::I16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: return DType::I32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return DType::I64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: return DType::U8;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16: return DType::U16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32: return DType::U32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64: return DType::U64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return DType::F32;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return DType::F64;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16: return DType::F16;
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16: return DType::BF16;
    default: return std::nullopt;
  }
}

// Null unless it is known to be a tensor.
const OrtTensorTypeAndShapeInfo* tensor_type_of(const OrtValueInfo* value) {
  const OrtTypeInfo* type = get(ort->GetValueInfoTypeInfo, value);
  if (type == nullptr || get(ort->GetOnnxTypeFromTypeInfo, type) != ONNX_TYPE_TENSOR)
    return nullptr;
  return get(ort->CastTypeInfoToTensorInfo, type);
}

// Before 1.24, a scalar cannot be told from a tensor of any rank.
bool has_rank(const OrtTensorTypeAndShapeInfo* type) {
  constexpr uint32_t kFirstToTell = 24;
  return ort_version >= kFirstToTell ? ort->TensorTypeAndShape_HasShape(type)
                                     : !sizes_of(type).empty();
}

ONNXTensorElementDataType element_type_of(const OrtValue* tensor) {
  OrtTensorTypeAndShapeInfo* type = get(ort->GetTensorTypeAndShape, tensor);
  const ONNXTensorElementDataType element = get(ort->GetTensorElementType, type);
  ort->ReleaseTensorTypeAndShapeInfo(type);
  return element;
}

void write_port(const OrtValueInfo* value, proto::ValueInfoProto& port) {
  port.set_name(name_of(value));
  const OrtTensorTypeAndShapeInfo* type = tensor_type_of(value);
  if (type == nullptr) return;
  proto::TypeProto::Tensor& tensor = *port.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(get(ort->GetTensorElementType, type));
  if (!has_rank(type)) return;
  const std::vector<const char*> names =
      list(ort->GetDimensionsCount, ort->GetSymbolicDimensions, type);
  proto::TensorShapeProto& shape = *tensor.mutable_shape();
  for (const int64_t size : sizes_of(type)) {
    const char* name = names[shape.dim_size()];
    size >= 0 ? shape.add_dim()->set_dim_value(size) : shape.add_dim()->set_dim_param(name);
  }
}

void write_tensor(const OrtValue* value, proto::TensorProto& tensor) {
  const Ints shape = sizes_of(value);
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  tensor.set_data_type(element_type_of(value));
  if (tensor.data_type() != proto::TensorProto::STRING) {
    tensor.set_raw_data(get(ort->GetTensorData, value), get(ort->GetTensorSizeInBytes, value));
    return;
  }
  for (int64_t i = 0; i < element_count(to_dims(shape)).constant(); ++i) {
    size_t length = 0;
    check(ort->GetStringTensorElementLength(value, i, &length));
    std::string& text = *tensor.add_string_data();
    text.resize(length);
    check(ort->GetStringTensorElement(value, length, i, text.data()));
  }
}

void write_initializer(const OrtValueInfo* value, proto::GraphProto& graph) {
  proto::TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name_of(value));
  write_tensor(get(ort->ValueInfo_GetInitializerValue, value), tensor);
}

// Asking with no room gives the size, and an error unless that is 0.
template <typename Element>
std::vector<Element> read_attribute(const OrtOpAttr* attribute, OrtOpAttrType type) {
  size_t bytes = 0;
  ort->ReleaseStatus(ort->ReadOpAttr(attribute, type, nullptr, 0, &bytes));
  std::vector<Element> elements(bytes / sizeof(Element));
  if (bytes > 0) check(ort->ReadOpAttr(attribute, type, elements.data(), bytes, &bytes));
  return elements;
}

void write_attribute(const OrtOpAttr* from, OrtOpAttrType type, proto::AttributeProto& to) {
  using Kind = proto::AttributeProto;
  to.set_name(get(ort->OpAttr_GetName, from));
  if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
    const Ints values = read_attribute<int64_t>(from, type);
    to.set_type(type == ORT_OP_ATTR_INT ? Kind::INT : Kind::INTS);
    type == ORT_OP_ATTR_INT ? to.set_i(values.at(0))
                            : to.mutable_ints()->Add(values.begin(), values.end());
  } else if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS) {
    const std::vector<float> values = read_attribute<float>(from, type);
    to.set_type(type == ORT_OP_ATTR_FLOAT ? Kind::FLOAT : Kind::FLOATS);
    type == ORT_OP_ATTR_FLOAT ? to.set_f(values.at(0))
                              : to.mutable_floats()->Add(values.begin(), values.end());
  } else if (type == ORT_OP_ATTR_STRING) {
    const std::vector<char> text = read_attribute<char>(from, type);
    to.set_type(Kind::STRING);
    to.set_s(std::string(text.begin(), text.end()));
  } else if (type == ORT_OP_ATTR_STRINGS) {
    // Each ends with a zero.
    const std::vector<char> texts = read_attribute<char>(from, type);
    to.set_type(Kind::STRINGS);
    for (size_t at = 0; at < texts.size(); at += std::strlen(&texts[at]) + 1)
      to.add_strings(&texts[at]);
  } else if (type == ORT_OP_ATTR_TENSOR) {
    const std::unique_ptr<OrtValue, void (*)(OrtValue*)> tensor(
        get(ort->OpAttr_GetTensorAttributeAsOrtValue, from), ort->ReleaseValue);
    to.set_type(Kind::TENSOR);
    write_tensor(tensor.get(), *to.mutable_t());
  }
}

void write_subgraph(const OrtGraph* from, proto::GraphProto& to);

void write_node(const OrtNode* from, const std::string& name, proto::NodeProto& to) {
  to.set_name(name);
  to.set_op_type(get(ort->Node_GetOperatorType, from));
  to.set_domain(get(ort->Node_GetDomain, from));
  for (const OrtValueInfo* value : inputs_of(from)) to.add_input(name_of(value));
  for (const OrtValueInfo* value : outputs_of(from)) to.add_output(name_of(value));
  for (const OrtOpAttr* attribute :
       list(ort->Node_GetNumAttributes, ort->Node_GetAttributes, from)) {
    const OrtOpAttrType type = get(ort->OpAttr_GetType, attribute);
    if (type != ORT_OP_ATTR_GRAPH) write_attribute(attribute, type, *to.add_attribute());
  }
  std::vector<const OrtGraph*> graphs(get(ort->Node_GetNumSubgraphs, from));
  std::vector<const char*> names(graphs.size());
  if (!graphs.empty())
    check(ort->Node_GetSubgraphs(from, graphs.data(), graphs.size(), names.data()));
  for (size_t i = 0; i < graphs.size(); ++i) {
    proto::AttributeProto& attribute = *to.add_attribute();
    attribute.set_name(names[i]);
    attribute.set_type(proto::AttributeProto::GRAPH);
    write_subgraph(graphs[i], *attribute.mutable_g());
  }
}

void write_subgraph(const OrtGraph* from, proto::GraphProto& to) {
  for (const OrtValueInfo* value : list(ort->Graph_GetNumInputs, ort->Graph_GetInputs, from))
    write_port(value, *to.add_input());
  for (const OrtValueInfo* value : list(ort->Graph_GetNumOutputs, ort->Graph_GetOutputs, from))
    write_port(value, *to.add_output());
  for (const OrtValueInfo* value :
       list(ort->Graph_GetNumInitializers, ort->Graph_GetInitializers, from)) {
    if (!get(ort->ValueInfo_IsFromOuterScope, value)) write_initializer(value, to);
  }
  for (const OrtNode* node : nodes_of(from))
    write_node(node, get(ort->Node_GetName, node), *to.add_node());
}

}  // namespace

bool can_cross(const OrtValueInfo* value, bool needs_rank) {
  const OrtTensorTypeAndShapeInfo* type = tensor_type_of(value);
  return type != nullptr && dtype_of(get(ort->GetTensorElementType, type)) &&
         (!needs_rank || has_rank(type));
}

WrittenModel write_model(const OrtGraph* from, const Part& part) {
  constexpr size_t kFewestBoundBytes = 1 << 10;
  proto::ModelProto model;
  std::vector<const char*> domains(get(ort->Graph_GetNumOperatorSets, from));
  Ints versions(domains.size());
  check(ort->Graph_GetOperatorSets(from, domains.data(), versions.data(), domains.size()));
  for (size_t i = 0; i < domains.size(); ++i) {
    proto::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domains[i]);
    opset.set_version(versions[i]);
  }
  WrittenModel written;
  proto::GraphProto& graph = *model.mutable_graph();
  for (const OrtValueInfo* value : part.inputs) write_port(value, *graph.add_input());
  for (const OrtValueInfo* value : part.outputs) write_port(value, *graph.add_output());
  for (const OrtValueInfo* value : part.constants) {
    const OrtValue* tensor = get(ort->ValueInfo_GetInitializerValue, value);
    const ONNXTensorElementDataType element = element_type_of(tensor);
    const std::optional<DType> dtype = dtype_of(element);
    if (!dtype || get(ort->GetTensorSizeInBytes, tensor) < kFewestBoundBytes) {
      write_initializer(value, graph);
      continue;
    }
    proto::ValueInfoProto& port = *graph.add_input();
    port.set_name(name_of(value));
    port.mutable_type()->mutable_tensor_type()->set_elem_type(element);
    written.weights[port.name()] =
        Tensor(*dtype, sizes_of(tensor), get(ort->GetTensorData, tensor), nullptr);
  }
  for (const auto& [name, node] : part.nodes) write_node(node, name, *graph.add_node());
  if (!model.SerializeToString(&written.bytes)) fail("the nodes do not fit in an ONNX file");
  return written;
}

}  // namespace tenon::provider
