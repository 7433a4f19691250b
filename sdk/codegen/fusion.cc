#include "tenon/sdk/fusion.h"

#include <algorithm>
#include <map>

#include "tenon/ir/ordering.h"

namespace tenon::sdk {
namespace {

// These bound the size of a kernel, and the depth to which lowering recurses.
constexpr size_t kMaxEpilogueNodes = 64;
constexpr int kMaxInlineDepth = 48;
constexpr size_t kMaxReadsOfView = 64;
constexpr size_t kMaxRecomputations = 3;

// One way in which a kernel reads a node. Reads with the same `path` are of the same element.
struct Read {
  size_t path = 0;
  OperandUse use = OperandUse::Once;
  int depth = 0;
};

class Fuser {
 public:
  Fuser(const Graph& graph, const FusionPolicy& policy, const std::vector<bool>& must_store)
      : graph_(graph),
        policy_(policy),
        users_(graph.users()),
        must_store_(must_store),
        in_epilogue_(graph.size()),
        group_at_(graph.size()),
        reads_(graph.size()) {}

  Fusion run() {
    // Last anchor first: a sum of two anchors goes to the later, when the other's result is ready.
    for (NodeId id = graph_.size(); id-- > 0;) {
      if (graph_[id].op == Op::Kernel || policy_.is_anchor(graph_, graph_[id])) grow_epilogue(id);
    }
    Fusion fusion{{}, std::vector<bool>(graph_.size())};
    for (NodeId id = graph_.size(); id-- > 0;) {
      const Op op = graph_[id].op;
      if (op == Op::Input || op == Op::Constant) {
        fusion.stored[id] = true;
        continue;
      }
      if (!in_epilogue_[id] && !can_inline(id)) group_at_[id] = Group{.root = id};
      if (group_at_[id]) {
        fusion.stored[id] = true;
        fusion.groups.push_back(*group_at_[id]);
        reads_[id] = {{.path = ++last_path_}};
      }
      pass_reads_to_operands(id);
    }
    std::ranges::reverse(fusion.groups);
    return fusion;
  }

 private:
  // Takes users in order while they can be computed from one element of the anchor. The epilogue
  // may end wherever nothing before that point is needed outside it.
  void grow_epilogue(NodeId anchor) {
    Group group{.root = anchor, .anchor = anchor};
    std::vector<NodeId> members{anchor};
    std::set<NodeId> waiting(users_[anchor].begin(), users_[anchor].end());
    while (policy_.fuse && !waiting.empty() && !must_store_[members.back()] &&
           members.size() < kMaxEpilogueNodes) {
      const NodeId next = *waiting.begin();
      if (in_epilogue_[next]) break;
      const Node& node = graph_[next];
      if (graph_[anchor].op == Op::Kernel) break;
      // A scatter updates its result in place, so no element is final when it is written.
      if (is_scatter(graph_[anchor].op) && node.op != Op::Reshape) break;
      if (waiting.size() == 1 && group.root == members.back() && keeps_rows(node, graph_[anchor])) {
        group.rearrangements.push_back(next);
      } else if (class_of(node.op) != OpClass::Elementwise ||
                 node.type.shape != graph_[members.back()].type.shape) {
        break;
      }
      waiting.erase(waiting.begin());
      if (waiting.empty() && (must_store_[next] || !widens(graph_, node))) group.root = next;
      members.push_back(next);
      waiting.insert(users_[next].begin(), users_[next].end());
    }
    for (const NodeId member : members) in_epilogue_[member] = member <= group.root;
    group_at_[group.root] = std::move(group);
  }

  // Whether the anchor's rows are still stored in long runs after this rearrangement.
  static bool keeps_rows(const Node& node, const Node& anchor) {
    constexpr int64_t kRun = 16;
    if (node.op != Op::Transpose) return node.op == Op::Reshape;
    const Shape& shape = node.type.shape;
    return !shape.empty() && node.ints("permutation").back() == std::ssize(shape) - 1 &&
           !anchor.type.shape.empty() &&
           (shape.back() == anchor.type.shape.back() || mod(shape.back(), kRun) == 0);
  }

