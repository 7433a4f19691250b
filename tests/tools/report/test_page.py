"""The page of --report, as a browser shows it."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from selenium.webdriver import ActionChains, Keys

from support.control_cases import CONTROL_CASES
from support.onnx_models import make_model, node, random_tensor
from support.small_networks import convolutional

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
DIGITS = EXAMPLES / "demo" / "digits.onnx"
MIXED = ("--config", EXAMPLES / "mixed" / "tenon.toml")
REPORT = ("--report", "report.html")
TABS = ("Steps", "Targets", "Memory", "Roofline", "Code")


def save_layers(tenon, count):
    """Residual layers that all read one mask, as a transformer's do."""
    nodes, x = [], "x"
    for i in range(count):
        name = f"/layer.{i}"
        nodes += [
            node("MatMul", [x, "w"], [f"p{i}"], name=f"{name}/MatMul"),
            node("Add", [f"p{i}", "mask"], [f"m{i}"], name=f"{name}/Add"),
            node("Softmax", [f"m{i}"], [f"s{i}"], name=f"{name}/Softmax"),
            node("Identity", [f"s{i}"], [f"t{i}"], name=f"{name}/Identity"),
            node("MatMul", [f"t{i}", "w"], [f"q{i}"], name=f"{name}/out/MatMul"),
            node("Add", [f"q{i}", x], [f"x{i}"], name=f"{name}/out/Add"),
        ]
        x = f"x{i}"
    inputs = {"x": random_tensor(4, 16), "mask": random_tensor(4, 16)}
    model = make_model(nodes, inputs, constants={"w": random_tensor(16, 16)})
    onnx.save(model, tenon.directory / "layers.onnx")


def data_of(tenon, name="report.html"):
    page = (tenon.directory / name).read_text()
    return json.loads(re.search(r'"application/json">(.*?)</script>', page)[1])


def overlapping(frames):
    def overlap(a, b):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        return min(across, down) > 0.1

    return [(a, b) for a, b in itertools.combinations(frames, 2) if overlap(frames[a], frames[b])]


def test_a_mixed_model_shows_its_targets_groups_reasons_and_code(tenon, open_report):
    tenon.ok("compile", DIGITS, *MIXED, *REPORT)
    steps = tenon.json("inspect", "digits.tenon")["steps"]
    page = open_report()

    colours = dict(
        page.each(".box", "[e.dataset.item, getComputedStyle(e.querySelector('.frame')).stroke]")
    )
    painted = {
        (step["target"] if step["kind"] == "launch" else None, colours[f"step-{index}"])
        for index, step in enumerate(steps)
    }
    assert {target for target, _ in painted} == {"dnnl", "gpu", "llvm", None}
    assert len(painted) == len({colour for _, colour in painted}) == 4
    assert re.search("node_Conv_18.*node_relu", page.one(".box[data-item=step-1]").text, re.S)

    page.open_tab("Code")
    page.search("node_Conv_19")
    assert page.texts("mark") == ["call_1: convolution"]
    page.search(Keys.ESCAPE)
    page.search("matmul gpu")
    assert "Not on dnnl: pinned to gpu" in page.one("#details").text
    assert re.search(r"void kernel_\d", page.one("mark").text)
    page.search(Keys.ESCAPE)
    page.search("softmax")
    assert page.texts(".files button")[1:] == ["kernel_0.tir", "kernel_0.ll", "kernel_0.s"]
    page.all(".files button")[3].click()
    assert "kernel_0:" in page.one(".source").text

    page.search(Keys.ESCAPE)
    page.open_tab("Targets")
    reasons = dict(zip(page.texts(".target .nodes"), page.texts(".target summary"), strict=True))
    assert reasons["node_softmax"].endswith("pinned to llvm")
    page.all(".target .link")[page.texts(".target .link").index("node_softmax")].click()
    assert page.one("#details h2").text == "softmax"


