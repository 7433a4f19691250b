#include "llvm_ir.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "instructions.h"
#include "tenon/sdk/gpu/async_copies.h"
#include "tenon/sdk/gpu/ptx.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/kernel_images.h"

namespace tenon::nvptx {

// intrinsics.ll, by its name.
std::map<std::string, std::string> preludes();

namespace {

using loop::Scope;

constexpr std::string_view kModuleStart = R"(target triple = "nvptx64-nvidia-cuda"
@dynamic_shared = external addrspace(3) global [0 x i8], align 16
)";

// Numbered nodes, which stand at the end of the module.
class Metadata {
 public:
  std::string add(std::string_view node) {
    text_ += fmt::format("!{} = {}\n", count_, node);
    return fmt::format("!{}", count_++);
  }
  std::string add_unrolled_loop() {
    return add(fmt::format(R"(distinct !{{!{}, !{{!"llvm.loop.unroll.enable"}}}})", count_));
  }
  void annotate(std::string_view kernel, std::string_view key, int64_t value) {
    annotations_.push_back(add(fmt::format(R"(!{{ptr @{}, !"{}", i32 {}}})", kernel, key, value)));
  }
  std::string text() const {
    return fmt::format("{}!nvvm.annotations = !{{{}}}\n", text_, fmt::join(annotations_, ", "));
  }

 private:
  std::string text_;
  size_t count_ = 0;
  std::vector<std::string> annotations_;
};

class KernelPrinter {
 public:
  KernelPrinter(const loop::Kernel& kernel, std::string name, Metadata& metadata)
      : kernel_(kernel), name_(std::move(name)), metadata_(metadata), values_(kernel.value_count) {}

  std::string print() && {
    std::vector<std::string> parameters;
    for (const loop::Buffer& buffer : kernel_.buffers) declare(buffer, parameters);
    if (sdk::gpu::has_fault_flag(kernel_)) parameters.emplace_back("ptr addrspace(1) %fault");
    for (const Symbol& dim : kernel_.dims) {
      symbols_[dim] = {fmt::format("%d{}", parameters.size()), DType::I32};
      parameters.push_back("i32 " + symbols_[dim].text);
    }
    print(kernel_.body);
    metadata_.annotate(name_, "kernel", 1);
    metadata_.annotate(name_, "maxntidx", kernel_.threads);
    // Else ptxas spills, or puts off loads, to make room for more resident blocks.
    metadata_.annotate(name_, "minctasm", 1);
    return fmt::format("\n{}define void @{}({}) convergent nounwind {{\nentry:\n{}  ret void\n}}\n",
                       globals_, name_, fmt::join(parameters, ", "), body_);
  }

 private:
  struct Operand {
    std::string text;
    DType dtype = DType::I32;

    std::string typed() const { return type_of(dtype) + ' ' + text; }
  };

  static std::string pointer_type(Scope scope) {
    if (scope == Scope::Register) return "ptr";
    return scope == Scope::Shared ? "ptr addrspace(3)" : "ptr addrspace(1)";
  }

  void declare(const loop::Buffer& buffer, std::vector<std::string>& parameters) {
    std::string& place = buffers_.emplace_back(fmt::format("%b{}", buffers_.size()));
    if (buffer.is_parameter()) {
      const char* access = buffer.scope == Scope::Input ? "readonly " : "";
      parameters.push_back(fmt::format("ptr addrspace(1) noalias {}{}", access, place));
      return;
    }
    const std::string array = fmt::format("[{} x {}]", std::max<int64_t>(buffer.size.constant(), 1),
                                          type_of(buffer.dtype));
    if (buffer.scope == Scope::Register) {
      place = define("alloca {}, align 16", array);
    } else if (sdk::ptx::dynamic_shared_bytes(kernel_) > 0) {
      place = define("getelementptr i8, ptr addrspace(3) @dynamic_shared, i32 {}", shared_bytes_);
      shared_bytes_ += sdk::gpu::aligned_bytes(buffer);
    } else {
      place = fmt::format("@{}_shared{}", name_, buffers_.size());
      globals_ +=
          fmt::format("{} = internal addrspace(3) global {} undef, align 16\n", place, array);
    }
  }

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_ += "  " + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  template <typename... Args>
  std::string define(fmt::format_string<Args...> format, Args&&... args) {
    std::string name = fmt::format("%v{}", names_++);
    line("{} = {}", name, fmt::format(format, std::forward<Args>(args)...));
    return name;
  }