  bool can_inline(NodeId id) const {
    const Op op = graph_[id].op;
    const std::vector<Read>& reads = reads_[id];
    if (!policy_.fuse || must_store_[id] || class_of(op) == OpClass::Search) return false;
    const bool is_widening = widens(graph_, graph_[id]);
    const OperandUse needs_memory = is_widening ? OperandUse::Stored : OperandUse::StoredNarrow;
    if (std::ranges::any_of(reads, [&](const Read& read) {
          return read.depth > kMaxInlineDepth || (read.use >= needs_memory && op != Op::Reshape);
        })) {
      return false;
    }
    if (is_view(op) || is_widening || class_of(op) == OpClass::Source) {
      return reads.size() <= kMaxReadsOfView;
    }
    const auto is_once = [](const Read& read) { return read.use == OperandUse::Once; };
    return std::ranges::all_of(reads, is_once) &&
           (reads.size() == 1 || (reads.size() <= kMaxRecomputations && is_free_to_repeat(id)));
  }

  // Whether a reader gets the node as cheaply from the one large tensor that it is made of, which
  // is in memory anyway. A product is not: it might be rounded in one reader, and fused in another.
  bool is_free_to_repeat(NodeId id, int steps = 2) const {
    const Node& node = graph_[id];
    if (steps == 0 || (node.op != Op::Add && node.op != Op::Sub && node.op != Op::Equal))
      return false;
    std::vector<NodeId> large = node.operands;
    std::erase_if(large, [&](NodeId each) { return graph_[each].type.shape != node.type.shape; });
    if (large.size() != 1 || element_count(node.type.shape) == 1) return false;
    return graph_[large[0]].op == Op::Input || group_at_[large[0]] ||
           is_free_to_repeat(large[0], steps - 1);
  }

  // Such rows are quicker transposed once, and then read as runs.
  bool gathers_strided_rows_often(const Node& node) const {
    if (node.op != Op::Gather) return false;
    const Node* source = &graph_[node.operands[0]];
    const bool takes_rows = node.integer("axis") + 1 < std::ssize(source->type.shape);
    while (source->op == Op::Reshape) source = &graph_[source->operands[0]];
    return takes_rows && source->op == Op::Transpose &&
           source->ints("permutation").back() + 1 != std::ssize(source->type.shape) &&
           element_count(source->type.shape).typical() <
               element_count(node.type.shape).typical() / 2;
  }

  void pass_reads_to_operands(NodeId id) {
    const Node& node = graph_[id];
    const bool is_anchor = policy_.is_anchor(graph_, node);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Shape& shape = graph_[node.operands[i]].type.shape;
      const bool is_elementwise = class_of(node.op) == OpClass::Elementwise;
      const bool stretches = (is_elementwise || node.op == Op::Broadcast) &&
                             element_count(shape) != element_count(node.type.shape);
      const bool repeats = stretches || node.op == Op::Window || node.op == Op::Gather ||
                           (node.op == Op::GatherElements && i == 0) ||
                           class_of(node.op) == OpClass::Search;
      for (Read read : reads_[id]) {
        ++read.depth;
        if (!is_elementwise) read.path = ++last_path_;
        if (is_elementwise && read.use == OperandUse::StoredNarrow) read.use = OperandUse::Stored;
        if (repeats) read.use = OperandUse::Repeated;
        if (node.op == Op::Kernel || (i == 0 && gathers_strided_rows_often(node))) {
          read = {read.path, OperandUse::Stored, 0};
        } else if (is_anchor) {
          read = {read.path, policy_.operand_use(graph_, node, i), 0};
        }
        add_read(node.operands[i], read);
      }
    }
    reads_[id] = {};
  }

  void add_read(NodeId id, const Read& read) {
    std::vector<Read>& reads = reads_[id];
    const auto same = std::ranges::find(reads, read.path, &Read::path);
    if (same != reads.end()) {
      *same = {read.path, std::max(same->use, read.use), std::max(same->depth, read.depth)};
    } else if (reads.size() <= kMaxReadsOfView) {
      reads.push_back(read);
    }
  }

