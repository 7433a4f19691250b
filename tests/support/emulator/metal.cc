// Stands in for Metal, with its validation layer on. $EMULATOR_DEVICES lists the families of its
// devices, of which Apple's start with "apple".
#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <optional>

#include "grid.h"
#include "memory.h"
#include "objc.h"

namespace tenon::emulator {
namespace {

constexpr Language kMsl{"metal_stdlib", "kernel"};
constexpr unsigned kSimdWidth = 32;
constexpr size_t kSlots = 31;
constexpr size_t kMaxInlineBytes = 4096;
constexpr size_t kMaxSharedBytes = 32 << 10;
// MTLCommandBufferStatus.
enum class Progress { NotEnqueued = 0, Committed = 2, Completed = 4, Error = 5 };

struct Size {
  uintptr_t width, height, depth;
};

template <typename... Args>
void validate(bool condition, fmt::format_string<Args...> why, Args&&... args) {
  require(condition, Status::InvalidValue, why, std::forward<Args>(args)...);
}

Extent next_extent(Message& message) {
  const auto [x, y, z] = message.next<Size>();
  validate(std::max({x, y, z}) <= UINT32_MAX, "a size exceeds the limit");
  return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

// For a method that fails with nil and an NSError.
Id owned_or_error(Id* error, const std::function<std::shared_ptr<Object>()>& create) {
  try {
    return owned(create());
  } catch (const Rejection& rejection) {
    report(rejection.what());
    if (error != nullptr) *error = autoreleased_error(rejection.what());
    return 0;
  }
}

// C++ has no storage class that may also stand in a cast, so declarations get a word of their own.
std::string mark_shared_arrays(std::string source) {
  const std::string word = "threadgroup ";
  for (size_t at = source.find(word); at != std::string::npos; at = source.find(word, at + 1)) {
    const char before = source[source.find_last_not_of(' ', at - 1)];
    if (std::strchr("\n{;", before) != nullptr) source.replace(at, word.size(), "EMULATOR_SHARED ");
  }
  return source;
}

// What stands between [[ and ]] after each parameter.
std::vector<std::string> parameter_attributes(const Kernel& kernel) {
  const std::string& text = kernel.declaration;
  std::vector<std::string> attributes;
  for (size_t at = text.find(kernel.name + '('); (at = text.find("[[", at)) != std::string::npos;) {
    at += 2;
    attributes.push_back(text.substr(at, text.find("]]", at) - at));
  }
  validate(attributes.size() == kernel.parameters().size(), "a parameter has no attribute");
  return attributes;
}

std::optional<size_t> slot_of(const std::string& attribute) {
  if (!attribute.starts_with("buffer(")) return std::nullopt;
  return std::stoul(attribute.substr(attribute.find('(') + 1));
}

struct Buffer : Object {
  // Metal clears a new buffer.
  explicit Buffer(size_t size) : block(size) { std::memset(block.data(), 0, size); }
  uintptr_t receive(Message& message) override {
    if (message.selector != "contents") return Object::receive(message);
    return reinterpret_cast<uintptr_t>(block.data());
  }
  Block block;
};

struct Binding {
  std::shared_ptr<Buffer> buffer;
  size_t offset = 0;
};

struct Function : Object {
  explicit Function(Kernel kernel) : kernel(std::move(kernel)) {}
  Kernel kernel;
};

struct Library : Object {
  explicit Library(const std::string& source) : program(compile(mark_shared_arrays(source), kMsl)) {
    for (const auto& [name, kernel] : program) {
      for (const std::string& attribute : parameter_attributes(kernel)) {
        validate(slot_of(attribute).value_or(0) < kSlots, "{} is out of bounds", attribute);
      }
    }
  }
  uintptr_t receive(Message& message) override {
    if (message.selector != "newFunctionWithName:") return Object::receive(message);
    const auto found = program.find(next_object<String>(message)->text);
    return found == program.end() ? 0 : owned(std::make_shared<Function>(found->second));
  }
  Program program;
};

struct Pipeline : Object {
  explicit Pipeline(const Function& function) : kernel(function.kernel) {
    validate(kernel.shared_bytes() <= kMaxSharedBytes,
             "{} bytes of threadgroup memory exceed the limit", kernel.shared_bytes());
  }
  uintptr_t receive(Message& message) override {
    if (message.selector == "maxTotalThreadsPerThreadgroup") return kernel.max_threads();
    if (message.selector == "threadExecutionWidth") return kSimdWidth;
    return Object::receive(message);
  }
  Kernel kernel;
};

struct Dispatch {
  void check() const {
    validate(pipeline != nullptr, "no pipeline is set");
    check_limits(grid, pipeline->kernel.max_threads(), {UINT32_MAX, UINT32_MAX, UINT32_MAX});
    const std::vector<std::string> attributes = parameter_attributes(pipeline->kernel);
    for (size_t i = 0; i < attributes.size(); ++i) {
      const std::optional<size_t> slot = slot_of(attributes[i]);
      if (!slot) continue;
      const auto& [buffer, offset] = bindings[*slot];
      const Parameter& parameter = pipeline->kernel.parameters()[i];
      validate(buffer != nullptr, "no buffer is bound at index {}", *slot);
      validate(offset % parameter.alignment == 0, "the offset at index {} is misaligned", *slot);
      validate(parameter.size <= buffer->block.size() - offset,
               "the buffer at index {} is too short for its argument", *slot);
    }
  }

  void run() const {
    const Entry& entry = *pipeline->kernel.entry;
    Thread& thread = *entry.thread;
    unsigned simdgroup = 0;
    unsigned lane = 0;
    const std::map<std::string, void*> built_ins{{"threadgroup_position_in_grid", &thread.group_id},
                                                 {"thread_index_in_threadgroup", &thread.index},
                                                 {"simdgroup_index_in_threadgroup", &simdgroup},
                                                 {"thread_index_in_simdgroup", &lane}};
    std::array<std::byte*, kSlots> pointers{};
    std::vector<void*> arguments;
    for (const std::string& attribute : parameter_attributes(pipeline->kernel)) {
      if (const std::optional<size_t> slot = slot_of(attribute)) {
        pointers[*slot] = bindings[*slot].buffer->block.data() + bindings[*slot].offset;
        arguments.push_back(&pointers[*slot]);
      } else {
        validate(built_ins.contains(attribute), "{} is not emulated", attribute);
        arguments.push_back(built_ins.at(attribute));
      }
    }
    run_grid(pipeline->kernel, grid, [&] {
      simdgroup = thread.index / kSimdWidth;
      lane = thread.index % kSimdWidth;
      entry.call(arguments.data());
    });
  }

  std::shared_ptr<Pipeline> pipeline;
  std::array<Binding, kSlots> bindings;
  Grid grid;
};

struct Commands {
  void run() {
    try {
      for (const Dispatch& dispatch : dispatches) dispatch.run();
      progress = Progress::Completed;
    } catch (const Rejection& rejection) {
      error = rejection.what();
      report(error);
      progress = Progress::Error;
    }
    dispatches.clear();
  }

  std::vector<Dispatch> dispatches;
  bool is_encoding = false;
  Progress progress = Progress::NotEnqueued;
  std::string error;
};

struct Encoder : Object {
  explicit Encoder(std::shared_ptr<Commands> commands) : commands(std::move(commands)) {}

  uintptr_t receive(Message& message) override {
    validate(commands != nullptr, "the encoder has ended");
    if (message.selector == "setComputePipelineState:") {
      state.pipeline = next_object<Pipeline>(message);
    } else if (message.selector == "setBuffer:offset:atIndex:") {
      const Binding binding{next_object<Buffer>(message), message.next()};
      validate(binding.offset < binding.buffer->block.size(), "the offset is out of bounds");
      bind(message.next(), binding);
    } else if (message.selector == "setBytes:length:atIndex:") {
      const void* bytes = message.next<const void*>();
      const size_t size = message.next();
      validate(size <= kMaxInlineBytes, "{} bytes exceed the limit", size);
      const Binding binding{std::make_shared<Buffer>(size)};
      std::memcpy(binding.buffer->block.data(), bytes, size);
      bind(message.next(), binding);
    } else if (message.selector == "dispatchThreadgroups:threadsPerThreadgroup:") {
      state.grid = {next_extent(message), next_extent(message), kSimdWidth};
      state.check();
      commands->dispatches.push_back(state);
    } else if (message.selector == "endEncoding") {
      commands->is_encoding = false;
      commands = nullptr;
    } else {
      return Object::receive(message);
    }
    return 0;
  }

  void check_release() const override {
    validate(commands == nullptr, "an encoder is released without endEncoding");
  }

  void bind(size_t slot, const Binding& binding) {
    validate(slot < kSlots, "index {} is out of bounds", slot);
    state.bindings[slot] = binding;
  }

  std::shared_ptr<Commands> commands;
  Dispatch state;
};

// Committed work, which runs only when something waits for it.
using Backlog = std::deque<std::shared_ptr<Commands>>;

struct CommandBuffer : Object {
  explicit CommandBuffer(std::shared_ptr<Backlog> backlog) : backlog(std::move(backlog)) {}

  uintptr_t receive(Message& message) override {
    if (message.selector == "status") return static_cast<uintptr_t>(commands->progress);
    if (message.selector == "error") {
      return commands->progress == Progress::Error ? autoreleased_error(commands->error) : 0;
    }
    if (message.selector == "waitUntilCompleted") {
      validate(commands->progress != Progress::NotEnqueued, "it would wait for ever");
      for (; commands->progress == Progress::Committed; backlog->pop_front()) {
        backlog->front()->run();
      }
      return 0;
    }
    const bool is_commit = message.selector == "commit";
    if (!is_commit && message.selector != "computeCommandEncoder") return Object::receive(message);
    validate(commands->progress == Progress::NotEnqueued, "the buffer is committed already");
    validate(!commands->is_encoding, "an encoder is still open");
    if (is_commit) {
      commands->progress = Progress::Committed;
      backlog->push_back(commands);
      return 0;
    }
    commands->is_encoding = true;
    return autoreleased(std::make_shared<Encoder>(commands));
  }

  std::shared_ptr<Backlog> backlog;
  std::shared_ptr<Commands> commands = std::make_shared<Commands>();
};

struct CommandQueue : Object {
  uintptr_t receive(Message& message) override {
    if (message.selector != "commandBuffer") return Object::receive(message);
    return autoreleased(std::make_shared<CommandBuffer>(backlog));
  }
  std::shared_ptr<Backlog> backlog = std::make_shared<Backlog>();
};

struct CompileOptions : Object {
  uintptr_t receive(Message& message) override {
    if (message.selector == "setFastMathEnabled:") {
      has_fast_math = static_cast<uint8_t>(message.next()) != 0;
    } else if (message.selector != "setLanguageVersion:") {
      return Object::receive(message);
    }
    return 0;
  }
  bool has_fast_math = true;
};

struct CompileOptionsClass : Object {
  uintptr_t receive(Message& message) override {
    if (message.selector != "new") return Object::receive(message);
    return owned(std::make_shared<CompileOptions>());
  }
};

struct Device : Object {
  explicit Device(std::string family) : family(std::move(family)) {}

  uintptr_t receive(Message& message) override {
    const std::string_view selector = message.selector;
    if (selector == "name") return autoreleased(std::make_shared<String>("Emulated " + family));
    // MTLGPUFamilyApple1 is 1001.
    if (selector == "supportsFamily:") {
      const uintptr_t generation = message.next() - 1000;
      return family.starts_with("apple") && generation <= std::stoul(family.substr(5));
    }
    if (selector == "maxBufferLength") return DeviceMemory::capacity();
    if (selector == "newCommandQueue") return owned(std::make_shared<CommandQueue>());
    if (selector == "newBufferWithLength:options:") {
      const size_t size = message.next();
      validate(size > 0, "the length is 0");
      validate(message.next() == 0, "only shared, tracked buffers are emulated");
      return size > DeviceMemory::capacity() ? 0 : owned(std::make_shared<Buffer>(size));
    }
    if (selector == "newLibraryWithSource:options:error:") {
      const auto source = next_object<String>(message);
      validate(!next_object<CompileOptions>(message)->has_fast_math, "fast math is not emulated");
      return owned_or_error(message.next<Id*>(),
                            [&] { return std::make_shared<Library>(source->text); });
    }
    if (selector == "newComputePipelineStateWithFunction:error:") {
      const auto function = next_object<Function>(message);
      return owned_or_error(message.next<Id*>(),
                            [&] { return std::make_shared<Pipeline>(*function); });
    }
    return Object::receive(message);
  }

  std::string family;
};

__attribute__((constructor)) void define_classes() {
  define_class("MTLCompileOptions", std::make_shared<CompileOptionsClass>());
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) Id MTLCopyAllDevices() {
  std::vector<Id> devices;
  for (const std::string& family : device_names("apple7")) {
    devices.push_back(owned(std::make_shared<Device>(family)));
  }
  return owned_array(std::move(devices));
}

}  // namespace tenon::emulator
