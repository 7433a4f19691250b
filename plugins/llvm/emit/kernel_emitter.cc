// A vector loop is emitted once, with its variable as a vector of lane numbers. An access whose
// index steps with the lane is a vector load or store, one that does not is a scalar, and any other
// is a gather or a scatter. A load whose lanes lie close together is a vector load and a shuffle.
#include "emit/kernel_emitter.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cstddef>

#include "emit/arithmetic.h"
#include "emit/dot_products.h"
#include "emit/target_machine.h"
#include "tenon/abi/error.h"
#include "tenon/abi/execution.h"
#include "tenon/sdk/cpu/scratch.h"
#include "tenon/sdk/usual_math.h"

namespace tenon::cpu {
namespace {

using llvm::BasicBlock;
using llvm::Value;

// The body's arguments that come before the kernel's buffers.
enum Argument : uint8_t { Dims, ScratchBlock, Begin, End, FirstBuffer };

constexpr int64_t kMostShuffledVectors = 4;

class KernelEmitter {
 public:
  KernelEmitter(llvm::Function& function, const loop::Kernel& kernel, const Machine& machine)
      : function_(function),
        kernel_(kernel),
        machine_(machine),
        ir_(BasicBlock::Create(function.getContext(), "entry", &function)),
        values_(kernel.value_count),
        buffers_(kernel.buffers.size()) {
    llvm::FastMathFlags flags;
    flags.setAllowContract();
    ir_.setFastMathFlags(flags);
  }

  void emit() {
    const ScratchLayout scratch = lay_out_scratch(kernel_);
    unsigned argument = FirstBuffer;
    for (loop::BufferId id = 0; id < kernel_.buffers.size(); ++id) {
      if (kernel_.buffers[id].is_parameter()) buffers_[id].address = function_.getArg(argument++);
    }
    for (const auto& [id, offset] : scratch.offsets) {
      buffers_[id].address =
          ir_.CreateConstGEP1_64(ir_.getInt8Ty(), function_.getArg(ScratchBlock), offset);
    }
    for (size_t i = 0; i < kernel_.dims.size(); ++i) {
      symbols_[kernel_.dims[i]] = ir_.CreateLoad(
          ir_.getInt64Ty(), ir_.CreateConstGEP1_64(ir_.getInt64Ty(), function_.getArg(Dims), i));
    }
    in_range_ = ir_.CreateAlloca(ir_.getInt1Ty());
    ir_.CreateStore(ir_.getTrue(), in_range_);
    emit(kernel_.body);
    ir_.CreateRet(ir_.CreateLoad(ir_.getInt1Ty(), in_range_));
  }

 private:
  struct Buffer {
    Value* address = nullptr;
    // Each element is a vector: the buffer was allocated inside a vector loop.
    bool per_lane = false;
  };

  enum class Pattern : uint8_t { Uniform, Contiguous, Scattered };
  struct Access {
    Pattern pattern = Pattern::Uniform;
    Value* address = nullptr;
    llvm::Type* type = nullptr;
    llvm::Align alignment;
    // Whether to access at all, and in which lanes. Either may be null for "yes".
    Value* condition = nullptr;
    Value* mask = nullptr;
    // Whether even the lanes outside the mask may be read and written back.
    bool is_private = false;
  };

  void emit(const loop::Block& block) {
    for (const loop::Statement& statement : block) {
      std::visit([this](const auto& held) { this->emit(held); }, statement);
    }
  }

  void emit(const loop::Literal& s) {
    values_[s.result.id] = emit_literal(ir_, s.result.dtype, s.value);
  }
  void emit(const loop::IndexValue& s) { values_[s.result.id] = dim(s.index); }
  void emit(const loop::Bind& s) { symbols_[s.symbol] = values_[s.value.id]; }

