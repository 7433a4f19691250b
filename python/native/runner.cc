// Calling a loaded model.
#include "runner.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include <algorithm>
#include <map>

#include "arrays.h"
#include "context.h"
#include "device_array.h"
#include "errors.h"

namespace tenon::python {
namespace {

// A context owns a pool of threads, so models with equal settings share one. It is never destroyed,
// since daemon threads keep their models past the interpreter's end.
abi::Context shared_context(const abi::Context& context) {
  static auto& contexts = *new std::map<std::string, abi::Context>;
  return contexts.try_emplace(context.config() + context.plugins(), context).first->second;
}

nb::object parse_json(const std::string& text) {
  return parking_at_exit([&] { return nb::module_::import_("json").attr("loads")(text); });
}

std::string_view text_of(nb::handle name) {
  if (!nb::isinstance<nb::str>(name)) {
    throw InputError(fmt::format("a tensor's name must be a str, not {}", nb::repr(name).c_str()));
  }
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

// The inputs or the outputs of one call.
struct Operands {
  std::vector<TenonNamedTensor> tensors;
  std::vector<Array> arrays;
  std::vector<nb::object> names;

  void add(nb::handle name, Array array) {
    const std::string_view text = text_of(name);
    tensors.push_back({text.data(), text.size(), array.tensor()});
    arrays.push_back(std::move(array));
    names.push_back(nb::borrow(name));
  }
  void clear() {
    tensors.clear();
    arrays.clear();
    names.clear();
  }
};

// The interpreter's lock guards all of this. Each call in progress has a session to itself: one of
// as many as it takes or, in a runner that keeps state, the only one.
class Runner {
 public:
  Runner(const Context& context, const nb::bytes& path, const std::string& options)
      : Runner(load(shared_context(context.get()), path.c_str(), options), false) {}
  Runner(abi::Model model, bool keeps_state)
      : model_(std::move(model)),
        description_(parse_json(model_.describe())),
        keeps_state_(keeps_state) {
    for (const nb::handle port : description_["inputs"]) {
      input_names_.push_back(port["name"]);
      input_types_[text_of(input_names_.back())] = find_dtype(text_of(port["dtype"])).value();
    }
    for (const nb::handle port : description_["outputs"]) output_names_.push_back(port["name"]);
    for (const nb::handle target : description_["targets"]) {
      has_device_ |= text_of(target["device"]) != TENON_HOST_DEVICE &&
                     description_["devices"].attr("__contains__")(target["name"]).ptr() == Py_True;
    }
    if (keeps_state) idle_.push_back(start_session());
  }
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  const abi::Model& model() const { return model_; }
  bool has_device() const { return has_device_; }
  const nb::object& description() const { return description_; }

  nb::bytes attachment(const std::string& name) const {
    const std::string contents = model_.attachment(name);
    return nb::bytes(contents.data(), contents.size());
  }

  void prepare() {
    if (!needs_state()) idle_.push_back(start_session());
  }

  std::unique_ptr<Runner> with_state() const { return std::make_unique<Runner>(model_, true); }

  template <auto Method, typename... Arguments>
  auto on_session(Arguments... arguments) {
    const Lease call(*this);
    return ((*call).session.*Method)(arguments...);
  }

  nb::object to_device(nb::handle value, const std::optional<std::string>& target) const {
    const Array source = about("value of type", nb::inst_name(value).c_str(), [&] {
      Array array = Array::to_read(value);
      array.require_host_memory();
      return array;
    });
    if (!has_device_ && !target) return source.object().attr("copy")();
    DeviceArray array(model_, target ? target->c_str() : nullptr,
                      find_dtype(source.tensor().dtype).value(), source.shape());
    array.write(source.tensor().data);
    return nb::cast(std::move(array));
  }

  struct Extras {
    // One that is None is allocated on the device.
    std::optional<nb::dict> outputs;
    const Flag* flag = nullptr;
    // It gets the JSON of tenon_session_profile.
    std::optional<nb::list> profiles;
  };

  nb::list run(const nb::dict& inputs, const Extras& extras) {
    const Lease call(*this);
    take_inputs(*call, inputs);
    return execute(*call, extras);
  }

  nb::object call(const nb::tuple& positional, const nb::dict& named) {
    if (positional.size() > input_names_.size()) {
      throw InputError(
          fmt::format("the model takes {} inputs, not {}", input_names_.size(), positional.size()));
    }
    const Lease call(*this);
    for (size_t i = 0; i < positional.size(); ++i)
      take_input(*call, input_names_[i], positional[i]);
    take_inputs(*call, named);
    const nb::list results = execute(*call, Extras{std::nullopt, nullptr, std::nullopt});
    return results.size() == 1 ? nb::object(results[0]) : nb::tuple(results);
  }

 private:
  struct Call {
    abi::Session session;
    Operands inputs;
    Operands outputs;
  };

  class Lease {
   public:
    explicit Lease(Runner& runner) : runner_(runner) {
      if (runner.idle_.empty()) {
        if (runner.keeps_state_)
          fail("the session is in use; give each thread a session of its own");
        if (runner.needs_state()) {
          fail("the model has state, which a session keeps; call model.session() and run that");
        }
        call_ = runner.start_session();
      } else {
        call_ = std::move(runner.idle_.back());
        runner.idle_.pop_back();
      }
    }
    ~Lease() {
      call_->inputs.clear();
      call_->outputs.clear();
      runner_.idle_.push_back(std::move(call_));
    }
    Call& operator*() const { return *call_; }

   private:
    Runner& runner_;
    std::unique_ptr<Call> call_;
  };

  static abi::Model load(const abi::Context& context, const std::string& path,
                         const std::string& options) {
    const WithoutGil released;
    return {context, path, options};
  }

  bool needs_state() const { return nb::len(nb::handle(description_["states"])) != 0; }

  std::unique_ptr<Call> start_session() const {
    const WithoutGil released;
    return std::make_unique<Call>(abi::Session(model_));
  }

  void take_input(Call& call, nb::handle name, nb::handle value) const {
    const std::string_view text = text_of(name);
    const auto known = input_types_.find(text);
    const auto wanted = known == input_types_.end() ? std::nullopt : std::optional(known->second);
    call.inputs.add(name, about("input", text, [&] { return Array::to_read(value, wanted); }));
  }

  void take_inputs(Call& call, const nb::dict& inputs) const {
    for (const auto [name, value] : inputs) take_input(call, name, value);
  }

  static abi::Session::Tensors wanted_outputs(Call& call) {
    try {
      return call.session.output_shapes(call.inputs.tensors);
    } catch (const Error& error) {
      if (error.status() != TENON_FAILED) throw;
      throw InputError(error.what());
    }
  }

  static std::span<const int64_t> shape_of(const TenonNamedTensor& named) {
    return {named.tensor.shape, static_cast<size_t>(named.tensor.ndim)};
  }

  [[noreturn]] static void reject_out(const TenonNamedTensor& output) {
    throw InputError(fmt::format("data decide the size of the output '{}'; leave it out of `out`",
                                 abi::name_of(output)));
  }

  nb::list execute(Call& call, const Extras& extras) const {
    const std::optional<nb::dict>& given = extras.outputs;
    const abi::Session::Tensors wanted = wanted_outputs(call);
    // For the outputs whose sizes the run decides, which it cannot ask the interpreter for.
    std::vector<Memory> late;
    const auto allocate = [&](size_t output, const DLTensor& result) {
      size_t bytes = result.dtype.bits / 8;
      for (const int64_t size : std::span(result.shape, result.ndim)) bytes *= size;
      late[output].reset(std::malloc(std::max<size_t>(bytes, 1)));
      return late[output].get();
    };
    const auto is_listed = [&](size_t i) { return given && given->contains(output_names_[i]); };
    const auto is_given = [&](size_t i) {
      return is_listed(i) && !(*given)[output_names_[i]].is_none();
    };
    for (size_t i = 0; i < wanted.size(); ++i) {
      const nb::handle name = output_names_[i];
      const DType dtype = find_dtype(wanted[i].tensor.dtype).value();
      if (std::ranges::count(shape_of(wanted[i]), -1) != 0) {
        if (is_given(i)) reject_out(wanted[i]);
        call.outputs.add(name, Array::allocate(dtype, {}));
        call.outputs.tensors.back() = wanted[i];
        late.resize(wanted.size());
      } else if (is_given(i)) {
        call.outputs.add(
            name, about("output", text_of(name), [&] { return Array::to_write((*given)[name]); }));
      } else if (is_listed(i) && has_device_) {
        call.outputs.add(
            name,
            Array::to_write(nb::cast(DeviceArray(model_, nullptr, dtype, shape_of(wanted[i])))));
      } else {
        call.outputs.add(name, Array::allocate(dtype, shape_of(wanted[i])));
      }
    }
    std::string profile;
    const abi::Session::Tensors actual =
        Interruption(extras.flag).watch([&](const TenonCancellation* cancellation) {
          const WithoutGil released;
          if (extras.profiles)
            profile = call.session.profile(call.inputs.tensors, call.outputs.tensors);
          // A profile drops the outputs that have no memory yet.
          if (!extras.profiles || !late.empty())
            call.session.run(call.inputs.tensors, call.outputs.tensors, cancellation, allocate);
          return call.session.result_shapes();
        });
    if (extras.profiles) nb::list(*extras.profiles).append(profile);

    nb::list results;
    for (size_t i = 0; i < actual.size(); ++i) {
      Array& array = call.outputs.arrays[i];
      if (!late.empty() && late[i]) {
        array = Array::adopt(find_dtype(actual[i].tensor.dtype).value(), shape_of(actual[i]),
                             std::move(late[i]));
      } else if (!std::ranges::equal(array.shape(), shape_of(actual[i]))) {
        if (is_given(i)) reject_out(actual[i]);
        array.shrink(shape_of(actual[i]));
      }
      results.append(is_given(i) ? nb::object((*given)[output_names_[i]]) : array.object());
    }
    return results;
  }

  abi::Model model_;
  nb::object description_;
  bool keeps_state_;
  bool has_device_ = false;
  std::vector<nb::object> input_names_;
  std::map<std::string_view, DType> input_types_;
  std::vector<nb::object> output_names_;
  std::vector<std::unique_ptr<Call>> idle_;
};

}  // namespace

abi::Model model_of(nb::handle runner) { return nb::cast<const Runner&>(runner).model(); }

bool uses_device(nb::handle runner) { return nb::cast<const Runner&>(runner).has_device(); }

void bind_runner(nb::module_& module) {
  nb::class_<Flag>(module, "Flag")
      .def(nb::init<>())
      .def_prop_rw(
          "is_set", [](const Flag& flag) { return flag.is_set.load(); },
          [](Flag& flag, bool value) { flag.is_set = value; });
  nb::class_<Runner>(module, "Runner")
      .def(nb::init<const Context&, const nb::bytes&, const std::string&>())
      .def_prop_ro("description", &Runner::description)
      .def(
          "run",
          [](Runner& runner, const nb::dict& inputs, std::optional<nb::dict> outputs,
             const Flag* flag, std::optional<nb::list> profiles) {
            return runner.run(inputs, {std::move(outputs), flag, std::move(profiles)});
          },
          nb::arg(), nb::arg().none() = nb::none(), nb::arg().none() = nb::none(),
          nb::arg().none() = nb::none())
      .def("attachment", &Runner::attachment)
      .def("call", &Runner::call)
      .def("prepare", &Runner::prepare)
      .def("to_device", &Runner::to_device, nb::arg().none(), nb::arg().none())
      .def("with_state", &Runner::with_state)
      .def("length", &Runner::on_session<&abi::Session::length>)
      .def("reset", &Runner::on_session<&abi::Session::reset>)
      .def("rewind", &Runner::on_session<&abi::Session::rewind, int64_t>);
}

}  // namespace tenon::python
