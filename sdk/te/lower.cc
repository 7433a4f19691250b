// From a schedule to the nodes of a graph: one kernel for each stage that is neither inlined nor
// computed at another.
#include <algorithm>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/ir/custom_kernel.h"
#include "tenon/ir/te/nests.h"

namespace tenon::te {
namespace {

// The size of a workgroup, if the schedule binds no thread axis.
constexpr int64_t kDefaultThreads = 64;
constexpr int64_t kMostThreads = int64_t{1} << 16;
// A larger block on a CPU goes to the worker's scratch memory.
constexpr int64_t kMostRegisterElements = 256;

// The nests of one kernel, with its root last.
using Members = std::vector<const Nest*>;

Members members_of(const std::deque<Nest>& nests, const StageState* root) {
  Members members;
  for (const Nest& nest : nests) {
    if (nest.root->stage == root) members.push_back(&nest);
  }
  return members;
}

std::vector<Tensor> operands_of(const Members& members) {
  std::set<Tensor> seen;
  for (const Nest* nest : members) seen.insert(nest->stage->tensor);
  std::vector<Tensor> operands;
  for (const Nest* nest : members) {
    for (const ElementRead& read : nest->reads) {
      if (seen.insert(read.tensor).second) operands.push_back(read.tensor);
    }
  }
  return operands;
}

Dim flops_of(const Members& members) {
  Dim total = 0;
  for (const Nest* nest : members) {
    const Definition& definition = nest->stage->definition;
    int64_t each = definition.reduce_axes.empty() ? 0 : 1;
    for_each_node(definition.body, [&](const ExprNode& node) {
      if (node.kind == ExprNode::Kind::Compute) ++each;
      return true;
    });
    total =
        total + each * iteration_count(definition.axes) * iteration_count(definition.reduce_axes);
  }
  return total;
}

class FormWriter {
 public:
  FormWriter(const ScheduleState& schedule, Form form, Members members,
             const std::vector<Tensor>& operands)
      : frame_{b_, schedule, form}, members_(std::move(members)), root_(*members_.back()) {
    for (const Tensor& operand : operands) add_parameter(loop::Scope::Input, operand);
    add_parameter(loop::Scope::Output, root_.stage->tensor);
  }

  loop::Kernel write_definition() && {
    allocate_blocks();
    for (const Nest* nest : members_) write_nest(frame_, *nest);
    return std::move(b_).finish();
  }

  loop::Kernel write_for_cpu() && {
    const std::vector<Axis> tasks = loops_with_role(root_, PlannedLoop::Role::Task);
    b_.loop(loop::LoopKind::Parallel, "task", iteration_count(tasks), [&](const Dim& task) {
      enter_iteration(frame_, tasks, task);
      allocate_blocks();
      write_nest(frame_, root_);
    });
    return std::move(b_).finish();
  }

  // Also gives the number of workgroups.
  std::pair<loop::Kernel, Dim> write_for_gpu() && {
    const std::vector<Axis> tasks = loops_with_role(root_, PlannedLoop::Role::Task);
    const std::vector<Axis> spread = loops_with_role(root_, PlannedLoop::Role::Spread);
    if (!size_workgroup()) {
      frame_.workgroup[0] =
          std::clamp<int64_t>(iteration_count(spread).bounds().max, 1, kDefaultThreads);
    }
    const int64_t threads = frame_.threads();
    const Dim groups = iteration_count(tasks) * ceil_div(iteration_count(spread), threads);
    b_.set_threads(threads);
    frame_.thread = b_.coordinate(loop::Level::Thread, threads);
    const Dim group = b_.coordinate(loop::Level::GroupX, groups.bounds().max);
    enter_iteration(frame_, tasks, group);
    allocate_blocks();
    write_nest(frame_, root_, group);
    return {std::move(b_).finish(), groups};
  }

 private:
  void add_parameter(loop::Scope scope, const Tensor& tensor) {
    const auto& [dtype, shape] = tensor.type();
    frame_.blocks[tensor] = {b_.parameter(scope, dtype, element_count(shape)), Index(shape.size()),
                             shape};
  }

  void allocate_blocks() {
    for (const Nest* nest : std::span(members_).first(members_.size() - 1)) {
      const Tensor& tensor = nest->stage->tensor;
      const int64_t size = std::max<int64_t>(element_count(nest->sizes).bounds().max, 1);
      const bool is_large = frame_.form != Form::Gpu && size > kMostRegisterElements;
      const loop::Scope own = is_large ? loop::Scope::Scratch : loop::Scope::Register;
      frame_.blocks[tensor] = {
          b_.allocate(nest->is_shared ? loop::Scope::Shared : own, tensor.type().dtype, size),
          nest->origin, nest->sizes};
    }
  }

  // Each axis is as long as the longest loop that is bound to it. Returns whether any loop is.
  bool size_workgroup() {
    bool is_bound = false;
    for (const Nest* nest : members_) {
      for (const PlannedLoop& loop : nest->loops) {
        if (loop.role != PlannedLoop::Role::Thread) continue;
        int64_t& size = frame_.workgroup[thread_dimension(loop.axis)];
        size = std::max(size, loop.variable.extent().constant());
        if (size > kMostThreads || frame_.threads() > kMostThreads) {
          fail("binding '{}' of '{}' makes a workgroup of more than {} threads; split the loop",
               loop.variable.name(), nest->stage->name(), kMostThreads);
        }
        is_bound = true;
      }
    }
    return is_bound;
  }