  void emit(const loop::Compute& s) {
    std::vector<Value*> operands;
    operands.reserve(s.operands.size());
    for (const loop::Value& operand : s.operands) operands.push_back(values_[operand.id]);
    if (s.op == Op::MulAdd && machine_.has("relaxed-simd")) {
      values_[s.result.id] = emit_relaxed_multiply_add(ir_, operands);
      if (values_[s.result.id] != nullptr) return;
    }
    values_[s.result.id] =
        emit_operation(ir_, s.op, operands, s.operands.back().dtype, s.result.dtype);
  }

  void emit(const loop::Intrinsic& s) {
    std::vector<Value*> operands;
    for (const loop::Value& operand : s.operands) operands.push_back(values_[operand.id]);
    if (s.name.starts_with(sdk::kRarely)) {
      const Op op = find_op(s.name.substr(sdk::kRarely.size())).value();
      values_[s.results[0].id] = emit_rare_operation(ir_, op, operands);
      return;
    }
    std::vector<Value*> places;
    for (const auto& [buffer, index] : s.places)
      places.push_back(address_of_first_lane(buffer, index));
    const std::vector<Value*> results = emit_intrinsic(ir_, s.name, operands, places, machine_);
    for (size_t i = 0; i < s.results.size(); ++i) values_[s.results[i].id] = results.at(i);
  }

  void emit(const loop::Require& s) {
    Value* holds = values_[s.condition.id];
    if (is_vector(holds)) {
      holds = ir_.CreateAndReduce(active_ == nullptr ? holds
                                                     : ir_.CreateOr(holds, ir_.CreateNot(active_)));
    }
    ir_.CreateStore(ir_.CreateAnd(ir_.CreateLoad(ir_.getInt1Ty(), in_range_), holds), in_range_);
  }

  void emit(const loop::Allocate& s) {
    const loop::Buffer& buffer = kernel_.buffers[s.buffer];
    if (buffer.scope != loop::Scope::Register) return;
    llvm::Type* element = memory_type(ir_, buffer.dtype);
    const int64_t size = buffer.size.constant();
    // As one vector, LLVM keeps it in registers although vectors of several widths access it.
    llvm::Type* type =
        lane_ ? static_cast<llvm::Type*>(llvm::ArrayType::get(vector_of(element), size))
              : llvm::FixedVectorType::get(element, size);
    IrBuilder entry(&function_.getEntryBlock(), function_.getEntryBlock().begin());
    buffers_[s.buffer] = {entry.CreateAlloca(type), lane_.has_value()};
  }

  static void emit(const loop::GpuStatement auto& /*statement*/) {
    bug("a GPU's statement is in a CPU kernel");
  }

  // The blocks' addresses, and then their strides.
  void emit(const loop::Call& s) {
    std::vector<Value*> arguments;
    for (const auto& block : s.arguments) arguments.push_back(address(block.buffer, block.index));
    for (const auto& block : s.arguments) {
      for (const Dim& stride : block.strides) arguments.push_back(dim(stride));
    }
    std::vector<llvm::Type*> types(arguments.size(), ir_.getInt64Ty());
    std::fill_n(types.begin(), s.arguments.size(), ir_.getPtrTy());
    llvm::FunctionCallee callee = function_.getParent()->getOrInsertFunction(
        s.function, llvm::FunctionType::get(ir_.getVoidTy(), types, false));
    // The linker refuses a hidden function that nothing defines.
    llvm::cast<llvm::GlobalValue>(callee.getCallee())
        ->setVisibility(llvm::GlobalValue::HiddenVisibility);
    ir_.CreateCall(callee, arguments);
  }

  void emit(const loop::Prefetch& s) {
    // For reading, into the second-level cache, as data.
    ir_.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir_.getPtrTy()},
                        {address_of_first_lane(s.buffer, s.index), ir_.getInt32(0), ir_.getInt32(2),
                         ir_.getInt32(1)});
  }