  std::string new_label() { return fmt::format("l{}", names_++); }
  void start(const std::string& label) {
    body_ += label + ":\n";
    label_ = label;
  }

  Operand operand(loop::Value value) const { return {values_[value.id], value.dtype}; }

  Operand index(const Dim& dim) {
    const int64_t offset = dim.offset();
    const DType least = std::in_range<int32_t>(offset) ? DType::I32 : DType::I64;
    if (dim.is_constant()) return {std::to_string(offset), least};
    Operand base = symbols_.at(*(dim - offset).as_symbol());
    base = converted(base, std::max(base.dtype, least));
    return offset == 0 ? base : Operand{define("add nsw {}, {}", base.typed(), offset), base.dtype};
  }

  Operand converted(const Operand& x, DType to) {
    if (x.dtype == to) return x;
    return {define("{}", spell_operation(Op::Cast, {x.text}, x.dtype, to)), to};
  }

  // With its type.
  std::string address(loop::BufferId id, const Dim& at) {
    const loop::Buffer& buffer = kernel_.buffers[id];
    const std::string type = pointer_type(buffer.scope);
    return type + ' ' +
           define("getelementptr {}, {} {}, {}", type_of(buffer.dtype), type, buffers_[id],
                  index(at).typed());
  }

  template <typename Body>
  void print_if(const std::optional<loop::Value>& condition, const Body& body) {
    if (!condition) return body();
    const std::string then = new_label();
    const std::string after = new_label();
    line("br {}, label %{}, label %{}", operand(*condition).typed(), then, after);
    start(then);
    body();
    line("br label %{}", after);
    start(after);
  }

  std::string load(const auto& s, const std::string& type, int64_t bytes) {
    const std::string before = label_;
    std::string inside;
    std::string loaded;
    print_if(s.predicate, [&] {
      loaded = define("load {}, {}, align {}", type, address(s.buffer, s.index), bytes);
      inside = label_;
    });
    if (!s.predicate) return loaded;
    return define("phi {} [{}, %{}], [zeroinitializer, %{}]", type, loaded, inside, before);
  }

  void store(const auto& s, const std::string& typed_value, int64_t bytes) {
    print_if(s.predicate, [&] {
      line("store {}, {}, align {}", typed_value, address(s.buffer, s.index), bytes);
    });
  }

  void print(const loop::Block& block) {
    for (const loop::Statement& statement : block) {
      std::visit([&](const auto& kind) { print(kind); }, statement);
    }
  }

  void print(const loop::Literal& s) {
    values_[s.result.id] = spell_literal(s.result.dtype, s.value);
  }
  void print(const loop::IndexValue& s) {
    values_[s.result.id] = converted(index(s.index), s.result.dtype).text;
  }
  void print(const loop::Bind& s) { symbols_[s.symbol] = operand(s.value); }
  static void print(const loop::Allocate& /*declared*/) {}

  void print(const loop::Compute& s) {
    std::vector<std::string> operands;
    for (const loop::Value each : s.operands) operands.push_back(values_[each.id]);
    values_[s.result.id] =
        define("{}", spell_operation(s.op, operands, s.operands.back().dtype, s.result.dtype));
  }

  void print(const loop::Load& s) {
    values_[s.result.id] = load(s, type_of(s.result.dtype), size_of(s.result.dtype));
  }
  void print(const loop::Store& s) { store(s, operand(s.value).typed(), size_of(s.value.dtype)); }

  static std::pair<std::string, int64_t> vector_of(const std::vector<loop::Value>& elements) {
    const DType dtype = elements[0].dtype;
    return {fmt::format("<{} x {}>", elements.size(), type_of(dtype)),
            std::ssize(elements) * size_of(dtype)};
  }

  void print(const loop::VectorLoad& s) {
    const auto [type, bytes] = vector_of(s.results);
    const std::string vector = load(s, type, bytes);
    for (size_t i = 0; i < s.results.size(); ++i)
      values_[s.results[i].id] = define("extractelement {} {}, i32 {}", type, vector, i);
  }

  void print(const loop::VectorStore& s) {
    const auto [type, bytes] = vector_of(s.operands);
    std::string vector = "poison";
    for (size_t i = 0; i < s.operands.size(); ++i) {
      vector = define("insertelement {} {}, {}, i32 {}", type, vector,
                      operand(s.operands[i]).typed(), i);
    }
    store(s, type + ' ' + vector, bytes);
  }

  void print(const loop::Require& s) {
    const std::string fails = new_label();
    const std::string after = new_label();
    line("br {}, label %{}, label %{}", operand(s.condition).typed(), after, fails);
    start(fails);
    define("atomicrmw or ptr addrspace(1) %fault, i32 1 monotonic");
    line("br label %{}", after);
    start(after);
  }

