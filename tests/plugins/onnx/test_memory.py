"""Operators whose plain decompositions would take far more memory or work than their jobs."""

import string

import numpy as np
import pytest

from support.onnx_models import random_tensor
from support.oracle import run_onnxruntime, run_tenon

TARGETS = ["llvm", *(pytest.param(each, marks=pytest.mark.slow) for each in ["opencl", "vulkan"])]
MEGABYTE = 1 << 20


def zeros(*shape):
    return np.zeros(shape, np.float32)


def add_region_pools(cases, image, boxes, numbered_boxes, batches, bins):
    size = {"output_height": bins[0], "output_width": bins[1]}
    for mode, ratio in [("avg", 0), ("max", 0), ("avg", 3)]:
        cases.add("RoiAlign", image, boxes, batches, mode=mode, sampling_ratio=ratio, **size)
    cases.add("MaxRoiPool", image, numbered_boxes, pooled_shape=bins)


def random_regions(count):
    """Of every size, on an image of 20 by 30 and around it."""
    random = np.random.default_rng(count)
    starts = random.uniform(-5, 25, (count, 2))
    boxes = np.hstack([starts, starts + np.exp(random.uniform(-1, 4, (count, 2)))])
    boxes[3:4] = [-300, -200, 400, 150]
    batches = random.integers(0, 2, count)
    numbered = np.column_stack([batches, boxes])
    return {"boxes": boxes.astype("f4"), "numbered": numbered.astype("f4"), "batches": batches}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("most", [40, 4000])
def test_any_number_of_regions_of_any_size(cases, tenon, target, most):
    image = random_tensor(2, 20, 20, 30)
    names = [
        cases.input(array, ["regions", *array.shape[1:]], name)
        for name, array in random_regions(1).items()
    ]
    add_region_pools(cases, cases.input(image, name="image"), *names, bins=[3, 4])
    options = ["--target", target, f"--dim=regions=0..{most}"]
    tenon.ok("compile", cases.save(), "-o", "model.tenon", *options)

    for count in (1, 40):
        inputs = random_regions(count) | {"image": image}
        expected = run_onnxruntime(cases.model(), inputs)
        cases.compare(run_tenon(tenon, "model.tenon", inputs), expected)
    nothing = run_tenon(tenon, "model.tenon", random_regions(0) | {"image": image})
    assert {each.shape for each in nothing.values()} == {(0, 20, 3, 4)}


def test_a_region_without_end_takes_only_the_samples_on_the_image(cases):
    boxes = np.array([[0, 0, 1e6, 1e6], [0, 0, np.inf, 4], [np.nan] * 4], np.float32)
    name = cases.add("RoiAlign", zeros(1, 1, 4, 4) + 1, boxes, [0, 0, 0])
    assert cases.run()[name][0].item() == pytest.approx(25e-12, rel=1e-4, abs=0)


def test_a_region_beside_its_image_reads_none_of_it(cases):
    boxes = np.array([[-9, -9, -5, -5]], np.float32)
    name = cases.add("RoiAlign", zeros(1, 1, 4, 4) + np.nan, boxes, [0])
    assert cases.run()[name].item() == 0


@pytest.mark.parametrize("target", ["llvm", "opencl"])
@pytest.mark.parametrize("operator", ["RoiAlign", "MaxRoiPool"])
def test_pooling_regions_takes_memory_like_the_results(cases, target, operator):
    image = zeros(1, 64, 200, 272)
    if operator == "RoiAlign":
        cases.add(operator, image, zeros(500, 4), [0] * 500, output_height=7, output_width=7)
    else:
        cases.add(operator, image, zeros(500, 5), pooled_shape=[7, 7])
    results = zeros(500, 64, 7, 7)
    assert cases.workspace_bytes("--target", target) < 2 * image.nbytes + 5 * results.nbytes


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk,k->i", [(4000, 4), (4, 4000), (4000,)]),
        ("i,j,ij->", [(1000,), (1000,), (1000, 1000)]),
        ("ab,cd,bc->ad", [(100, 100)] * 3),
        ("...qd,...kd,...ke->...qe", [(2, 3000, 4), (1, 3000, 4), (2, 3000, 4)]),
    ],
)
def test_einsum_multiplies_in_a_good_order(cases, equation, shapes):
    operands = [np.abs(random_tensor(*shape, seed=i)) for i, shape in enumerate(shapes)]
    name = cases.add("Einsum", *operands, equation=equation)
    assert cases.workspace_bytes() < MEGABYTE
    expected = np.einsum(equation, *operands, optimize=True)
    cases.compare(cases.run(), {name: np.asarray(expected)})


def test_einsum_orders_by_the_largest_sizes(cases):
    shapes = [["n", 4], [4, "n"], ["n", 4]]
    cases.add("Einsum", *(cases.input(zeros(4, 4), s) for s in shapes), equation="ij,jk,kl->il")
    assert cases.workspace_bytes("--dim=n=1..30000") < MEGABYTE


def test_einsum_orders_a_long_chain_that_is_shuffled(cases):
    matrices = [np.abs(random_tensor(20, 20, seed=seed)) / 16 for seed in range(30)]
    order = np.random.default_rng(0).permutation(len(matrices))
    equation = ",".join(string.ascii_letters[i : i + 2] for i in order) + "->aE"
    name = cases.add("Einsum", *(matrices[i] for i in order), equation=equation)
    assert cases.workspace_bytes() < MEGABYTE // 8
    cases.compare(cases.run(), {name: np.linalg.multi_dot(matrices)})


def test_a_dilated_transposed_convolution_keeps_its_weights_small(cases):
    x, weights = random_tensor(1, 16, 4, 4), random_tensor(16, 16, 3, 3)
    cases.add("ConvTranspose", x, weights, dilations=[40, 40], pads=[38] * 4)
    assert cases.workspace_bytes() < 3 * MEGABYTE
    cases.check()


def test_n_grams_are_looked_up_and_not_each_compared(cases):
    random = np.random.default_rng(0)
    words = random.permutation(5000) - 100
    pairs = np.unique(random.integers(-20, 80, (5000, 2)), axis=0)
    cases.add(
        "TfIdfVectorizer",
        random.integers(-30, 90, (2, 3000)),
        mode="TF",
        pool_int64s=[*words.tolist(), *pairs.ravel().tolist()],
        ngram_counts=[0, len(words)],
        ngram_indexes=list(range(len(words) + len(pairs))),
        min_gram_length=1,
        max_gram_length=2,
        max_skip_count=1,
    )
    assert cases.workspace_bytes() < MEGABYTE
    cases.check()
