"""Providers and device tensors, on the stand-in for the CUDA driver."""

import onnx
import pytest

from support.emulator import stand_ins
from support.onnx_models import make_model, node, random_tensor

PROVIDERS = """
    import numpy as np, tenon.backend
    cuda, cpu = "CUDAExecutionProvider", "CPUExecutionProvider"
    assert tenon.get_device() == "GPU" and tenon.backend.supports_device("CUDA")
    assert tenon.get_available_providers()[0] == cuda

    providers = ["TensorrtExecutionProvider", cuda]
    session = tenon.InferenceSession("model.onnx", None, providers, [{"device_id": 1}, {}])
    assert session.get_providers() == [cuda, cpu]
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert (session.run(None, {"x": x})[0] == -x).all()
    description = session._programs.general.runner.description
    assert description["placement"] == {"cuda": 1}
    assert description["targets"][0]["attributes"]["device"] == "1"
    assert (tenon.backend.run_model("model.onnx", x, "CUDA:1")[0] == -x).all()
"""
DEVICE_TENSORS = """
    import ctypes as c, numpy as np, pytest, tenon
    from support import cuda_client as client

    class Tensor(client.OnGpu):
        '''Like PyTorch's, it is written on its own stream, and orders that only when asked.'''

        def __init__(self, array):
            super().__init__(array * 0)
            self.pending = array.copy()

        def __dlpack_device__(self):
            return client.DL_CUDA, 0

        def __dlpack__(self, stream=-1):
            if stream == 1:
                data, size = self.pending.ctypes.data, self.pending.nbytes
                client.cuda("cuMemcpyHtoDAsync_v2", self.address, data, size, None)
            capsule = self.array.__dlpack__()
            get = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)
            head = get(("PyCapsule_GetPointer", c.pythonapi))(capsule, b"dltensor")
            (c.c_uint64 * 2).from_address(head)[:] = self.address, client.DL_CUDA
            return capsule

    client.driver, client.allocations, primary = c.CDLL("libcuda.so.1"), [], c.c_void_p()
    model = tenon.compile("model.onnx", "cuda")
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    model(x)
    client.cuda("cuDevicePrimaryCtxRetain", c.byref(primary), 0)
    client.cuda("cuCtxPushCurrent_v2", primary)

    given, result = Tensor(x), Tensor(x + 7)
    assert (model(given) == -x).all()
    model.run({"x": given}, out={"y": result})
    assert (np.asarray(result) == -x).all()
    with pytest.raises(tenon.Error, match="not in host memory"):
        tenon.compile("model.onnx", "llvm")(given)

    kept = model.run({"x": x}, on_device=True)["y"]
    assert kept.__dlpack_device__() == (client.DL_CUDA, 0)

    class Foreign:
        __dlpack__, __dlpack_device__ = kept.__dlpack__, kept.__dlpack_device__

    assert (tenon.compile("model.onnx", "cuda")(Foreign()) == x).all()
    del kept, Foreign

    class Refusing(Tensor):
        def __dlpack__(self, **options):
            raise BufferError("it needs a gradient")

    with pytest.raises(tenon.Error, match="'x' cannot be shared by DLPack: it needs a gradient"):
        model(Refusing(x))

    for each in client.allocations:
        client.cuda("cuMemFree_v2", each)
    client.cuda("cuDevicePrimaryCtxRelease_v2", 0)
"""
BINDING = """
    import numpy as np, tenon.onnxruntime as ort
    session = ort.InferenceSession("model.onnx", providers=["CUDAExecutionProvider"])
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    given = ort.OrtValue.ortvalue_from_numpy(x, "cuda", 0)
    room = ort.OrtValue.ortvalue_from_shape_and_type(x.shape, np.float32, "cuda", 0)

    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, x.shape, given.data_ptr())
    binding.bind_output("y", "cuda", 0, np.float32, x.shape, room.data_ptr())
    session.run_with_iobinding(binding)
    assert (room.numpy() == -x).all()
    assert (binding.copy_outputs_to_cpu()[0] == -x).all()

    given.update_inplace(x + 1)
    binding.bind_ortvalue_input("x", given)
    binding.bind_output("y", "cuda")
    session.run_with_iobinding(binding)
    (result,) = binding.get_outputs()
    assert result.device_name() == "cuda" and (result.numpy() == -x - 1).all()
"""
# How the back end for PyTorch passes CUDA tensors: by address, in the order of a stream.
LAUNCH = """
    import ctypes as c, numpy as np, tenon
    from support import cuda_client as client

    client.driver, client.allocations = c.CDLL("libcuda.so.1"), []
    primary, stream = c.c_void_p(), c.c_void_p()
    launcher = tenon._native.Launcher(tenon.compile("model.onnx", "cuda")._runner, 0, 0)
    client.cuda("cuDevicePrimaryCtxRetain", c.byref(primary), 0)
    client.cuda("cuCtxPushCurrent_v2", primary)
    client.cuda("cuStreamCreate", c.byref(stream), client.NON_BLOCKING)

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    given, result, fetched = client.OnGpu(x * 0), client.OnGpu(x * 0), x * 0
    launch = launcher.prepare([([2, 3], 0)], 0)
    assert launch.output_shapes == [[2, 3]]
    client.cuda("cuMemcpyHtoDAsync_v2", given.address, x.ctypes.data, x.nbytes, stream)
    launch.run([given.address, result.address], 1, stream.value, False)
    client.cuda("cuMemcpyDtoHAsync_v2", fetched.ctypes.data, result.address, x.nbytes, stream)
    client.cuda("cuStreamSynchronize", stream)
    assert (fetched == -x).all()

    del launch, launcher
    for each in client.allocations:
        client.cuda("cuMemFree_v2", each)
    client.cuda("cuStreamDestroy_v2", stream)
    client.cuda("cuDevicePrimaryCtxRelease_v2", 0)
"""
SCRIPTS = {"providers": PROVIDERS, "tensors": DEVICE_TENSORS, "binding": BINDING, "launch": LAUNCH}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_on_a_gpu(python, monkeypatch, pytestconfig, tenon_binary, script):
    for name, value in stand_ins(tenon_binary, "sm_80", "sm_80").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath / "tests"), prepend=":")
    onnx.save(make_model([node("Neg", ["x"], ["y"])], {"x": random_tensor(2, 3)}), "model.onnx")
    python(script)
