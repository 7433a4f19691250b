"""The operators, at sizes that image, text and audio models have."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from bench.operators.case import Case, Drawn, fixed, integers, mask, normal, uniform, weights

IMAGE, TOKENS, HEADS = (1, 64, 56, 56), (1, 128, 768), (1, 12, 128, 64)
SCORES, LOGITS = (1, 12, 128, 128), (16, 32000)
image, tokens, heads, scores, logits = (normal(*s) for s in (IMAGE, TOKENS, HEADS, SCORES, LOGITS))
SAME = {"pads": [1, 1, 1, 1]}
HALVING = {"kernel_shape": [3, 3], "strides": [2, 2], **SAME}


def elementwise() -> Iterator[Case]:
    for name in """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish
        IsInf IsNaN LeakyRelu Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh
        Softplus Softsign Swish Tan Tanh ThresholdedRelu""".split():  # noqa: SIM905
        yield Case(name, image)
    for name in ("Acos", "Asin", "Atanh"):
        yield Case(name, uniform(-0.99, 0.99, *IMAGE))
    for name in ("Acosh", "Log", "Sqrt"):
        yield Case(name, uniform(1, 50, *IMAGE))
    for name in """Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub
        Sum""".split():  # noqa: SIM905
        yield Case(name, image, image)
    bools, words = mask(0.5, *SCORES), integers(0, 1 << 20, *IMAGE, dtype=np.uint32)
    for name in ("And", "Or", "Xor"):
        yield Case(name, bools, bools)
        yield Case(f"Bitwise{name}", words, words)
    yield Case("Not", bools)
    yield Case("BitwiseNot", words)
    yield Case("BitShift", words, np.uint32(3), direction="RIGHT")
    yield Case("Add of a bias", tokens, weights(768))
    yield Case("Mul by channel", image, normal(1, 64, 1, 1))
    yield Case("Div of int64", integers(0, 1 << 20, *TOKENS), 7)
    yield Case("Mod of int64", integers(0, 1 << 20, *TOKENS), integers(1, 99, *TOKENS))
    yield Case("Mod of floats", uniform(0, 100, *IMAGE), 1.0, fmod=1)
    yield Case("Pow by 2", tokens, 2.0)
    yield Case("Pow by 0.3", uniform(0, 9, *TOKENS), 0.3)
    yield Case("Pow of two inputs", uniform(0, 9, *TOKENS), tokens)
    yield Case("Cos of positions", uniform(0, 4096, 2048, 64))
    yield Case("Exp of float64", normal(*TOKENS, dtype=np.float64))
    yield Case("Sin of float64", normal(*TOKENS, dtype=np.float64))
    yield Case("Clip", image, 0.0, 6.0)
    yield Case("PRelu", image, weights(64, 1, 1))
    yield Case("Where", mask(0.5, 1, 1, 128, 128), scores, -1e9)
    yield Case("Cast to float16", image, to=TensorProto.FLOAT16)
    yield Case("Cast to int64", uniform(0, 99, *IMAGE), to=TensorProto.INT64)
    yield Case("Cast to int32", uniform(0, 99, *IMAGE), to=TensorProto.INT32)
    yield Case("CastLike", integers(0, 256, 1, 640, 640, 3, dtype=np.uint8), 1.0)


def reductions() -> Iterator[Case]:
    for name in ("L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Sum", "SumSquare"):
        yield Case(f"Reduce{name}", tokens, [-1])
    yield Case("ReduceLogSum", uniform(0, 1, *TOKENS), [-1])
    yield Case("ReduceProd", uniform(0.9, 1.1, *TOKENS), [-1])
    yield Case("ReduceMean over channels", image, [1])
    yield Case("ReduceSum of all", image)
    yield Case("ReduceSum of triples", normal(65536, 3), [-1])
    for name in ("ArgMax", "ArgMin"):
        yield Case(name, logits, axis=-1)
    yield Case("ArgMax over channels", normal(1, 21, 256, 256), axis=1)
    yield Case("CumSum", normal(16, 8192), -1)
    yield Case("CumSum over rows", tokens, 1)
    yield Case("CumProd", uniform(0.99, 1.01, 16, 8192), -1, opset=26)
    for name in ("Softmax", "LogSoftmax", "Hardmax"):
        yield Case(name, scores)
    yield Case("Softmax of logits", logits)
    yield Case("Softmax over channels", normal(1, 16, 4, 8400), axis=1)
    yield Case("Softmax of pairs", normal(16800, 2))
    labels = integers(0, LOGITS[1], LOGITS[0])
    yield Case("NegativeLogLikelihoodLoss", logits, labels)
    yield Case("SoftmaxCrossEntropyLoss", logits, labels)
    channel = weights(64)
    yield Case("BatchNormalization", image, channel, channel, channel, fixed(uniform(1, 2, 64)))
    yield Case("InstanceNormalization", image, channel, channel)
    yield Case("GroupNormalization", image, channel, channel, num_groups=8)
    yield Case("LayerNormalization", tokens, weights(768), weights(768))
    yield Case("RMSNormalization", tokens, weights(768))
    yield Case("LpNormalization", tokens)
    yield Case("MeanVarianceNormalization", image)
    yield Case("LRN", image, size=5)


def movement() -> Iterator[Case]:
    yield Case("Identity", image)
    yield Case("Dropout", image)
    yield Case("Flatten", image)
    yield Case("Reshape", tokens, [1, 128, 12, 64])
    yield Case("Squeeze", image, [0])
    yield Case("Unsqueeze", image, [0])
    yield Case("Transpose of heads", heads, perm=[0, 2, 1, 3])
    yield Case("Transpose of channels", image, perm=[0, 2, 3, 1])
    yield Case("Transpose of colours", normal(1, 224, 224, 3), perm=[0, 3, 1, 2])
    yield Case("Concat", image, image, axis=1)
    yield Case("Concat of pairs", normal(8400, 2), normal(8400, 2), axis=1)
    yield Case("Split", normal(1, 128, 2304), outputs=3, axis=-1, num_outputs=3)
    yield Case("Slice", image, [0], [32], [1])
    yield Case("Slice with steps", normal(1, 3, 640, 640), [0, 1], [640, 640], [2, 3], [2, 2])
    for mode in ("constant", "reflect", "edge"):
        yield Case(f"Pad {mode}", image, [0, 0, 1, 1, 0, 0, 1, 1], mode=mode)
    yield Case("CenterCropPad", normal(256, 256, 3), [224, 224, 3])
    yield Case("Expand", normal(1, 4, 1, 128, 64), [1, 4, 4, 128, 64])
    yield Case("Tile", normal(1, 128, 64), [4, 1, 3])
    yield Case("Trilu", scores)
    yield Case("DepthToSpace", image, blocksize=2, mode="CRD")
    yield Case("SpaceToDepth", image, blocksize=2)
    yield Case("ReverseSequence", normal(128, 8, 256), integers(1, 129, 8))
    yield Case("Col2Im", normal(1, 16 * 9, 56 * 56), [56, 56], [3, 3], **SAME)
    yield Case("Gather of rows", weights(30000, 768), integers(0, 30000, 1, 128))
    yield Case("Gather of columns", normal(8400, 84), [0, 1, 2, 3], axis=1)
    yield Case("GatherElements", scores, integers(0, 128, *SCORES), axis=-1)
    yield Case("GatherND", normal(256, 256, 16), integers(0, 256, 8192, 2))
    yield Case("OneHot", integers(0, 1000, 128), 1000, [0.0, 1.0])
    places = integers(0, 2048, 4096, 64)
    yield Case("ScatterElements", normal(2048, 64), places, normal(4096, 64), reduction="add")
    rows = Drawn(lambda random: random.permutation(2048)[:512, None])
    yield Case("ScatterND", normal(2048, 128), rows, normal(512, 128))
    yield Case("TensorScatter", normal(1, 8, 512, 64), normal(1, 8, 1, 64), integers(0, 500, 1))


def selection() -> Iterator[Case]:
    def boxes(random: np.random.Generator) -> np.ndarray:
        centres, sides = random.uniform(0, 640, (8400, 2)), random.uniform(10, 120, (8400, 2))
        return np.hstack([centres - sides / 2, centres + sides / 2])[None].astype(np.float32)

    rare = Drawn(lambda random: random.random((1, 80, 8400), np.float32) ** 600)
    yield Case("NonMaxSuppression of 80 classes", Drawn(boxes), rare, [100], [0.45], [0.25])
    yield Case(
        "NonMaxSuppression of proposals", Drawn(boxes), uniform(0, 1, 1, 1, 8400), [1000], [0.7]
    )
    yield Case("TopK of logits", logits, [50], outputs=2)
    yield Case("TopK of detections", normal(1, 24000), [300], outputs=2)
    yield Case("TopK of experts", normal(512, 64), [4], outputs=2)
    yield Case("TopK of all", normal(1, 32000), [32000], outputs=2)
    yield Case("NonZero", mask(0.1, 256, 256))
    yield Case("Compress", normal(8400, 84), mask(0.1, 8400), axis=0)
    yield Case("Unique", integers(0, 2000, 16384), outputs=4)


def images() -> Iterator[Case]:
    yield Case("Conv 3x3", image, weights(64, 64, 3, 3), weights(64), **SAME)
    yield Case("Conv 1x1", image, weights(256, 64, 1, 1), weights(256))
    yield Case(
        "Conv 7x7", normal(1, 3, 224, 224), weights(64, 3, 7, 7), strides=[2, 2], pads=[3] * 4
    )
    yield Case("Conv depthwise", image, weights(64, 1, 3, 3), group=64, **SAME)
    yield Case("Conv grouped", image, weights(64, 8, 3, 3), group=8, **SAME)
    yield Case("Conv of audio", normal(1, 128, 2048), weights(128, 128, 7), dilations=[3])
    yield Case("Conv of video", normal(1, 32, 8, 28, 28), weights(64, 32, 3, 3, 3), pads=[1] * 6)
    yield Case("ConvTranspose 2x2", image, weights(64, 32, 2, 2), strides=[2, 2])
    yield Case("ConvTranspose 4x4", image, weights(64, 32, 4, 4), strides=[2, 2], **SAME)
    yield Case("ConvTranspose of audio", normal(1, 256, 256), weights(256, 128, 16), strides=[8])
    yield Case("DeformConv", image, weights(64, 64, 3, 3), normal(1, 18, 56, 56), **SAME)
    for name in ("Average", "Max", "Lp"):
        yield Case(f"{name}Pool", image, **HALVING)
        yield Case(f"Global{name}Pool", normal(1, 1280, 7, 7), opset=21)
    yield Case("MaxPool with indices", image, outputs=2, kernel_shape=[2, 2], strides=[2, 2])
    places = Drawn(lambda _: 4 * np.arange(np.prod(IMAGE)).reshape(IMAGE))
    yield Case("MaxUnpool", image, places, kernel_shape=[2, 2], strides=[2, 2])
    for mode in ("nearest", "linear", "cubic"):
        yield Case(f"Resize {mode}", image, None, [1.0, 1.0, 2.0, 2.0], mode=mode)
    photograph, sizes = normal(1, 3, 480, 640), [1, 3, 224, 224]
    yield Case("Resize smaller", photograph, None, None, sizes, mode="linear", antialias=1)
    yield Case("Upsample", image, [1.0, 1.0, 2.0, 2.0], opset=9)
    yield Case("AffineGrid", normal(4, 2, 3), [4, 3, 128, 128])
    yield Case("GridSample", image, uniform(-1.1, 1.1, 1, 56, 56, 2))
    yield Case("GridSample of colours", normal(1, 3, 256, 256), uniform(-1, 1, 1, 256, 256, 2))

    def regions(random: np.random.Generator) -> np.ndarray:
        corners = random.uniform(0, 30, (100, 2))
        return np.hstack([corners, corners + random.uniform(4, 20, (100, 2))]).astype(np.float32)

    features, batches = normal(1, 256, 50, 50), integers(0, 1, 100)
    bins = {"output_height": 7, "output_width": 7, "opset": 21}
    yield Case("RoiAlign", features, Drawn(regions), batches, sampling_ratio=2, **bins)
    yield Case("RoiAlign adaptive", features, Drawn(regions), batches, **bins)
    numbered = Drawn(lambda random: np.pad(regions(random), [(0, 0), (1, 0)]))
    yield Case("MaxRoiPool", features, numbered, pooled_shape=[7, 7], opset=21)


def sequences() -> Iterator[Case]:
    yield Case("MatMul", tokens, weights(768, 768))
    yield Case("MatMul of inputs", heads, normal(1, 12, 64, 128))
    yield Case("MatMul of a row", normal(1, 768), weights(768, 3072))
    yield Case("Gemm", normal(8, 2048), weights(1000, 2048), weights(1000), transB=1)
    yield Case("Einsum", heads, heads, equation="bhid,bhjd->bhij")
    chain = normal(256, 512), normal(512, 512), normal(512, 4)
    yield Case("Einsum of three", *chain, equation="ij,jk,kl->il")
    yield Case("Det", normal(4096, 3, 3))
    yield Case("Attention", heads, heads, heads, is_causal=1)
    angles = normal(1, 128, 32)
    yield Case("RotaryEmbedding", heads, angles, angles)
    for name, gates in {"RNN": 1, "GRU": 3, "LSTM": 4}.items():
        matrix = weights(1, gates * 256, 256)
        yield Case(name, normal(100, 1, 256), matrix, matrix, hidden_size=256)
    both = weights(2, 512, 128)
    options = {"hidden_size": 128, "direction": "bidirectional"}
    yield Case("LSTM both ways", normal(50, 16, 128), both, both, **options)
    yield Case("DFT", normal(100, 512, 1), onesided=1)
    yield Case("DFT of a long signal", normal(1, 16384, 2))
    yield Case("STFT", normal(1, 48000, 1), 160, weights(400), 400)


def quantised() -> Iterator[Case]:
    def unsigned(*shape: int) -> Drawn:
        return integers(0, 256, *shape, dtype=np.uint8)

    def signed(*shape: int) -> Drawn:
        return fixed(integers(-63, 64, *shape, dtype=np.int8))

    middle, zero = np.uint8(128), np.int8(0)
    yield Case("QuantizeLinear", image, 0.03, middle)
    yield Case("DequantizeLinear", unsigned(*IMAGE), 0.03, middle)
    yield Case("DynamicQuantizeLinear", tokens, outputs=3)
    matrices, filters = (
        (unsigned(128, 768), signed(768, 768)),
        (unsigned(*IMAGE), signed(64, 64, 3, 3)),
    )
    for name, (x, w), options in [("MatMul", matrices, {}), ("Conv", filters, SAME)]:
        yield Case(f"{name}Integer", x, w, middle, **options)
        scaled = x, 0.25, middle, w, 0.25, zero, 64.0, middle
        yield Case(f"QLinear{name}", *scaled, opset=21, **options)


def classical() -> Iterator[Case]:
    def numbers(count: int) -> list[float]:
        return [float(x) for x in np.random.default_rng(count).uniform(-1, 1, count)]

    table, labels = normal(1000, 64), list(range(10))
    yield Case("ai.onnx.ml.ArrayFeatureExtractor", table, [3, 1, 40, 7])
    yield Case("ai.onnx.ml.Binarizer", table, threshold=0.5)
    yield Case("ai.onnx.ml.FeatureVectorizer", table, table, inputdimensions=[64, 64])
    yield Case(
        "ai.onnx.ml.Imputer", table, imputed_value_floats=numbers(64), replaced_value_float=0.0
    )
    yield Case("ai.onnx.ml.Normalizer", table, norm="L2")
    yield Case("ai.onnx.ml.Scaler", table, offset=numbers(64), scale=numbers(64))
    keys = list(range(0, 300, 3))
    yield Case(
        "ai.onnx.ml.LabelEncoder", integers(0, 300, 8000), keys_int64s=keys, values_int64s=keys
    )
    yield Case("ai.onnx.ml.OneHotEncoder", integers(0, 300, 1000), cats_int64s=keys)
    linear: dict[str, object] = {"coefficients": numbers(640), "intercepts": numbers(10)}
    yield Case("ai.onnx.ml.LinearRegressor", table, targets=10, **linear)
    linear |= {"classlabels_ints": labels}
    yield Case("ai.onnx.ml.LinearClassifier", table, outputs=2, post_transform="SOFTMAX", **linear)
    machine = {"kernel_type": "RBF", "kernel_params": [0.01, 0.0, 3.0], "rho": [0.1]}
    machine |= {"support_vectors": numbers(200 * 64), "coefficients": numbers(200)}
    yield Case("ai.onnx.ml.SVMRegressor", table, n_supports=200, **machine)
    machine |= {"vectors_per_class": [100, 100], "classlabels_ints": [0, 1]}
    yield Case("ai.onnx.ml.SVMClassifier", table, outputs=2, **machine)


FAMILIES = (elementwise, reductions, movement, selection, images, sequences, quantised, classical)
CASES = [case for family in FAMILIES for case in family()]
