#include "tenon/serve/model.h"

#include <cstring>

#include "tenon/serve/connection.h"
#include "tenon/serve/requests.h"

namespace tenon::serve {

Value ask(const abi::Context& context, const Value& request, const Announce& announce) {
  if (Connection* far_side = connection_of(context)) return far_side->ask(request, announce);
  return execute(context, request, announce ? announce : [](std::string_view) {});
}

Model::Model(abi::Context context, const std::string& artifact, const std::string& options)
    : context_(std::move(context)) {
  Connection* far_side = connection_of(context_);
  const std::string path = far_side != nullptr ? far_side->upload(artifact) : artifact;
  handle_ = ask(context_, message("load", {text(path), text(options)}));
}

std::string Model::describe() const {
  return std::string(ask(context_, message("describe", {handle_})).as_bytes());
}

std::string Model::attachment(const std::string& name) const {
  return std::string(ask(context_, message("attachment", {handle_, text(name)})).as_bytes());
}

Session::Session(const Model& model)
    : context_(model.context_),
      handle_(serve::ask(context_, message("session", {model.handle_}))) {}

Value Session::ask(std::string_view name, std::vector<Value> arguments) {
  arguments.insert(arguments.begin(), handle_);
  return serve::ask(context_, message(name, std::move(arguments)));
}

Buffers Session::make_buffers(const Arrays& inputs) {
  return {ask("buffers", {encode_arrays(inputs)})};
}

void Session::spoil_outputs(const Buffers& buffers) { ask("spoil", {buffers.handle}); }

Arrays Session::run(const Buffers& buffers) { return decode_arrays(ask("run", {buffers.handle})); }

std::string Session::profile(const Buffers& buffers) {
  return std::string(ask("profile", {buffers.handle}).as_bytes());
}

double Session::time(const Buffers& buffers) { return time_runs(buffers, {}, false).front(); }

std::vector<double> Session::time(const Buffers& buffers, Effort effort) {
  return time_runs(buffers, effort, true);
}

std::vector<double> Session::time_runs(const Buffers& buffers, Effort effort, bool empties_caches) {
  const Value answer =
      ask("time", {buffers.handle, Value::integer(effort.least_runs), Value::real(effort.seconds),
                   Value::integer(empties_caches ? 1 : 0)});
  std::vector<double> seconds(answer.as_bytes().size() / sizeof(double));
  if (seconds.empty()) bug("no run was timed");
  std::memcpy(seconds.data(), answer.as_bytes().data(), seconds.size() * sizeof(double));
  return seconds;
}

void Session::rewind(int64_t length) { ask("rewind", {Value::integer(length)}); }

void Session::empty_caches() { ask("empty-caches"); }

std::vector<std::vector<Arrays>> Session::run_together(const std::vector<Lane>& lanes) {
  std::vector<Value> items;
  for (const auto& [session, buffers] : lanes) {
    std::vector<Value> handles;
    for (const Buffers& each : buffers) handles.push_back(each.handle);
    items.push_back(Value::list({session.handle_, Value::list(std::move(handles))}));
  }
  const Value answer = serve::ask(lanes.at(0).session.context_,
                                  message("together", {Value::list(std::move(items))}));
  std::vector<std::vector<Arrays>> results(lanes.size());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    for (size_t run = 0; run < lanes[lane].buffers.size(); ++run) {
      results[lane].push_back(decode_arrays(answer[lane][run]));
    }
  }
  return results;
}

}  // namespace tenon::serve
