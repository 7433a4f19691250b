"""A device that is as inexact as Vulkan allows, and what shaders ask of a driver."""

import re
import subprocess

import numpy as np
import pytest

from support import exact_results
from support.onnx_models import make_model, node, random_tensor


@pytest.fixture
def inexact(tenon, spy):
    tenon.environment |= {name: str(value) for name, value in spy.env("inexact").items()}
    return tenon


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_quotients_and_roots_are_correctly_rounded(inexact, dtype):
    exact_results.check_quotients_and_roots(inexact, "vulkan", dtype)


def test_resize_and_quantize_take_the_right_steps(inexact):
    exact_results.check_rows_and_steps(inexact, "vulkan")


def test_functions_saturate_and_whole_powers_are_exact(inexact):
    exact_results.check_saturation_and_powers(inexact, "vulkan", np.float32)


def test_a_shader_rounds_to_nearest_and_says_which_views_alias(example, spy):
    inputs = {"x": random_tensor(64, 64)}
    case = example(make_model([node("Exp", ["x"], ["y"])], inputs), inputs)
    case.check(env=spy.env())
    text = subprocess.check_output(["spirv-dis", spy.last_shader()], text=True)
    assert "RoundingModeRTE 32" in text
    assert "DenormPreserve" not in text
    views_of_the_output = re.findall(r"OpDecorate (%\w+) Binding 1", text)
    assert len(views_of_the_output) == 2
    assert sorted(re.findall(r"OpDecorate (%\w+) Aliased", text)) == sorted(views_of_the_output)


def instructions(path):
    """Yields each opcode with its operands. Older tools cannot read SPV_KHR_float_controls2."""
    words, at = np.fromfile(path, np.uint32).tolist(), 5
    while at < len(words):
        count, opcode = divmod(words[at], 1 << 16)
        yield opcode, *words[at + 1 : at + count]
        at += count


def test_a_newer_device_is_asked_to_keep_special_values_in_functions(example, spy):
    ext_inst, capability, decorate, float_controls2, fast_math_mode = 12, 17, 71, 6029, 40
    inputs = {"x": random_tensor(5)}
    case = example(make_model([node("Floor", ["x"], ["y"])], inputs), inputs)
    case.refusal(1, env=spy.env("newer"))
    assert {"VK_KHR_shader_float_controls2", "VK_KHR_portability_subset", "portable"} <= {
        *spy.calls()
    }
    code = list(instructions(spy.last_shader()))
    (floor,) = (each[2] for each in code if each[0] == ext_inst)
    assert {(capability, float_controls2), (decorate, floor, fast_math_mode, 0)} <= {*code}
    assert b"SPV_KHR_float_controls2\0" in spy.last_shader().read_bytes()


def test_the_device_converts_float16_only_if_it_does_so_exactly(tenon, example, spy):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    inputs = {"x": x, "factor": np.float16([0.3])}
    model = make_model([node("Mul", ["x", "factor"], ["y"])], inputs)
    case = example(model, inputs, target="vulkan -fp16")
    assert "compile with -fp16=false" in case.refusal(3, env=spy.env())
    case.check(env=spy.env("subnormals"))
    exact_results.assert_same_bits(np.load(tenon.directory / "out.npz")["y"], case.expected["y"])
    subprocess.run(["spirv-val", "--target-env", "vulkan1.2", spy.last_shader()], check=True)
    text = subprocess.check_output(["spirv-dis", spy.last_shader()], text=True)
    for wanted in ("OpFConvert", "RoundingModeRTE 16", "DenormPreserve 16", "DenormPreserve 32"):
        assert wanted in text