  loop::Builder b_;
  KernelFrame frame_;
  Members members_;
  const Nest& root_;
};

void share_dims(CustomKernel& kernel) {
  std::vector<loop::Kernel*> forms{&kernel.definition, &kernel.cpu};
  if (kernel.gpu) forms.push_back(&*kernel.gpu);
  std::set<Symbol> dims;
  for (const loop::Kernel* form : forms) dims.insert(form->dims.begin(), form->dims.end());
  for (loop::Kernel* form : forms) form->dims.assign(dims.begin(), dims.end());
}

// Adds to `values`, which has those of the placeholders. A node's origin is its tensor's name if
// `names_nodes`, and else the graph's present one.
void add_kernels(const ScheduleState& schedule, Graph& graph, std::map<Tensor, Value>& values,
                 bool names_nodes) {
  const std::deque<Nest> for_cpu = plan(schedule, Form::Cpu);
  const std::deque<Nest> for_gpu = plan(schedule, Form::Gpu);
  const std::deque<Nest> defined = plan(schedule, Form::Definition);
  for (const Nest& root : for_cpu) {
    if (root.parent != nullptr) continue;
    const Members members = members_of(for_cpu, root.stage);
    const std::vector<Tensor> operands = operands_of(members);
    const auto writer = [&](Form form, const std::deque<Nest>& nests) {
      return FormWriter(schedule, form, members_of(nests, root.stage), operands);
    };
    const auto kernel = std::make_shared<CustomKernel>(
        CustomKernel{writer(Form::Definition, defined).write_definition(),
                     writer(Form::Cpu, for_cpu).write_for_cpu()});
    const Tensor& tensor = root.stage->tensor;
    Node node{.op = Op::Kernel, .type = tensor.type(), .kernel = kernel};
    if (names_nodes) node.origin = tensor.name();
    Dim groups = 0;
    if (calls_of(node).empty()) {
      std::tie(kernel->gpu, groups) = writer(Form::Gpu, for_gpu).write_for_gpu();
    }
    share_dims(*kernel);
    verify(*kernel);

    node.attributes = {{"dims", {kernel->cpu.dims.begin(), kernel->cpu.dims.end()}},
                       {"flops", {flops_of(members)}},
                       {"groups", {groups}}};
    for (const Tensor& operand : operands) {
      if (!values.contains(operand)) {
        fail("the placeholder '{}' is read, but is not among the arguments", operand.name());
      }
      node.operands.push_back(values.at(operand).id());
    }
    values[tensor] = graph.add(std::move(node));
  }
}

}  // namespace

std::vector<Value> call(const Schedule& schedule, Graph& graph,
                        const std::vector<std::pair<Tensor, Value>>& operands) {
  std::map<Tensor, Value> values;
  for (const auto& [tensor, value] : operands) {
    if (tensor.node().definition) fail("'{}' is no placeholder", tensor.name());
    if (&value.graph() != &graph) fail("the operand for '{}' is of another graph", tensor.name());
    if (tensor.type() != value.type()) {
      fail("'{}' is {}, and its operand is {}", tensor.name(), to_string(tensor.type()),
           to_string(value.type()));
    }
    if (!values.emplace(tensor, value).second) fail("'{}' is given twice", tensor.name());
  }
  add_kernels(schedule.state(), graph, values, false);
  std::vector<Value> results;
  for (const Tensor& output : schedule.state().outputs) results.push_back(values.at(output));
  return results;
}

Graph graph_of(const Schedule& schedule, const std::vector<Tensor>& arguments) {
  // Tensors may have one name, as those that were given none do.
  std::set<std::string> names;
  const auto name_of_port = [&](const Tensor& tensor) {
    std::string name = tensor.name();
    for (int copy = 1; !names.insert(name).second; ++copy) {
      name = fmt::format("{}_{}", tensor.name(), copy);
    }
    return name;
  };
  Graph graph;
  std::map<Tensor, Value> values;
  for (const Tensor& tensor : arguments) {
    if (std::ranges::count(arguments, tensor) > 1) fail("'{}' is given twice", tensor.name());
    if (!tensor.node().definition) {
      values[tensor] = graph.add_input(name_of_port(tensor), tensor.type());
    }
  }
  add_kernels(schedule.state(), graph, values, true);
  for (const Tensor& tensor : arguments) {
    if (!tensor.node().definition) continue;
    if (!values.contains(tensor)) {
      fail(
          "'{}' cannot be an output: it is inlined, computed at another stage, or not in the "
          "schedule",
          tensor.name());
    }
    graph.add_output(name_of_port(tensor), values.at(tensor).id());
  }
  if (graph.outputs().empty()) fail("the arguments must include the tensors that are computed");
  return graph;
}

}  // namespace tenon::te