  // Null unless the lanes lie at known distances within a few vectors, and all of them are read.
  Value* load_shuffled(const loop::Load& s) {
    if (!lane_ || buffers_[s.buffer].per_lane ||
        (s.predicate && is_vector(values_[s.predicate->id]))) {
      return nullptr;
    }
    const Dim first = s.index.substitute(*lane_, 0);
    const Dim distance = s.index - first;
    if (active_ != nullptr || varies(first) || distance.symbols() != std::vector{*lane_} ||
        distance == *lane_) {
      return nullptr;
    }
    Ints distances(lanes());
    for (unsigned lane = 0; lane < lanes(); ++lane) {
      distances[lane] = distance.substitute(*lane_, lane).constant();
    }
    const auto [least, most] = std::ranges::minmax(distances);
    if (most - least >= kMostShuffledVectors * lanes()) return nullptr;

    const loop::Buffer& buffer = kernel_.buffers[s.buffer];
    // Registers are read whole, as they are held. A wider load might pass the end of other memory.
    const bool is_whole = buffer.scope == loop::Scope::Register && first.is_constant();
    const int64_t start = is_whole ? -first.constant() : least;
    llvm::Type* type = llvm::FixedVectorType::get(
        memory_type(ir_, buffer.dtype), is_whole ? buffer.size.constant() : most - least + 1);
    Value* from = address(s.buffer, first + start);
    if (s.predicate) from = ir_.CreateSelect(values_[s.predicate->id], from, zeros(type));
    std::vector<int> picks;
    for (const int64_t each : distances) picks.push_back(static_cast<int>(each - start));
    return ir_.CreateShuffleVector(
        ir_.CreateAlignedLoad(type, from, llvm::Align(size_of(buffer.dtype))), picks);
  }

  void emit(const loop::Load& s) {
    Value* value = load_shuffled(s);
    if (value == nullptr) value = load(s);
    values_[s.result.id] = s.result.dtype == DType::Bool ? ir_.CreateIsNotNull(value) : value;
  }

  Value* load(const loop::Load& s) {
    Access access = plan(s.buffer, s.index, s.predicate, false);
    Value* zero = llvm::Constant::getNullValue(access.type);
    Value* value = nullptr;
    if (access.pattern == Pattern::Scattered) {
      value =
          ir_.CreateMaskedGather(access.type, access.address, access.alignment, access.mask, zero);
    } else if (access.pattern == Pattern::Contiguous && access.mask != nullptr &&
               !access.is_private) {
      value =
          ir_.CreateMaskedLoad(access.type, access.address, access.alignment, access.mask, zero);
    } else {
      // Reading zeros from elsewhere needs no branch.
      if (access.condition != nullptr)
        access.address = ir_.CreateSelect(access.condition, access.address, zeros(access.type));
      value = ir_.CreateAlignedLoad(access.type, access.address, access.alignment);
      if (access.mask != nullptr && s.predicate)
        value = ir_.CreateSelect(access.mask, spread(value), spread(zero));
    }
    return value;
  }

  void emit(const loop::Store& s) {
    Value* value = values_[s.value.id];
    const bool lanes_differ =
        is_vector(value) || (s.predicate && is_vector(values_[s.predicate->id]));
    const Access access = plan(s.buffer, s.index, s.predicate, lanes_differ);
    if (access.type->isVectorTy()) value = spread(value);
    value = ir_.CreateZExtOrBitCast(value, access.type);
    emit_if(access.condition, [&] {
      if (access.pattern == Pattern::Scattered) {
        ir_.CreateMaskedScatter(value, access.address, access.alignment, access.mask);
      } else if (access.mask == nullptr || access.pattern == Pattern::Uniform) {
        ir_.CreateAlignedStore(value, access.address, access.alignment);
      } else if (access.is_private) {
        Value* old = ir_.CreateAlignedLoad(access.type, access.address, access.alignment);
        ir_.CreateAlignedStore(ir_.CreateSelect(access.mask, value, old), access.address,
                               access.alignment);
      } else {
        store_masked(value, access);
      }
    });
  }

