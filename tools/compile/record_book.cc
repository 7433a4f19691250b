#include "tenon/compile/record_book.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tenon::compiler {
namespace {

std::optional<std::string> present_device(const abi::Context& context, const Target& target) {
  try {
    return probe(context, target);
  } catch (const Error& error) {
    if (error.status() != TENON_UNAVAILABLE) throw;
    return std::nullopt;
  }
}

std::string where_measured(const TuningEntry::Key& key) {
  const std::string machine = key.machine.empty() ? "" : " (" + key.machine + ")";
  return fmt::format("{} on {}{}", key.kind, key.device, machine);
}

}  // namespace

RecordBook::RecordBook(std::vector<TuningEntry> entries) : records_(std::move(entries)) {
  std::erase_if(records_, [](const TuningEntry& entry) { return !entry.parameters; });
}

std::vector<size_t> RecordBook::select(const abi::Context& context, const Target& target) {
  std::map<std::string, std::set<std::string>> devices;  // By machine.
  for (const TuningEntry& record : records_) {
    if (record.key.kind == target.kind) devices[record.key.machine].insert(record.key.device);
  }
  for (auto& [machine, names] : devices) {
    if (names.size() == 1) continue;
    const std::optional<std::string> present = present_device(context, target);
    if (!present || !names.contains(*present)) {
      warnings_.push_back(fmt::format(
          "the tuning records for {} come from several devices ({}), and its own is none of them, "
          "so they are not used; keep each device's records in a file of its own",
          target.name, fmt::join(names, "; ")));
    }
    std::erase_if(names, [&](const std::string& name) { return name != present; });
  }
  std::vector<size_t> selected;
  for (size_t i = 0; i < records_.size(); ++i) {
    const TuningEntry::Key& key = records_[i].key;
    if (key.kind == target.kind && devices[key.machine].contains(key.device)) selected.push_back(i);
  }
  return selected;
}

std::vector<wire::TuningRecord> RecordBook::offer(const abi::Context& context,
                                                  const Target& target) {
  const auto [offered, is_new] = offers_.try_emplace(to_string(target));
  if (is_new) offered->second = select(context, target);
  std::vector<wire::TuningRecord> records;
  for (const size_t position : offered->second) {
    const TuningEntry& record = records_[position];
    records.push_back({record.key.machine, record.key.problem, record.parameters.value()});
  }
  return records;
}

void RecordBook::note(const Target& target, const Program::RecordUse& use) {
  const std::vector<size_t>& offered = offers_.at(to_string(target));
  const auto position_of = [&](size_t number) {
    if (number < offered.size()) return offered[number];
    bug("the target {} speaks of tuning record {}, but got {}", target.name, number,
        offered.size());
  };
  for (const size_t number : use.used) used_.insert(position_of(number));
  for (const size_t number : use.refused) refused_.insert(position_of(number));
}

void RecordBook::add_to(Summary& summary) const {
  TuningSummary& tuning = summary.tuning.emplace();
  tuning.records = records_.size();
  for (size_t i = 0; i < records_.size(); ++i) {
    const TuningEntry::Key& key = records_[i].key;
    if (used_.contains(i)) tuning.used.push_back(key.problem);
    if (used_.contains(i) || used_.empty()) tuning.measured_on.insert(where_measured(key));
  }
  summary.warnings.insert(summary.warnings.end(), warnings_.begin(), warnings_.end());
  if (refused_.empty()) return;
  const TuningEntry& first = records_[*refused_.begin()];
  const std::string others =
      refused_.size() == 1 ? "" : fmt::format(" (and of {} more)", refused_.size() - 1);
  summary.warnings.push_back(fmt::format(
      "{}: {} does not take the parameters of this record{}, and keeps its own; run `tenon tune` "
      "again to renew the file",
      first.origin, first.key.kind, others));
}

}  // namespace tenon::compiler
