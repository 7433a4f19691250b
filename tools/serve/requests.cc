#include "tenon/serve/requests.h"

#include <algorithm>
#include <future>
#include <variant>

#include "tenon/serve/array.h"
#include "tenon/serve/device_checks.h"
#include "tenon/serve/library_checks.h"

namespace tenon::serve {
namespace {

// Inputs, and room for the outputs, on which any session with the same ports can run.
class Room {
 public:
  Room(abi::Session& session, Arrays inputs) : inputs_(std::move(inputs)) {
    for (Array& input : inputs_) input_views_.push_back(view_of(input, input.shape));
    for (const TenonNamedTensor& output : session.output_shapes(input_views_)) {
      wanted_shapes_.push_back(shape_of(output.tensor));
      // Empty, if a size is not known yet.
      std::vector<int64_t> shape = wanted_shapes_.back();
      std::ranges::replace(shape, -1, 0);
      outputs_.push_back(Array::allocate(std::string(abi::name_of(output)),
                                         find_dtype(output.tensor.dtype).value(), shape));
    }
    first_outputs_ = outputs_;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      output_views_.push_back(view_of(first_outputs_[i], wanted_shapes_[i]));
    }
  }

  void run(abi::Session& session) {
    session.run(input_views_, output_views_, nullptr, [this](size_t index, const DLTensor& result) {
      Array& output = outputs_[index];
      if (!std::ranges::equal(output.shape, std::span(result.shape, result.ndim))) {
        output = Array::allocate(output.name, output.dtype, shape_of(result));
      }
      return output.data();
    });
  }

  // They have their true shapes.
  Value run_for_results(abi::Session& session) {
    run(session);
    Arrays results;
    for (const TenonNamedTensor& named : session.result_shapes()) {
      Array& result = results.emplace_back(outputs_.at(results.size()));
      result.shape = shape_of(named.tensor);
      result.bytes = Value::bytes(result.data(), result.byte_count(), result.bytes.owner());
    }
    return encode_arrays(results);
  }

  std::string profile(abi::Session& session) {
    return session.profile(input_views_, output_views_);
  }

  void spoil_outputs() {
    for (const Array& output : outputs_) std::fill_n(output.data(), output.byte_count(), '\xff');
  }

 private:
  static std::vector<int64_t> shape_of(const DLTensor& tensor) {
    return {tensor.shape, tensor.shape + tensor.ndim};
  }

  static TenonNamedTensor view_of(const Array& array, std::vector<int64_t>& shape) {
    return {array.name.data(),
            array.name.size(),
            {.data = array.data(),
             .device = {kDLCPU, 0},
             .ndim = static_cast<int>(shape.size()),
             .dtype = info(array.dtype).dlpack,
             .shape = shape.data()}};
  }

  Arrays inputs_;
  Arrays outputs_;
  // The views point into these, which no run replaces.
  Arrays first_outputs_;
  std::vector<std::vector<int64_t>> wanted_shapes_;
  std::vector<TenonNamedTensor> input_views_;
  std::vector<TenonNamedTensor> output_views_;
};

using Object = std::variant<abi::Model, abi::Session, Room>;

template <typename Kind, typename... Arguments>
Value make_object(Arguments&&... arguments) {
  const auto object =
      std::make_shared<Object>(std::in_place_type<Kind>, std::forward<Arguments>(arguments)...);
  return {Value::pointer(object.get()).raw(), object};
}

template <typename Kind>
Kind& object_of(const Value& value) {
  auto* object = std::get_if<Kind>(static_cast<Object*>(const_cast<void*>(value.as_pointer())));
  if (object == nullptr) fail("a handle is of the wrong kind");
  return *object;
}

// A request, whose arguments are counted from 1.
struct Call {
  const abi::Context& context;
  const Value& request;
  const Announce& announce;