  // Without mask registers, a masked store is slow or no instruction. Known first lanes need none.
  void store_masked(Value* value, const Access& access) {
    const auto* mask = llvm::dyn_cast<llvm::Constant>(access.mask);
    unsigned count = 0;
    bool is_prefix = mask != nullptr && !machine_.has("avx512vl") && !machine_.has("sve");
    for (unsigned lane = 0; is_prefix && lane < lanes(); ++lane) {
      if (mask->getAggregateElement(lane)->isOneValue()) is_prefix = lane == count++;
    }
    if (!is_prefix) {
      ir_.CreateMaskedStore(value, access.address, access.alignment, access.mask);
    } else if (count > 0) {
      ir_.CreateAlignedStore(
          ir_.CreateShuffleVector(value, llvm::createSequentialMask(0, count, 0)), access.address,
          access.alignment);
    }
  }

  Access plan(loop::BufferId id, const Dim& index, std::optional<loop::Value> predicate,
              bool needs_lanes) {
    const loop::Buffer& buffer = kernel_.buffers[id];
    Access access{.type = memory_type(ir_, buffer.dtype),
                  .alignment = llvm::Align(size_of(buffer.dtype))};
    // A lane that is not active never reads its own registers again.
    if (!buffers_[id].per_lane) access.mask = active_;
    if (predicate) {
      Value* given = values_[predicate->id];
      (is_vector(given) ? access.mask : access.condition) =
          is_vector(given) ? both(access.mask, given) : given;
    }

    const Dim first = lane_ ? index.substitute(*lane_, 0) : index;
    if (buffers_[id].per_lane || (lane_ && stride_of(index, *lane_) == Dim(1) && !varies(first))) {
      access.pattern = Pattern::Contiguous;
    } else if (varies(index) || needs_lanes) {
      access.pattern = Pattern::Scattered;
    }

    if (access.pattern == Pattern::Uniform) {
      access.address = address(id, index);
      if (access.mask != nullptr && access.mask != active_)
        access.condition = ir_.CreateOrReduce(access.mask);
      return access;
    }
    access.type = vector_of(access.type);
    access.address =
        access.pattern == Pattern::Contiguous ? address(id, first) : spread(address(id, index));
    access.is_private =
        buffers_[id].per_lane ||
        (!buffer.is_parameter() && index.bounds().min >= 0 && provably_less(index, buffer.size));
    if (access.condition != nullptr &&
        (access.mask != nullptr || access.pattern == Pattern::Scattered) && !access.is_private) {
      access.mask = both(access.mask, spread(std::exchange(access.condition, nullptr)));
    }
    return access;
  }

  // A term at a time, outer loops' first, so that each partial address is hoisted as far as it can
  // be.
  Value* address(loop::BufferId id, const Dim& index) {
    llvm::Type* element = memory_type(ir_, kernel_.buffers[id].dtype);
    if (buffers_[id].per_lane) element = vector_of(element);
    Value* pointer = buffers_[id].address;
    for (const Dim::Term& term : index.terms())
      pointer = ir_.CreateGEP(element, pointer, dim(Dim(term)));
    if (index.offset() == 0) return pointer;
    // A WebAssembly load has an offset of its own, but only for a sum that is known not to wrap.
    const bool cannot_wrap =
        is_for_the_web(machine_) && index.offset() > 0 && index.bounds().min >= index.offset();
    return cannot_wrap ? ir_.CreateInBoundsGEP(element, pointer, dim(index.offset()))
                       : ir_.CreateGEP(element, pointer, dim(index.offset()));
  }

  Value* address_of_first_lane(loop::BufferId id, const Dim& index) {
    return address(id, lane_ ? index.substitute(*lane_, 0) : index);
  }

  void emit(const loop::If& s) {
    emit_if(values_[s.condition.id], [&] { emit(s.then); }, [&] { emit(s.otherwise); });
  }

