#include "runtime/functions.h"

#include <arm_compute/runtime/NEON/functions/NEArithmeticAddition.h>
#include <arm_compute/runtime/NEON/functions/NEConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEDepthwiseConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEElementwiseOperations.h>
#include <arm_compute/runtime/NEON/functions/NEFullyConnectedLayer.h>
#include <arm_compute/runtime/NEON/functions/NEGEMMConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEPoolingLayer.h>
#include <arm_compute/runtime/NEON/functions/NEWinogradConvolutionLayer.h>

#include "tenon/sdk/library/non_finite.h"

namespace tenon::compute_library {
namespace {

namespace arm = arm_compute;
using Function = std::unique_ptr<arm::IFunction>;

// A function's `validate` takes what its `configure` does, with descriptions in place of tensors.
arm::ITensorInfo* described(Buffer* buffer) { return buffer == nullptr ? nullptr : buffer->info(); }

template <typename Setting>
const Setting& described(const Setting& setting) {
  return setting;
}

// `configure` itself checks nothing, unless the library was built with assertions.
template <typename Layer, typename... Arguments>
Function configured(std::unique_ptr<Layer> layer, const Arguments&... arguments) {
  Layer::validate(described(arguments)...).throw_if_error();
  layer->configure(arguments...);
  return layer;
}

class Configurer {
 public:
  Configurer(const sdk::LibraryCall& call, std::deque<Buffer>& buffers, Workspace workspace)
      : call_(call), buffers_(buffers), workspace_(std::move(workspace)) {}

  Function convolution() const {
    if (prefers_winograd()) {
      return configured(std::make_unique<arm::NEWinogradConvolutionLayer>(workspace_), at("x"),
                        at("weights"), bias(), at("result"), sliding(), arm::ActivationLayerInfo());
    }
    return configured(std::make_unique<arm::NEGEMMConvolutionLayer>(workspace_), at("x"),
                      at("weights"), bias(), at("result"), sliding(), arm::WeightsInfo(),
                      size("dilations"), activation());
  }

  Function depthwise_convolution() const {
    const unsigned filters_per_channel =
        call_.operand("result").shape.back() / call_.operand("x").shape.back();
    return configured(std::make_unique<arm::NEDepthwiseConvolutionLayer>(workspace_), at("x"),
                      at("weights"), bias(), at("result"), sliding(), filters_per_channel,
                      activation(), size("dilations"));
  }

  Function dense() const {
    return configured(std::make_unique<arm::NEFullyConnectedLayer>(workspace_), at("x"),
                      at("weights"), bias(), at("result"));
  }

  Function pool(arm::PoolingType type) const {
    const bool ignores_padding =
        type == arm::PoolingType::MAX || call_.number("counts_padding") == 0;
    return configured(std::make_unique<arm::NEPoolingLayer>(), at("x"), at("result"),
                      arm::PoolingLayerInfo(type, size("sizes"), arm::DataLayout::NHWC, sliding(),
                                            ignores_padding));
  }

  Function add() const {
    return configured(std::make_unique<arm::NEArithmeticAddition>(), at("a"), at("b"), at("result"),
                      arm::ConvertPolicy::SATURATE);
  }

  Function maximum() const {
    return configured(std::make_unique<arm::NEElementwiseMax>(), at("a"), at("b"), at("result"));
  }

 private:
  Buffer* at(std::string_view operand) const { return &buffers_[call_.position(operand)]; }
  Buffer* bias() const { return call_.has("bias") ? at("bias") : nullptr; }

  // The library puts the width first.
  arm::Size2D size(std::string_view attribute) const {
    const std::vector<int64_t> values = call_.integers(attribute);
    return {static_cast<size_t>(values.at(1)), static_cast<size_t>(values.at(0))};
  }

  arm::PadStrideInfo sliding() const {
    const arm::Size2D strides = size("strides");
    const arm::Size2D before = size("before");
    const arm::Size2D after = size("after");
    return arm::PadStrideInfo(strides.width, strides.height, before.width, after.width,
                              before.height, after.height, arm::DimensionRoundingType::FLOOR);
  }

  arm::ActivationLayerInfo activation() const {
    using Activation = arm::ActivationLayerInfo::ActivationFunction;
    if (!fuses_clamp(call_)) return {};
    const float high = sdk::Clamp(call_).high;
    if (high == sdk::kInfinity) return {Activation::RELU};
    return {Activation::BOUNDED_RELU, high};
  }

  // Its Winograd kernels pad either nothing or all four sides. Larger windows lose more precision.
  bool prefers_winograd() const {
    const std::vector<int64_t> padding = call_.integers("before");
    return call_.has("may_use_winograd") && call_.integers("sizes") == std::vector<int64_t>{3, 3} &&
           padding == call_.integers("after") && padding[0] == padding[1] && padding[0] <= 1 &&
           arm::NEConvolutionLayer::get_convolution_method(
               at("x")->info(), at("weights")->info(), at("result")->info(), sliding(), {},
               size("dilations"), activation()) == arm::ConvolutionMethod::WINOGRAD;
  }

  const sdk::LibraryCall& call_;
  std::deque<Buffer>& buffers_;
  Workspace workspace_;
};

}  // namespace

bool is_winograd(const arm::IFunction& function) {
  return dynamic_cast<const arm::NEWinogradConvolutionLayer*>(&function) != nullptr;
}

bool fuses_clamp(const sdk::LibraryCall& call) {
  const sdk::LibraryCall::Operand& result = call.operand("result");
  return call.function != "dense" && result.dtype == DType::F32 && sdk::Clamp(call).low == 0 &&
         result.shape.back() % kFloatLanes == 0;
}

Function configure_function(const sdk::LibraryCall& call, std::deque<Buffer>& buffers,
                            const Workspace& workspace) {
  const Configurer configurer(call, buffers, workspace);
  if (call.function == "convolution") return configurer.convolution();
  if (call.function == "depthwise_convolution") return configurer.depthwise_convolution();
  if (call.function == "dense") return configurer.dense();
  if (call.function == "max_pool") return configurer.pool(arm::PoolingType::MAX);
  if (call.function == "average_pool") return configurer.pool(arm::PoolingType::AVG);
  if (call.function == "add") return configurer.add();
  if (call.function == "maximum") return configurer.maximum();
  unavailable("this plugin lacks the function '{}'; upgrade it", call.function);
}

}  // namespace tenon::compute_library