  std::string string(size_t index) const { return std::string(request[index].as_bytes()); }
  // Each of these is always in this place.
  abi::Model& model() const { return object_of<abi::Model>(request[1]); }
  abi::Session& session() const { return object_of<abi::Session>(request[1]); }
  Room& room() const { return object_of<Room>(request[2]); }
  RuntimeHalf runtime_half() const { return {context, string(1), string(2)}; }
};

// Repeated runs would otherwise fill them, and each do more work than the last.
void empty_caches(abi::Session& session) {
  if (session.length() != 0) session.reset();
}

Value native_attributes(const Call& call) {
  try {
    return call.context.call("runtime.native." + call.string(1), {call.request[2]});
  } catch (const Error& error) {
    if (error.status() != TENON_UNAVAILABLE) throw;
    return text("{}");
  }
}

Value measure_peaks(const Call& call) {
  return call.context.call("runtime.peaks." + call.string(1), {call.request[2], call.request[3]});
}

// It gives the bytes of a double for each run.
Value time_runs(const Call& call) {
  using Clock = std::chrono::steady_clock;
  abi::Session& session = call.session();
  Room& room = call.room();
  const int64_t least_runs = call.request[3].as_integer();
  const auto deadline = Clock::now() + Seconds(real_of(call.request[4]));
  const bool empties_caches = call.request[5].as_integer() != 0;
  // So that the first run does not pay for the outputs' pages.
  if (!empties_caches) room.spoil_outputs();
  std::vector<double> seconds;
  Clock::time_point end;
  do {
    const auto start = Clock::now();
    if (empties_caches) empty_caches(session);
    room.run(session);
    end = Clock::now();
    seconds.push_back(Seconds(end - start).count());
  } while (std::ssize(seconds) < least_runs || end < deadline);
  return text({reinterpret_cast<const char*>(seconds.data()), seconds.size() * sizeof(double)});
}

// Each lane is a session, and the buffers on which it runs in turn.
Value run_together(const Call& call) {
  const auto run_lane = [](const Value& lane) {
    auto& session = object_of<abi::Session>(lane[0]);
    std::vector<Value> results;
    for (const Value& buffers : items_of(lane[1])) {
      results.push_back(object_of<Room>(buffers).run_for_results(session));
    }
    return Value::list(std::move(results));
  };
  std::vector<std::future<Value>> lanes;
  for (const Value& lane : items_of(call.request[1])) {
    lanes.push_back(std::async(std::launch::async, run_lane, lane));
  }
  std::vector<Value> results;
  for (std::future<Value>& lane : lanes) results.push_back(lane.get());
  return Value::list(std::move(results));
}

struct Request {
  std::string_view name;
  std::string_view activity;
  std::function<Value(const Call&)> answer;
};

// For one that gives nothing.
template <typename Action>
std::function<Value(const Call&)> doing(Action action) {
  return [action](const Call& call) {
    action(call);
    return Value();
  };
}

const std::vector<Request>& all_requests() {
  using C = const Call&;
  static const std::vector<Request> requests{
      {"plugins", "", [](C c) { return text(c.context.plugins()); }},
      {"probe", "opening the device", [](C c) { return text(c.context.probe(c.string(1))); }},
      {"native", "opening the device", native_attributes},
      {"peaks", "measuring the device", measure_peaks},
      {"load", "loading",
       [](C c) { return make_object<abi::Model>(c.context, c.string(1), c.string(2)); }},
      {"describe", "", [](C c) { return text(c.model().describe()); }},
      {"attachment", "", [](C c) { return text(c.model().attachment(c.string(2))); }},
      {"session", "loading", [](C c) { return make_object<abi::Session>(c.model()); }},
      {"rewind", "", doing([](C c) { c.session().rewind(c.request[2].as_integer()); })},
      {"empty-caches", "", doing([](C c) { empty_caches(c.session()); })},
      {"buffers", "",
       [](C c) { return make_object<Room>(c.session(), decode_arrays(c.request[2])); }},
      {"spoil", "", doing([](C c) { c.room().spoil_outputs(); })},
      {"run", "running", [](C c) { return c.room().run_for_results(c.session()); }},
      {"profile", "running", [](C c) { return text(c.room().profile(c.session())); }},
      {"time", "running", time_runs},
      {"together", "running", run_together},
      {"check-symbols", "loading the library",
       doing([](C c) { check_symbols(c.string(1), c.string(2)); })},
      {"check-exports", "", doing([](C c) { check_exports(c.string(1), c.string(2)); })},
      {"check-loader", "", doing([](C c) { check_loader(c.runtime_half(), c.announce); })},
      {"check-device", "",
       doing([](C c) { check_device(c.runtime_half(), c.request[3].as_integer(), c.announce); })},
  };
  return requests;
}

const Request& request_named(std::string_view name) {
  const auto found = std::ranges::find(all_requests(), name, &Request::name);
  if (found == all_requests().end()) fail("there is no request '{}'", name);
  return *found;
}

}  // namespace

Value execute(const abi::Context& context, const Value& request, const Announce& announce) {
  return request_named(name_of(request)).answer({context, request, announce});
}

std::string_view activity_of(const Value& request) {
  return request_named(name_of(request)).activity;
}

}  // namespace tenon::serve
