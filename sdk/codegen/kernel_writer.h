// Writes one kernel for a fused group. A template supplies the loops and computes the anchor; this
// supplies everything fused before and after it.
#pragma once

#include <map>
#include <string>

#include "tenon/ir/kernel_builder.h"
#include "tenon/sdk/program_builder.h"

namespace tenon::sdk {

// Which functions on f32 become plain arithmetic (math.h): none, those that have a polynomial, or
// all. Usual adds to the polynomials the forms of usual_math.h.
enum class Math : uint8_t { Native, Polynomial, Usual, SpelledOut };

class KernelWriter {
 public:
  KernelWriter(ProgramBuilder& program, const Group& group, Math math)
      : program_(program), group_(&group), math_(math) {}

  loop::Builder& builder() { return builder_; }
  ProgramBuilder& program() { return program_; }
  const Graph& graph() const { return program_.graph(); }
  const Node& subject() const { return graph()[group_->subject()]; }
  const TensorType& operand_type(size_t operand) const {
    return graph()[subject().operands[operand]].type;
  }

  // An element of one of the subject's operands, with whatever is fused into it.
  loop::Value read_operand(size_t operand, const Index& index, loop::Predicate predicate = {});
  // The element at a row-major position, of an operand whose use is Stored.
  loop::Value read_stored_operand(size_t operand, const Dim& position,
                                  loop::Predicate predicate = {});
  // The memory behind an operand whose use is Stored or StoredNarrow.
  Storage operand_storage(size_t operand);
  // The subject's element by its own definition, which a composite does not have.
  loop::Value compute_subject(const Index& index, loop::Predicate predicate = {});
  // Takes the subject's element through the epilogue, and stores the root's.
  void write_result(Index index, loop::Value value, loop::Predicate predicate = {});

  // Runs `write`, but only prefetches where it stores, and what it reads of tensors as large as the
  // subject.
  void prefetch_instead(const std::function<void()>& write);
  // As the builder's, but honouring that.
  void store(loop::BufferId buffer, const Dim& index, loop::Value value, loop::Predicate predicate);

  // As the builder's, but honouring the choice of Math.
  loop::Value compute(Op op, const std::vector<loop::Value>& operands);

  // Parameters for buffers that the template itself made.
  loop::BufferId input(const Storage& storage) { return parameter(loop::Scope::Input, storage); }
  loop::BufferId output(const Storage& storage) { return parameter(loop::Scope::Output, storage); }

  // What `write`, given a throw-away writer, does as `variable` steps: for choosing a schedule.
  struct Accesses {
    // Each load and store moves by one element, or not at all.
    bool contiguous = true;
    // The number of operations on the elements.
    int64_t operations = 0;
  };
  Accesses probe(const Symbol& variable, const std::function<void(KernelWriter&)>& write) const;

  // Gives what has been written so far, and starts another kernel for the same group.
  KernelWriter take();

  // For a kernel that holds several groups, and passes a part of one's root to the next. The root
  // then lives in `buffer`, from its element `start` on, and is never stored in the program.
  void keep_root_in(loop::BufferId buffer, const Dim& start);
  void continue_with(const Group& group);

  // Adds the kernel to the program, labelled with the operations that it holds. `lower` must keep
  // the order of its parameters.
  Program::Launch& launch(
      const std::function<loop::Kernel(loop::Kernel)>& lower = std::identity()) &&;

 private:
  struct Element {
    Index index;
    loop::Predicate predicate;
    loop::Value value;
  };
  struct Place {
    loop::BufferId buffer;
    Dim position;
  };
  // The elements that one expression has computed so far.
  using Elements = std::multimap<NodeId, Element>;

  // As in a sigmoid or a softplus, and computed in this kernel.
  bool is_exp_plus_one(NodeId id) const;
  bool spells_out(Op op, DType dtype) const;
  NodeId stored_operand(size_t operand) const;
  loop::Value read(NodeId id, const Index& index, loop::Predicate predicate, Elements& known);
  loop::Value evaluate(NodeId id, const Index& index, loop::Predicate predicate, Elements& known);
  loop::BufferId parameter(loop::Scope scope, const Storage& storage);
  Place place_of(loop::Scope scope, NodeId node, const Dim& position);

  ProgramBuilder& program_;
  const Group* group_;
  Math math_;
  // A probe adds nothing to the program.
  bool probing_ = false;
  bool prefetching_ = false;
  loop::Builder builder_;
  std::vector<size_t> buffers_;
  // By buffer, and by the type as which it is read.
  std::map<std::pair<size_t, DType>, loop::BufferId> parameters_;
  std::set<NodeId> computed_;
  // Where each kept root has its element 0.
  std::map<NodeId, Place> kept_;
  std::vector<NodeId> earlier_subjects_;
};

// The multiplications and additions of a convolution or a matmul; else one per element read.
Dim count_flops(const Graph& graph, const Node& node);

}  // namespace tenon::sdk
