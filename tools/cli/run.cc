#include <nlohmann/json.hpp>

#include "array_file.h"
#include "array_summary.h"
#include "commands.h"
#include "json.h"
#include "loaded_model.h"

namespace tenon::cli {
namespace {

// The strings that an output stands for, if it holds positions among the model's texts.
std::optional<std::vector<std::string>> texts_of(const NamedArray& output, const Json& forms) {
  for (const Json& form : forms.value("outputs", Json::array())) {
    if (form.at("name") != output.name || form.at("dtype") != "string") continue;
    std::vector<std::string> texts;
    for (const int64_t position : output.array.elements<int64_t>())
      texts.push_back(forms.at("texts").at(position));
    return texts;
  }
  return std::nullopt;
}

}  // namespace

void run_command(const Options& options) {
  const LoadedModel loaded(options, AbsentInputs::Refuse);
  serve::Session session(loaded.model.value());
  NamedArrays outputs;
  for (const serve::Array& result : session.run(loaded.make_buffers(session))) {
    const std::shared_ptr<std::byte> data(result.bytes.owner(),
                                          reinterpret_cast<std::byte*>(result.data()));
    outputs.push_back({result.name, {result.dtype, result.shape, data}});
  }
  const Json forms = parse_json(loaded.description).at("forms");
  for (NamedArray& output : outputs) {
    const std::optional<std::vector<std::string>> texts = texts_of(output, forms);
    if (!options.output) texts ? print_texts(output, *texts) : print_summary(output);
    if (texts) output.array = Array::of_texts(output.array.shape(), *texts);
  }
  if (options.output) save_arrays(outputs, *options.output);
}

}  // namespace tenon::cli
