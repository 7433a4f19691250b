"""The operators of ai.onnx.ml, against ONNX Runtime."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import tenon
from bench.applications.report import differences
from support.onnx_models import make_model, node, random_tensor

FEATURES = 6
# Halves, so that many equal a threshold.
ROWS = np.round(random_tensor(37, FEATURES) * 2) / 2
WITH_GAPS = np.where(random_tensor(37, FEATURES, seed=1) > 1, np.float32("nan"), ROWS)
WORDS = np.array([["red", "grün"], ["blue", "unheard of"]], object)
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]


def ml(op_type, inputs=("x",), outputs=("y",), **attributes):
    return node(op_type, inputs, outputs, domain="ai.onnx.ml", **attributes)


def floats(count, seed=0):
    return random_tensor(count, seed=seed).tolist()


def check(nodes, x, outputs=None, target="llvm", version=3):
    shapes = {"x": ["rows", *x.shape[1:]]}
    model = make_model(nodes, {"x": x}, outputs, shapes=shapes)
    model.opset_import[1].version = version
    source = model.SerializeToString()
    ours, theirs = (
        tenon.InferenceSession(source, target=target),
        onnxruntime.InferenceSession(source),
    )
    for rows in (x, x[:1]):
        actual, expected = (each.run(None, {"x": rows}) for each in (ours, theirs))
        assert not list(differences(actual, expected, 1e-5))


def trees(prefix, targets, modes, count=9, depth=5, is_positive=False):
    """The attributes of uneven trees, whose leaves vote for each of `targets`."""
    random = np.random.default_rng(count)
    branches, votes = [], []

    def grow(tree, number, depth):
        if depth == 0 or (number and random.random() < 0.15):
            branches.append((tree, number, "LEAF", 0, 0.0, 0, 0, 0))
            for target in targets:
                weight = random.random() / count if is_positive else random.standard_normal()
                votes.append((tree, number, target, weight))
            return
        children = next(numbers), next(numbers)
        test = random.choice(modes), int(random.integers(FEATURES)), random.integers(-2, 3) / 2
        branches.append((tree, number, *test, *children, int(random.integers(2))))
        for child in children:
            grow(tree, child, depth - 1)

    for tree in range(count):
        numbers = itertools.count(1)
        grow(tree, 0, depth)
    names = "treeids nodeids modes featureids values truenodeids falsenodeids"
    names = [f"nodes_{name}" for name in [*names.split(), "missing_value_tracks_true"]]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, [*zip(*branches, strict=True), *zip(*votes, strict=True)], strict=True))


@pytest.mark.parametrize("target", ["llvm", "opencl", "vulkan"])
def test_regression_trees_with_every_test_and_missing_values(target):
    nodes = [
        ml(
            "TreeEnsembleRegressor",
            outputs=[name],
            n_targets=2,
            aggregate_function=name,
            base_values=[0.5, -1.0],
            **trees("target", [0, 1], MODES),
        )
        for name in ("SUM", "AVERAGE", "MIN", "MAX")
    ]
    check(nodes, WITH_GAPS, [each.output[0] for each in nodes], target)


@pytest.mark.parametrize(("count", "depth"), [(1, 1), (70, 3), (3, 10)])
def test_forests_of_many_shapes(count, depth):
    forest = trees("target", [0], MODES[:1], count, depth)
    check([ml("TreeEnsembleRegressor", n_targets=1, **forest)], WITH_GAPS)


@pytest.mark.parametrize("transform", TRANSFORMS[:3])
@pytest.mark.parametrize(
    ("labels", "voted", "is_positive"),
    [(3, [0, 1, 2], False), (2, [0], False), (2, [0], True), (2, [0, 1], True)],
)
def test_tree_classifiers(transform, labels, voted, is_positive):
    forest = trees("class", voted, MODES[:1], is_positive=is_positive)
    named = {"classlabels_strings": ["no", "yes", "perhaps"][:labels]}
    classify = ml(
        "TreeEnsembleClassifier", ["x"], ["label", "y"], post_transform=transform, **named, **forest
    )
    nodes = [classify, ml("ZipMap", ["y"], ["maps"], **named)]
    check(nodes, ROWS, ["maps"])
    # For two classes, ONNX Runtime's label can contradict its own scores.
    model = make_model(nodes, {"x": ROWS}, ["label", "maps"])
    chosen, maps = tenon.InferenceSession(model).run(None, {"x": ROWS})
    assert chosen.tolist() == [max(scores, key=scores.get) for scores in maps]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_models(transform):
    def weights(count):
        return {"coefficients": floats(count * FEATURES), "intercepts": floats(count, 1)}

    nodes = [ml("LinearRegressor", targets=2, post_transform=transform, **weights(2))]
    for labels, rows in (([4, 7, 9], 3), ([4, 7], 2), ([0, 1], 1)):
        # ONNX Runtime leaves out the logistic function of a single score.
        if (transform, rows) == ("LOGISTIC", 1):
            continue
        named = {"classlabels_ints": labels, "post_transform": transform, **weights(rows)}
        nodes.append(ml("LinearClassifier", outputs=[f"label{rows}", f"y{rows}"], **named))
    check(nodes, ROWS, [name for each in nodes for name in each.output])


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_support_vector_machines(kernel):
    common = {
        "kernel_type": kernel,
        "kernel_params": [0.2, 0.5, 3.0],
        "support_vectors": floats(7 * FEATURES),
    }
    nodes = [ml("SVMRegressor", n_supports=7, coefficients=floats(7), rho=[0.3], **common)]
    for counts in ([3, 4], [2, 2, 3]):
        pairs = len(counts) * (len(counts) - 1) // 2
        named = common | {
            "classlabels_ints": list(range(len(counts))),
            "vectors_per_class": counts,
            "coefficients": floats(7 * (len(counts) - 1), 2),
            "rho": floats(pairs, 3),
        }
        for more in ({}, {"prob_a": floats(pairs, 4), "prob_b": floats(pairs, 5)}):
            outputs = [f"label{len(nodes)}", f"y{len(nodes)}"]
            nodes.append(ml("SVMClassifier", outputs=outputs, **named, **more))
    check(nodes, ROWS, [name for each in nodes for name in each.output])


def test_features():
    nodes = [
        ml(
            "Imputer",
            outputs=["full"],
            imputed_value_floats=floats(FEATURES),
            replaced_value_float=np.nan,
        ),
        ml("Scaler", ["full"], ["scaled"], offset=floats(FEATURES), scale=floats(FEATURES, 1)),
        ml("Binarizer", ["full"], ["bits"], threshold=0.5),
        *(ml("Normalizer", ["full"], [norm], norm=norm) for norm in ("MAX", "L1", "L2")),
        ml("FeatureVectorizer", ["full", "bits"], ["joined"], inputdimensions=[FEATURES] * 2),
    ]
    check(nodes, WITH_GAPS, [each.output[0] for each in nodes])


def test_strings_that_the_model_knows_and_others():
    known = ["blue", "grün", "red"]
    nodes = [
        ml("OneHotEncoder", outputs=["hot"], cats_strings=known),
        ml("LabelEncoder", outputs=["code"], keys_strings=known, values_int64s=[7, 8, 9]),
        ml("LabelEncoder", ["code"], ["word"], keys_int64s=[7, 9], values_strings=["b", "r"]),
        ml("CategoryMapper", outputs=["mapped"], cats_strings=known, cats_int64s=[3, 2, 1]),
        node("Transpose", ["x"], ["moved"]),
    ]
    check(nodes, WORDS, [each.output[0] for each in nodes])


def test_a_dict_as_the_input():
    entries = helper.make_map_type_proto(
        TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    )
    model = make_model([ml("DictVectorizer", string_vocabulary=["a", "b", "c"])], {})
    model.graph.input.append(helper.make_value_info("x", entries))
    session = tenon.InferenceSession(model)
    assert session.run(None, {"x": {"c": 2.0, "other": 5.0, "a": 1.0}})[0].tolist() == [[1, 0, 2]]


def test_a_tree_with_a_cycle_is_refused():
    forest = trees("target", [0], MODES[:1], 1, 3)
    forest["nodes_truenodeids"] = [0] * len(forest["nodes_modes"])
    model = make_model([ml("TreeEnsembleRegressor", n_targets=1, **forest)], {"x": ROWS})
    with pytest.raises(tenon.Error, match="TreeEnsembleRegressor"):
        tenon.InferenceSession(model)