def test_a_deep_model_is_laid_out_searched_and_zoomed(tenon, open_report):
    save_layers(tenon, 50)
    # That leaves three kernels for each layer.
    tenon.ok("compile", "layers.onnx", "--disable-pass", "recognize-attention", *REPORT)
    page = open_report()
    boxes = page.frames(".box")
    assert len(boxes) == 3 * 50 + 3
    assert not overlapping(boxes)
    edges = page.each(".edge", "[e.dataset.from, e.dataset.to]")
    assert sum(source == "input-1" for source, _ in edges) == 50
    assert all(boxes[source]["bottom"] < boxes[user]["top"] for source, user in edges)
    # The mask's fifty edges share a lane, and the layers do not drift to one side.
    canvas = page.one(".canvas").rect
    assert page.one(".canvas > svg").rect["width"] < canvas["width"]

    def selected_is_in_sight():
        box = page.one(".box.selected").rect
        return canvas["y"] <= box["y"] <= canvas["y"] + canvas["height"] - box["height"]

    page.search("layer.41/")
    assert page.one("#found").text == "1 of 3"
    matches = ["step-123", "step-124", "step-125"]
    assert page.items(".box:not(.unmatched)") == matches
    assert [row.is_displayed() for row in page.all("tbody tr[data-item]")[122:124]] == [False, True]
    assert "/layer.41/Identity (Identity)" in page.one(".absent").text
    page.search(Keys.ENTER)
    assert page.one("#details h2").text == "softmax"
    assert selected_is_in_sight()
    page.search(Keys.SHIFT, Keys.ENTER, Keys.ENTER)
    assert page.items(".box.selected") == ["step-125"]

    width = page.one(".box.selected").rect["width"]
    page.one("#graph [title='Zoom in']").click()
    assert page.one(".box.selected").rect["width"] == pytest.approx(1.4 * width, rel=0.02)
    page.one("#graph [title='Zoom to fit']").click()
    assert page.one(".canvas > svg").rect["height"] <= canvas["height"] + 1
    page.search(Keys.ENTER)
    assert selected_is_in_sight()
    assert page.one(".box.selected").rect["width"] == pytest.approx(width)

    page.search(Keys.ESCAPE)
    page.one("#ribbon [data-item=step-90]").click()
    table = page.one("#view").rect
    assert table["y"] < page.one("tr.selected").rect["y"] < table["y"] + table["height"]


def test_a_selection_is_linked_across_the_views(tenon, open_report):
    result = tenon.json("bench", DIGITS, "--profile", "--repeat", 2, *REPORT)
    first = next(index for index, step in enumerate(result["profile"]) if step["flops"] > 0)
    conv, after = f"step-{first}", f"step-{first + 1}"
    page = open_report(fragment=f"#{after}")
    for selector in (".box", ".map rect", "#ribbon span", "tr"):
        assert page.items(f"{selector}.selected") == [after]
    page.one(f".box[data-item={conv}]").click()
    page.open_tab("Roofline")
    assert page.items(".dot.selected") == [conv]

    # Both axes are logarithmic, and the roof is drawn to the same scale as the dots.
    dots = dict(page.each(".dot", "[e.dataset.item, [e.cx.baseVal.value, e.cy.baseVal.value]]"))
    steps = [result["profile"][int(item.removeprefix("step-"))] for item in dots]
    assert len(steps) == sum(step["flops"] > 0 for step in result["profile"]) > 3
    peak = result["peaks"]["llvm"]
    values = [(step["flops"] / step["bytes"], step["gflop_per_s"]) for step in steps]
    values.append((peak["gflop_per_s"] / peak["gb_per_s"], peak["gflop_per_s"]))
    ridge = page.each(".roof", "[e.points[1].x, e.points[1].y]")
    for logs, pixels in zip(np.log(values).T, np.array([*dots.values(), *ridge]).T, strict=True):
        np.testing.assert_allclose(np.polyval(np.polyfit(logs, pixels, 1), logs), pixels, atol=0.1)

    page.open_tab("Memory")
    page.link_after("Writes").click()
    assert len(page.all("rect.buffer.selected")) == 1
    described = data_of(tenon)["artifact"]["steps"]
    (written,) = described[first]["writes"]
    users = [i for i, step in enumerate(described) if written in step["reads"] + step["writes"]]
    assert len(users) > 1
    assert page.items(".box.related") == [f"step-{index}" for index in users]
    ActionChains(page.browser).send_keys("j", "j").perform()
    assert page.items(".column.selected") == ["step-1"]

    page.open_tab("Steps")
    page.all("th button")[page.texts("th button").index("Time")].click()
    times = [result["profile"][int(item[5:])]["median_ms"] for item in page.items("tr[data-item]")]
    assert times == sorted(times, reverse=True)


@pytest.mark.parametrize("name", ["if-on-data", "growing-loop"])
def test_lifetimes_agree_with_the_memory_plan(tenon, open_report, name):
    case = CONTROL_CASES[name]
    onnx.save(case.model(), tenon.directory / "case.onnx")
    tenon.ok("compile", "case.onnx", *case.options, *REPORT)
    described = tenon.json("inspect", "case.tenon")
    page = open_report()
    page.open_tab("Memory")

    peak = described["workspace_lower_bound_bytes"]
    assert f"At most {peak} B is live" in page.one("#view h3").text
    buffers = page.frames("rect.buffer")
    kinds = [described["allocations"][each["allocation"]]["kind"] for each in described["slices"]]
    assert len(buffers) == kinds.count("workspace")
    assert not overlapping(buffers)


