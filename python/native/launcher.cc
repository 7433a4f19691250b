// Running a model for another framework, on that one's memory and threads.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "interpreter.h"
#include "openmp_pool.h"
#include "runner.h"
#include "tenon/abi/artifact_format.h"
#include "tenon/abi/dtype.h"

namespace tenon::python {
namespace {

// The interpreter's lock guards this. Each call in progress has a session to itself.
class Sessions {
 public:
  struct Pooled {
    Pooled(const abi::Model& model, OpenMp library, int threads)
        : pool(library, threads), session(model, &pool.table()) {}

    OpenMpPool pool;
    abi::Session session;
  };

  Sessions(abi::Model model, OpenMp library) : model_(std::move(model)), library_(library) {}

  std::unique_ptr<Pooled> take(int threads) {
    std::erase_if(idle_, [&](const auto& each) { return each->pool.table().threads != threads; });
    if (idle_.empty()) return std::make_unique<Pooled>(model_, library_, threads);
    std::unique_ptr<Pooled> taken = std::move(idle_.back());
    idle_.pop_back();
    return taken;
  }
  std::unique_ptr<Pooled> take_any() {
    return take(idle_.empty() ? 1 : idle_.back()->pool.table().threads);
  }
  void give_back(std::unique_ptr<Pooled> session) { idle_.push_back(std::move(session)); }

 private:
  abi::Model model_;
  OpenMp library_;
  std::vector<std::unique_ptr<Pooled>> idle_;
};

struct Operand {
  std::string name;
  DLDataType dtype{};
  std::vector<int64_t> shape;
  // CUDA's number, or -1 for the host.
  int device = -1;

  TenonNamedTensor at(uintptr_t address) const {
    return {name.data(),
            name.size(),
            {.data = reinterpret_cast<void*>(address),
             .device = {device < 0 ? kDLCPU : kDLCUDA, std::max(device, 0)},
             .ndim = static_cast<int>(shape.size()),
             .dtype = dtype,
             .shape = const_cast<int64_t*>(shape.data())}};
  }
};

struct Launch {
  std::shared_ptr<Sessions> sessions;
  // The inputs, and then the outputs.
  std::vector<Operand> operands;
  size_t input_count = 0;
  bool is_on_host = false;

  std::vector<std::vector<int64_t>> output_shapes() const {
    std::vector<std::vector<int64_t>> shapes;
    for (const Operand& output : std::span(operands).subspan(input_count))
      shapes.push_back(output.shape);
    return shapes;
  }

  void run(const std::vector<uintptr_t>& addresses, int threads, uintptr_t stream,
           bool waits) const {
    if (addresses.size() != operands.size()) bug("a launch needs an address for each tensor");
    std::vector<TenonNamedTensor> tensors;
    tensors.reserve(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) tensors.push_back(operands[i].at(addresses[i]));
    const auto inputs = std::span(tensors).first(input_count);
    const auto outputs = std::span(tensors).subspan(input_count);
    std::unique_ptr<Sessions::Pooled> own = sessions->take(threads);
    Interruption().watch([&](const TenonCancellation* cancellation) {
      const WithoutGil released;
      const auto run = [&] { own->session.run(inputs, outputs, cancellation); };
      if (is_on_host) {
        own->pool.keep_threads(run);
      } else if (operands.back().device < 0) {
        run();
      } else {
        abi::perform(tenon_session_enqueue, own->session.get(), inputs.data(), inputs.size(),
                     outputs.data(), outputs.size(), reinterpret_cast<void*>(stream));
        if (waits) abi::perform(tenon_session_wait, own->session.get());
      }
      return true;
    });
    sessions->give_back(std::move(own));
  }
};

class Launcher {
 public:
  Launcher(nb::handle runner, uintptr_t parallel, uintptr_t thread_number)
      : sessions_(std::make_shared<Sessions>(
            model_of(runner),
            OpenMp{reinterpret_cast<decltype(OpenMp::parallel)>(parallel),
                   reinterpret_cast<decltype(OpenMp::thread_number)>(thread_number)})) {
    is_on_host_ = !uses_device(runner);
    const nb::object ports = runner.attr("description")["inputs"];
    for (const nb::handle port : ports) {
      inputs_.push_back({nb::cast<std::string>(port["name"]),
                         info(find_dtype(nb::cast<std::string>(port["dtype"])).value()).dlpack});
    }
  }

  Launch prepare(const std::vector<std::pair<std::vector<int64_t>, int>>& inputs,
                 int device) const {
    if (inputs.size() != inputs_.size()) bug("a launch needs a shape for each input");
    Launch launch{sessions_, inputs_, inputs.size(), is_on_host_ && device < 0};
    std::vector<TenonNamedTensor> shapes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::tie(launch.operands[i].shape, launch.operands[i].device) = inputs[i];
      shapes.push_back(launch.operands[i].at(0));
    }
    std::unique_ptr<Sessions::Pooled> own = sessions_->take_any();
    for (const TenonNamedTensor& output : own->session.output_shapes(shapes)) {
      const DLTensor& tensor = output.tensor;
      launch.operands.push_back({std::string(abi::name_of(output)),
                                 tensor.dtype,
                                 {tensor.shape, tensor.shape + tensor.ndim},
                                 device});
    }
    sessions_->give_back(std::move(own));
    return launch;
  }

 private:
  std::shared_ptr<Sessions> sessions_;
  std::vector<Operand> inputs_;
  bool is_on_host_ = true;
};

nb::bytes digest_memory(uintptr_t address, size_t size) {
  const XXH128_hash_t hash = [&] {
    const WithoutGil released;
    return XXH3_128bits(reinterpret_cast<const void*>(address), size);
  }();
  return nb::bytes(&hash, sizeof hash);
}

}  // namespace

void bind_launcher(nb::module_& module) {
  nb::class_<Launch>(module, "Launch")
      .def_prop_ro("output_shapes", &Launch::output_shapes)
      .def("run", &Launch::run);
  nb::class_<Launcher>(module, "Launcher")
      .def(nb::init<nb::handle, uintptr_t, uintptr_t>())
      .def("prepare", &Launcher::prepare);
  module.def("digest", digest_memory);
}

}  // namespace tenon::python