  const Graph& graph_;
  const FusionPolicy& policy_;
  std::vector<std::vector<NodeId>> users_;
  const std::vector<bool>& must_store_;
  std::vector<bool> in_epilogue_;
  std::vector<std::optional<Group>> group_at_;
  std::vector<std::vector<Read>> reads_;
  size_t last_path_ = 0;
};

// Marks nodes to be stored where a kernel would read too many tensors, and says if there were any.
bool cut_wide_kernels(const Graph& graph, const FusionPolicy& policy, size_t limit,
                      const std::vector<bool>& stored, std::vector<bool>& must_store) {
  // For each node, the stored tensors that using it reads.
  std::vector<std::set<NodeId>> inputs(graph.size());
  const auto inputs_to_compute = [&](const Node& node) {
    const bool one_at_a_time = node.op == Op::Concat && policy.is_anchor(graph, node);
    std::set<NodeId> all;
    for (const NodeId operand : node.operands) {
      NodeId stand_in = graph.size();
      for (const NodeId input : inputs[operand]) all.insert(one_at_a_time ? stand_in++ : input);
    }
    return all;
  };
  const auto width = [&](NodeId id) { return inputs[id].size(); };

  bool has_cut = false;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    while ((inputs[id] = inputs_to_compute(node)).size() > limit) {
      const NodeId widest = std::ranges::max(node.operands, {}, width);
      if (width(widest) <= 1) break;
      inputs[widest] = {widest};
      must_store[widest] = has_cut = true;
    }
    const bool is_literal = node.op == Op::Constant && node.tensor.size() == 1;
    if (stored[id] && !is_literal) inputs[id] = {id};
  }
  return has_cut;
}

// Where a Concat or a frame alone uses the result of an anchor's group, that group goes on through
// it and its epilogue. It then runs at that later turn, when all that the epilogue reads is ready.
void write_parts_in_place(const Graph& graph, const FusionPolicy& policy, Fusion& fusion) {
  const auto users = graph.users();
  std::map<NodeId, Group> by_root;
  for (const Group& group : fusion.groups) by_root[group.root] = group;
  std::multimap<NodeId, Group> parts;
  for (auto& [root, whole] : by_root) {
    const Node& node = graph[whole.subject()];
    size_t count = is_frame(node) ? 1 : 0;
    if (whole.anchor && node.op == Op::Concat) count = node.operands.size();
    Dim end;
    for (size_t i = 0; i < count; ++i) {
      const NodeId operand = node.operands[i];
      const Dim start = end;
      if (node.op == Op::Concat) end = end + graph[operand].type.shape[node.integer("axis")];
      const auto found = by_root.find(operand);
      if (found == by_root.end() || !found->second.anchor || graph.is_output(operand) ||
          users[operand].size() != 1 || graph[operand].type.bytes() == 0 ||
          !policy.writes_in_place(graph, graph[found->second.subject()])) {
        continue;
      }
      Group& part = parts.emplace(root, std::move(found->second))->second;
      by_root.erase(found);
      part.root = root;
      part.part = i;
      part.part_start = start;
      part.rearrangements.push_back(whole.subject());
      std::ranges::copy(whole.rearrangements, std::back_inserter(part.rearrangements));
      whole.parts_in_place.insert(i);
      fusion.stored[operand] = false;
    }
  }
  parts.merge(by_root);
  fusion.groups.clear();
  for (auto& [root, group] : parts) fusion.groups.push_back(std::move(group));
}

}  // namespace

Fusion fuse(const Graph& graph, const FusionPolicy& policy) {
  std::vector<bool> must_store(graph.size());
  for (const Graph::Port& output : graph.outputs()) must_store[output.node] = true;
  while (true) {
    Fusion fusion = Fuser(graph, policy, must_store).run();
    if (!policy.max_inputs ||
        !cut_wide_kernels(graph, policy, *policy.max_inputs, fusion.stored, must_store)) {
      if (policy.fuse) write_parts_in_place(graph, policy, fusion);
      return fusion;
    }
  }
}

bool is_view(Op op) {
  return op == Op::Broadcast || op == Op::Stretch || op == Op::Reshape || op == Op::Transpose ||
         op == Op::Slice || op == Op::Window;
}

bool is_frame(const Node& node) {
  return node.op == Op::Pad && node.type.shape.size() >= 2 && node.dims("low").back() == 0 &&
         node.dims("high").back() == 0 && node.dims("interior") == Shape(node.type.shape.size());
}

bool widens(const Graph& graph, const Node& node) {
  if (node.op != Op::Cast) return node.op == Op::Dequantize;
  const DType from = graph[node.operands[0]].type.dtype;
  return from != DType::Bool && size_of(from) <= 2 && size_of(from) < size_of(node.type.dtype);
}

}  // namespace tenon::sdk
