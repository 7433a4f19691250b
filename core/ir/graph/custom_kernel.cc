#include "tenon/ir/custom_kernel.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/verify.h"

namespace tenon {
namespace {

std::vector<loop::Buffer> parameters_of(const loop::Kernel& kernel) {
  const auto end = std::ranges::find_if_not(kernel.buffers, &loop::Buffer::is_parameter);
  if (std::any_of(end, kernel.buffers.end(), std::mem_fn(&loop::Buffer::is_parameter))) {
    fail("a kernel's parameters must be its first buffers");
  }
  return {kernel.buffers.begin(), end};
}

std::vector<loop::Call> calls_in(const loop::Kernel& kernel) {
  std::vector<loop::Call> calls;
  for_each_statement(kernel.body, [&](const loop::Statement& statement) {
    if (const auto* call = std::get_if<loop::Call>(&statement)) calls.push_back(*call);
  });
  return calls;
}

}  // namespace

std::vector<loop::Call> calls_of(const Node& node) {
  return node.kernel ? calls_in(node.kernel->cpu) : std::vector<loop::Call>();
}

void verify(const CustomKernel& kernel) {
  const auto check = [&](const loop::Kernel& form, std::string_view name, bool is_for_gpu) {
    verify(form);
    if (form.dims != kernel.definition.dims ||
        parameters_of(form) != parameters_of(kernel.definition)) {
      fail("the kernel's {} has other dims or parameters than its definition", name);
    }
    if ((form.threads > 0) != is_for_gpu) fail("only a kernel's GPU form has threads, and it must");
  };
  check(kernel.definition, "definition", false);
  check(kernel.cpu, "CPU form", false);
  if (kernel.gpu) check(*kernel.gpu, "GPU form", true);
  if (!calls_in(kernel.definition).empty()) fail("a kernel's definition may call nothing");
  if (kernel.gpu.has_value() != calls_in(kernel.cpu).empty()) {
    fail("a kernel has a GPU form if, and only if, it calls nothing");
  }
}

TensorType infer_kernel_type(const Graph& graph, const Node& node) {
  if (!node.kernel) fail("the node holds no kernel");
  if (node.dims("groups").size() != 1 || node.dims("flops").size() != 1) {
    fail("a kernel's 'groups' and 'flops' must be one number each");
  }
  const std::vector<Symbol>& dims = node.kernel->definition.dims;
  const Shape& values = node.dims("dims");
  if (values.size() != dims.size()) fail("the kernel has {} dims", dims.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (!provably_at_most(dims[i].range.min, values[i]) ||
        !provably_at_most(values[i], dims[i].range.max)) {
      fail("the kernel's dim '{}' lies in {}..{}, and cannot be {}", dims[i].name,
           dims[i].range.min, dims[i].range.max, to_string(values[i]));
    }
  }

  std::vector<loop::Buffer> given;
  for (const NodeId operand : node.operands) {
    const TensorType& type = graph[operand].type;
    given.push_back({loop::Scope::Input, type.dtype, element_count(type.shape)});
  }
  given.push_back({loop::Scope::Output, node.type.dtype, element_count(node.type.shape)});
  std::vector<loop::Buffer> expected = parameters_of(node.kernel->definition);
  for (loop::Buffer& buffer : expected) {
    buffer.size = buffer.size.substitute([&](const Symbol& symbol) {
      return values.at(std::ranges::find(dims, symbol) - dims.begin());
    });
  }
  if (given != expected) fail("the operands and the result do not fit the kernel's parameters");
  return node.type;
}

}  // namespace tenon