def test_names_stay_text(tenon, open_report):
    markup = "</script><img src=x onerror=alert(1)><!--<script>\u2028\"'&amp;é"
    nodes = [
        node("MatMul", [markup, markup], ["p"], name=markup),
        node("Softmax", ["p"], ["constructor"], name="__proto__"),
    ]
    onnx.save(make_model(nodes, {markup: random_tensor(4, 4)}), tenon.directory / "<i>.onnx")
    (tenon.directory / "tenon.toml").write_text(
        'targets = ["constructor", "llvm"]\ntarget.constructor.kind = "c"\n'
        '[[pin]]\nops = ["MatMul"]\ntarget = "llvm"'
    )
    tenon.ok("bench", "<i>.onnx", "--profile", "--repeat", 1, *REPORT)
    page = open_report()

    assert page.one("h1").text == "<i>.onnx"
    page.search("matmul")
    assert f"{markup} MatMul" in page.texts("#details h4")
    for tab in TABS:
        page.open_tab(tab)
        assert not page.all("img, i, script[src], link")
    page.search(Keys.ESCAPE)
    page.search("__proto__")
    assert "__proto__ Softmax" in page.texts("#details h4")


def test_each_variant_has_its_own_views(tenon, open_report):
    (tenon.directory / "tenon.toml").write_text('variants = [["opencl"], ["llvm"]]')
    tenon.ok("compile", DIGITS, *REPORT)
    page = open_report()
    assert page.texts("#graph .chip") == ["opencl"]
    page.all("#variant option")[1].click()
    assert page.texts("#graph .chip") == ["llvm"]

    tenon.ok("bench", "digits.tenon", "--variant", 1, "--profile", "--repeat", 1, *REPORT)
    page = open_report(fragment="#step-0")
    assert page.texts("#variant option") == ["Variant 1: llvm"]
    assert "node_Conv_18" in page.one("#details").text
    for tab in TABS:
        page.open_tab(tab)
        assert bool(page.all(".dot")) == (tab == "Roofline")
    assert "An artifact holds no source" in page.one("#view").text


def test_a_model_without_kernels_has_a_page(tenon, open_report):
    model = make_model([node("Identity", ["x"], ["y"])], {"x": random_tensor(2)})
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("bench", "model.onnx", "--profile", "--repeat", 1, *REPORT)
    page = open_report()
    for tab in TABS:
        page.open_tab(tab)
    assert page.items(".box") == ["input-0", "step-0", "output-0"]


def test_the_report_changes_no_artifact_and_is_the_same_each_time(tenon):
    def compile_to(name, *options):
        tenon.ok("compile", DIGITS, "-o", name, *options)
        return (tenon.directory / name).read_bytes()

    plain = compile_to("plain.tenon")
    assert compile_to("a.tenon", "--report", "a.html") == plain
    compile_to("b.tenon", "--report", "b.html")
    assert (tenon.directory / "a.html").read_text() == (tenon.directory / "b.html").read_text()
    assert data_of(tenon, "a.html")["title"] == "digits.onnx"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("compile", "layers.onnx", "--report", "./layers.onnx"), "would replace"),
        (("compile", "layers.onnx", "--report", "layers.tenon"), "the report and the artifact"),
        (("compile", "layers.onnx", "--report", "absent/r.html"), "there is no folder 'absent'"),
        (("compile", "layers.onnx", "--report", "."), "cannot write '.'"),
        (("bench", "layers.onnx", "-i", "in.npz", "--report", "in.npz"), "would replace"),
    ],
)
def test_a_report_in_a_bad_place_is_refused_and_changes_nothing(tenon, arguments, message):
    save_layers(tenon, 1)
    np.savez(tenon.directory / "in.npz", x=random_tensor(4, 16), mask=random_tensor(4, 16))
    before = {path: path.read_bytes() for path in tenon.directory.iterdir()}
    process = tenon(*arguments)
    assert process.returncode == 1
    assert message in process.stderr
    assert {path: path.read_bytes() for path in tenon.directory.iterdir()} == before


def test_each_layers_error_is_a_bar(tenon, open_report):
    convolutional().save(tenon.directory)
    tenon.ok("quantize", "model.onnx", "--samples", "samples", "--goal", "size", *REPORT)
    errors = [layer["error"] for layer in data_of(tenon)["compilation"]["layers"]]
    page = open_report()
    page.open_tab("Quantisation")
    assert page.texts(".layers td:first-child") == ["stem", "depthwise", "pointwise", "last"]
    widths = np.array(page.each(".layers .bar span", "e.getBoundingClientRect().width"))
    assert widths / widths.max() == pytest.approx(np.array(errors) / max(errors), abs=0.02)
    page.all(".layers tbody tr")[1].click()
    assert "depthwise" in page.one("#details").text