  void emit_if(
      Value* condition, const std::function<void()>& then,
      const std::function<void()>& otherwise = [] {}) {
    if (condition == nullptr) {
      then();
      return;
    }
    BasicBlock* yes = new_block("then");
    BasicBlock* no = new_block("else");
    BasicBlock* after = new_block("after");
    ir_.CreateCondBr(condition, yes, no);
    for (const auto& [block, body] : {std::pair(yes, &then), std::pair(no, &otherwise)}) {
      ir_.SetInsertPoint(block);
      (*body)();
      ir_.CreateBr(after);
    }
    ir_.SetInsertPoint(after);
  }

  void emit(const loop::For& s) {
    const bool is_parallel = s.kind == loop::LoopKind::Parallel;
    Value* begin = is_parallel ? static_cast<Value*>(function_.getArg(Begin)) : ir_.getInt64(0);
    Value* end = is_parallel ? function_.getArg(End) : dim(s.extent);
    emit_if(s.extent.bounds().min > 0 ? nullptr : ir_.CreateICmpSLT(begin, end), [&] {
      if (s.kind == loop::LoopKind::Vector) {
        emit_vector(s, end);
      } else {
        emit_loop(s, begin, end);
      }
    });
  }

  void emit_loop(const loop::For& s, Value* begin, Value* end) {
    BasicBlock* before = ir_.GetInsertBlock();
    BasicBlock* body = new_block("loop");
    ir_.CreateBr(body);
    ir_.SetInsertPoint(body);
    llvm::PHINode* variable = ir_.CreatePHI(ir_.getInt64Ty(), 2, s.variable.name);
    symbols_[s.variable] = variable;
    emit(s.body);
    Value* next = ir_.CreateAdd(variable, ir_.getInt64(1), "", true, true);
    variable->addIncoming(begin, before);
    variable->addIncoming(next, ir_.GetInsertBlock());
    BasicBlock* after = new_block("done");
    ir_.CreateCondBr(ir_.CreateICmpNE(next, end), body, after);
    ir_.SetInsertPoint(after);
  }

  void emit_vector(const loop::For& s, Value* active) {
    lane_ = s.variable;
    const Ints numbers = identity_permutation(lanes());
    Value* lane = llvm::ConstantDataVector::get(
        ir_.getContext(), std::vector<uint64_t>(numbers.begin(), numbers.end()));
    symbols_[s.variable] = lane;
    if (s.extent != lanes()) {
      active_ = ir_.CreateICmpSLT(ir_.CreateTrunc(lane, vector_of(ir_.getInt32Ty())),
                                  spread(ir_.CreateTrunc(active, ir_.getInt32Ty())));
    }
    emit(s.body);
    lane_.reset();
    active_ = nullptr;
  }

  bool varies(const Dim& index) const {
    return std::ranges::any_of(
        index.symbols(), [&](const Symbol& symbol) { return is_vector(symbols_.at(symbol)); });
  }

  Value* zeros(llvm::Type* type) {
    Value*& global = zeros_[type];
    if (global == nullptr) {
      global = new llvm::GlobalVariable(*function_.getParent(), type, true,
                                        llvm::GlobalValue::PrivateLinkage,
                                        llvm::Constant::getNullValue(type), "tenon.zeros");
    }
    return global;
  }

  unsigned lanes() const { return lane_->range.max + 1; }
  llvm::Type* vector_of(llvm::Type* element) const {
    return llvm::FixedVectorType::get(element, lanes());
  }
  Value* spread(Value* value) { return splat(ir_, value, lanes()); }
  Value* both(Value* a, Value* b) { return a == nullptr ? b : ir_.CreateAnd(a, b); }
  Value* dim(const Dim& value) { return emit_dim(ir_, value, symbols_); }
  BasicBlock* new_block(const char* name) {
    return BasicBlock::Create(ir_.getContext(), name, &function_);
  }

