#include "tenon/report/page.h"

#include <filesystem>
#include <nlohmann/json.hpp>

namespace tenon::report {

void write_page(const Page& page, AtomicFile& file) {
  const nlohmann::json title = std::filesystem::path(page.file).filename().string();
  const auto or_null = [](std::string_view json) { return json.empty() ? "null" : json; };
  const std::string data = fmt::format(
      R"({{"title":{},"artifact":{},"compilation":{},"bench":{}}})",
      title.dump(-1, ' ', /*ensure_ascii=*/false, nlohmann::json::error_handler_t::replace),
      page.artifact, or_null(page.compilation), or_null(page.bench));

  // JSON has "<" only in strings. Without it, no text can end the element that holds the data.
  std::string html(kBeforeData);
  for (const char c : data) html += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  html += kAfterData;
  file.write(html.data(), html.size());
  file.commit();
}

}  // namespace tenon::report
