// The `device` attribute, for a plugin's runtime half. It needs no library.
#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/abi/error.h"

namespace tenon::sdk {

// "0: first, 1: second".
inline std::string numbered_devices(const std::vector<std::string>& names) {
  std::string list;
  for (size_t i = 0; i < names.size(); ++i) {
    list += fmt::format("{}{}: {}", i == 0 ? "" : ", ", i, names[i]);
  }
  return list;
}

// `choice` is an index, or part of a name in any case, of which the first match wins.
inline size_t choose_device(const std::vector<std::string>& names, std::string_view choice) {
  size_t index = 0;
  const char* end = choice.data() + choice.size();
  const std::from_chars_result number = std::from_chars(choice.begin(), end, index);
  if (number.ec != std::errc() || number.ptr != end) {
    const auto fold = [](unsigned char letter) { return std::tolower(letter); };
    const auto matches = [&](const std::string& name) {
      return choice.empty() || !std::ranges::search(name, choice, {}, fold, fold).empty();
    };
    index = std::ranges::find_if(names, matches) - names.begin();
  }
  if (index < names.size()) return index;
  unavailable("there is no device '{}'; choose by index or by part of the name among {}", choice,
              numbered_devices(names));
}

// For TenonDeviceInfo::name: the chosen device, and the others if there are any.
inline std::string describe_choice(const std::vector<std::string>& names, size_t chosen) {
  if (names.size() == 1) return names[chosen];
  return fmt::format("{} (device {} among {})", names[chosen], chosen, numbered_devices(names));
}

}  // namespace tenon::sdk