  llvm::Function& function_;
  const loop::Kernel& kernel_;
  const Machine& machine_;
  IrBuilder ir_;
  std::vector<Value*> values_;
  std::vector<Buffer> buffers_;
  SymbolValues symbols_;
  std::map<llvm::Type*, Value*> zeros_;
  Value* in_range_ = nullptr;
  // Inside a vector loop: its variable, and its active lanes unless all are.
  std::optional<Symbol> lane_;
  Value* active_ = nullptr;
};

llvm::Function* create_function(llvm::Module& module, const std::string& name,
                                const std::vector<llvm::Type*>& arguments,
                                llvm::GlobalValue::LinkageTypes linkage, const Machine& machine) {
  llvm::Function* function = llvm::Function::Create(
      llvm::FunctionType::get(llvm::Type::getInt1Ty(module.getContext()), arguments, false),
      linkage, name, module);
  function->addRetAttr(llvm::Attribute::ZExt);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("tune-cpu", machine.tune_cpu);
  // Without these, LLVM splits 512-bit vectors on the CPUs that it thinks slow down for them.
  function->addFnAttr("prefer-vector-width", std::to_string(8 * machine.vector_bytes));
  function->addFnAttr("min-legal-vector-width", std::to_string(8 * machine.vector_bytes));
  if (is_for_windows(machine)) {
    // It may write below the stack pointer, and grows a stack only a page at a time.
    function->addFnAttr(llvm::Attribute::NoRedZone);
    function->addFnAttr("probe-stack", "inline-asm");
  }
  if (machine.has("sve")) {
    const auto scale = static_cast<unsigned>(machine.vector_bytes / 16);
    function->addFnAttr(llvm::Attribute::getWithVScaleRangeArgs(module.getContext(), scale, scale));
  }
  return function;
}

}  // namespace

void emit_kernel(llvm::Module& module, const std::string& name, const loop::Kernel& kernel,
                 const Machine& machine) {
  IrBuilder ir(module.getContext());
  std::vector<llvm::Type*> shared{ir.getPtrTy(), ir.getPtrTy(), ir.getInt64Ty(), ir.getInt64Ty()};
  const int64_t parameters = std::ranges::count_if(kernel.buffers, &loop::Buffer::is_parameter);

  // The body takes its buffers as arguments, the one place where LLVM can be told that they do not
  // overlap.
  std::vector<llvm::Type*> types = shared;
  types.resize(FirstBuffer + parameters, ir.getPtrTy());
  llvm::Function* body =
      create_function(module, name + "_body", types, llvm::GlobalValue::InternalLinkage, machine);
  for (llvm::Argument& argument : body->args()) {
    if (argument.getType()->isPointerTy()) argument.addAttr(llvm::Attribute::NoAlias);
  }
  KernelEmitter(*body, kernel, machine).emit();

  shared.insert(shared.begin(), ir.getPtrTy());
  llvm::Function* entry =
      create_function(module, name, shared, llvm::GlobalValue::ExternalLinkage, machine);
  ir.SetInsertPoint(BasicBlock::Create(module.getContext(), "entry", entry));
  std::vector<Value*> arguments;
  for (llvm::Argument& argument : llvm::drop_begin(entry->args())) arguments.push_back(&argument);
  for (int64_t i = 0; i < parameters; ++i) {
    const auto field = [&](llvm::Type* type, size_t offset) {
      return ir.CreateLoad(type, ir.CreateConstGEP1_64(ir.getInt8Ty(), entry->getArg(0),
                                                       (i * sizeof(TenonSlice)) + offset));
    };
    Value* memory = field(ir.getPtrTy(), offsetof(TenonSlice, memory));
    arguments.push_back(
        ir.CreateGEP(ir.getInt8Ty(), memory, field(ir.getInt64Ty(), offsetof(TenonSlice, offset))));
  }
  ir.CreateRet(ir.CreateCall(body, arguments));
}

}  // namespace tenon::cpu
