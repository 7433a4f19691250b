#include "inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "array_file.h"
#include "tenon/abi/error.h"
#include "tenon/abi/visit_dtype.h"
#include "tenon/support/suggest.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

std::string list_inputs(const std::vector<Port>& ports) {
  if (ports.empty()) return "The model takes no input.";
  std::string text = "The model takes:";
  for (const Port& port : ports) {
    text += fmt::format("\n  '{}': {} {}", port.name, port.dtype, port.shape);
  }
  return text;
}

NamedArrays load_named(const InputFile& file, const std::vector<Port>& ports) {
  if (file.name) return {{*file.name, load_array(file.path)}};
  auto loaded = load_arrays(file.path);
  if (auto* entries = std::get_if<NamedArrays>(&loaded)) {
    if (ports.size() == 1 && entries->size() == 1 && entries->front().name == kPositionalKey) {
      entries->front().name = ports[0].name;
    }
    return *entries;
  }
  if (ports.size() != 1) {
    fail("the array in '{0}' has no name; say which input it is with -i NAME={0}\n{1}", file.path,
         list_inputs(ports));
  }
  return {{ports[0].name, std::get<Array>(loaded)}};
}

[[noreturn]] void reject_name(const std::string& name, const std::vector<std::string>& missing,
                              const std::vector<Port>& ports) {
  fail(
      "there is no input named '{}'{}\n{}\nUse these names as the keys of a .npz file, or in "
      "-i NAME=FILE.npy.",
      name, did_you_mean(name, missing), list_inputs(ports));
}

void check_dtype(const Array& array, const Port& port, const std::string& path) {
  // The importer explains a type that Tenon lacks, which no conversion would cure.
  const std::optional<DType> expected = find_dtype(port.dtype);
  if (!expected || *expected == array.dtype()) return;
  fail("the input '{0}' must be {1}, but is {2} in '{3}'; save it as array.astype(\"{1}\")",
       port.name, port.dtype, info(array.dtype()).numpy_name, path);
}

}  // namespace

NamedArrays load_inputs(const std::vector<InputFile>& files, const std::vector<Port>& ports) {
  std::vector<Port> required;
  std::ranges::remove_copy_if(ports, std::back_inserter(required), &Port::is_loose);
  std::map<std::string_view, const Port*> ports_by_name;
  for (const Port& port : ports) ports_by_name.emplace(port.name, &port);
  const auto is_part = [&](std::string_view name) {
    const auto whole = ports_by_name.find(name.substr(0, name.rfind('.')));
    return whole != ports_by_name.end() && whole->second->is_loose;
  };
  NamedArrays inputs;
  std::set<std::string> given;
  std::vector<std::string> unknown;
  for (const InputFile& file : files) {
    for (auto [name, array] : load_named(file, required)) {
      if (!given.insert(name).second) {
        fail("the input '{}' is given twice, the second time in '{}'; keep one", name, file.path);
      }
      if (const auto port = ports_by_name.find(name); port != ports_by_name.end()) {
        check_dtype(array, *port->second, file.path);
        if (port->second->shape == "[]" && array.shape() == std::vector<int64_t>{1})
          array = Array(array.dtype(), {}, array.owner());
      } else if (!is_part(name)) {
        unknown.push_back(name);
        // One that the user has named is left for the importer or the runtime to refuse.
        if (!file.name) continue;
      }
      inputs.push_back({name, array});
    }
  }

  std::vector<std::string> missing;
  for (const Port& port : required) {
    if (!given.contains(port.name)) missing.push_back(port.name);
  }
  if (!missing.empty() && !unknown.empty()) reject_name(unknown.front(), missing, required);
  if (!missing.empty()) {
    fail("missing input{} '{}'; pass -i INPUTS.npz, or -i NAME=FILE.npy for each\n{}",
         missing.size() == 1 ? "" : "s", fmt::join(missing, "', '"), list_inputs(required));
  }
  std::erase_if(unknown, [&](const std::string& name) {
    return std::ranges::count(inputs, name, &NamedArray::name) != 0;
  });
  if (!unknown.empty())
    print_message(
        fmt::format("Ignoring '{}': the model has no such input", fmt::join(unknown, "', '")));
  return inputs;
}

Array make_up_input(DType dtype, std::vector<int64_t> shape, size_t seed) {
  const Array array(dtype, std::move(shape));
  // The standard fixes this engine's output, but not that of its distributions.
  std::mt19937 engine(seed);
  visit_dtype(dtype, [&]<typename T>(T) {
    for (T& element : array.elements<T>()) {
      const double unit = (static_cast<double>(engine()) + 1) / (std::mt19937::max() + 1.0);
      element = static_cast<T>(is_float(dtype) ? unit : std::round(unit));
    }
  });
  return array;
}

}  // namespace tenon::cli