  void print(const loop::For& s) {
    const Operand extent = converted(index(s.extent), DType::I32);
    const std::string before = label_;
    const std::array labels{new_label(), new_label(), new_label(), new_label()};
    const auto& [test, body, next, done] = labels;
    line("br label %{}", test);
    start(test);
    const std::string counter = define("phi i32 [0, %{0}], [%{1}.count, %{1}]", before, next);
    symbols_[s.variable] = {counter, DType::I32};
    line("br i1 {}, label %{}, label %{}", define("icmp slt i32 {}, {}", counter, extent.text),
         body, done);
    start(body);
    print(s.body);
    line("br label %{}", next);
    start(next);
    line("%{}.count = add nuw nsw i32 {}, 1", next, counter);
    const bool unrolls = s.kind == loop::LoopKind::Unrolled;
    line("br label %{}{}", test, unrolls ? ", !llvm.loop " + metadata_.add_unrolled_loop() : "");
    start(done);
  }

  void print(const loop::If& s) {
    const std::array labels{new_label(), new_label(), new_label()};
    line("br {}, label %{}, label %{}", operand(s.condition).typed(), labels[0], labels[1]);
    for (const size_t arm : {0, 1}) {
      start(labels[arm]);
      print(arm == 0 ? s.then : s.otherwise);
      line("br label %{}", labels[2]);
    }
    start(labels[2]);
  }

  void print(const loop::Coordinate& s) {
    constexpr std::array kRegisters{"tid.x", "ctaid.x", "ctaid.y", "ctaid.z"};
    symbols_[s.symbol] = {define("call range(i32 0, {}) i32 @llvm.nvvm.read.ptx.sreg.{}()",
                                 s.symbol.range.max + 1, kRegisters[static_cast<size_t>(s.level)])};
  }

  void print(const loop::Barrier& /*barrier*/) { line("call void @llvm.nvvm.barrier0()"); }

  void print(const loop::Shuffle& s) {
    values_[s.result.id] = define(
        "call {} @llvm.nvvm.shfl.sync.bfly.{}(i32 -1, {}, i32 {}, i32 31)", type_of(s.value.dtype),
        is_float(s.value.dtype) ? "f32" : "i32", operand(s.value).typed(), s.distance);
  }

  void print(const loop::Intrinsic& s) {
    std::vector<std::string> arguments;
    for (const auto& [buffer, at] : s.places) arguments.push_back(address(buffer, at));
    for (const loop::Value each : s.operands) arguments.push_back(operand(each).typed());
    // Its operand must be a constant at the call.
    const std::string callee =
        s.name == sdk::gpu::kAwaitCopies ? "llvm.nvvm.cp.async.wait.group" : s.name;
    const std::string call = fmt::format("@{}({})", callee, fmt::join(arguments, ", "));
    if (s.results.empty()) return line("call void {}", call);
    const std::string element = type_of(s.results[0].dtype);
    if (s.results.size() == 1) {
      values_[s.results[0].id] = define("call {} {}", element, call);
      return;
    }
    const std::string type =
        fmt::format("{{{}}}", fmt::join(std::vector(s.results.size(), element), ", "));
    const std::string all = define("call {} {}", type, call);
    for (size_t i = 0; i < s.results.size(); ++i)
      values_[s.results[i].id] = define("extractvalue {} {}, {}", type, all, i);
  }

  static void print(const loop::Prefetch& /*hint*/) { bug("a legal kernel has no prefetch"); }
  static void print(const loop::Call& /*call*/) { bug("a legal kernel has no call"); }

  const loop::Kernel& kernel_;
  std::string name_;
  Metadata& metadata_;
  std::vector<std::string> values_;
  std::vector<std::string> buffers_;
  std::map<Symbol, Operand> symbols_;
  int64_t shared_bytes_ = 0;
  size_t names_ = 0;
  // Of the block that is being written.
  std::string label_ = "entry";
  std::string globals_;
  std::string body_;
};

}  // namespace

std::string print_module(const std::vector<loop::Kernel>& kernels) {
  std::string text = std::string(kModuleStart) + preludes().at("intrinsics.ll");
  Metadata metadata;
  for (size_t entry = 0; entry < kernels.size(); ++entry)
    text += KernelPrinter(kernels[entry], sdk::KernelImages::kernel_name(entry), metadata).print();
  return text + metadata.text();
}

}  // namespace tenon::nvptx
