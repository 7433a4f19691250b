"""Small .pt2 archives, written without PyTorch. tests/pytorch checks those that PyTorch writes."""

import json
import math
import zipfile

DTYPE_CODES = {"int64": 5, "float32": 7, "bool": 12}
ROWS = "Symbol('s0', positive=True, integer=True)"


class Name(str):
    """Of a tensor, unlike other texts."""


def _argument(value):
    if isinstance(value, Name):
        return {"as_tensor": {"name": value}}
    if isinstance(value, list) and value and isinstance(value[0], Name):
        return {"as_tensors": [{"name": each} for each in value]}
    if isinstance(value, Archive):
        return {"as_graph": {"name": "arm", "graph": value.graph}}
    kinds = {type(None): "none", bool: "bool", int: "int", float: "float", str: "string"}
    return {f"as_{kinds.get(type(value), 'ints')}": value}


def _size(size):
    return (
        {"as_int": size}
        if isinstance(size, int)
        else {"as_expr": {"expr_str": size, "hint": {"as_int": 3}}}
    )


def _meta(shape, dtype):
    example = [size if isinstance(size, int) else 3 for size in shape]
    strides = [math.prod(example[axis + 1 :]) for axis in range(len(shape))]
    layout = {"sizes": [*map(_size, shape)], "strides": [*map(_size, strides)]}
    return layout | {"dtype": DTYPE_CODES[dtype], "storage_offset": _size(0), "layout": 7}


class Archive:
    def __init__(self):
        self.graph = {"inputs": [], "outputs": [], "nodes": [], "tensor_values": {}}
        self.signature = {"input_specs": [], "output_specs": []}
        self.payloads = {}
        self.members = {}

    def _declare(self, name, shape, dtype):
        self.graph["tensor_values"][name] = _meta(shape, dtype)
        return Name(name)

    def input(self, name, shape, dtype="float32"):
        self.graph["inputs"].append(_argument(self._declare(name, shape, dtype)))
        self.signature["input_specs"].append({"user_input": {"arg": _argument(Name(name))}})
        return Name(name)

    def weight(self, name, array, kind="parameter"):
        own = self._declare(f"p_{len(self.payloads)}", array.shape, array.dtype.name)
        self.graph["inputs"].append(_argument(own))
        self.signature["input_specs"].append({kind: {"arg": {"name": own}, f"{kind}_name": name}})
        meta = self.graph["tensor_values"][own]
        self.payloads[name] = {"path_name": own, "use_pickle": False, "tensor_meta": meta}
        self.members[f"data/weights/{own}"] = array.tobytes()
        return own

    def call(self, target, shape, dtype="float32", /, **arguments):
        name = self._declare(f"{target.split('.')[1]}_{len(self.graph['nodes'])}", shape, dtype)
        trace = f'  File "net.py", line {len(self.graph["nodes"]) + 10}, in forward\n    y = f(x)\n'
        self.graph["nodes"].append(
            {
                "target": f"torch.ops.{target}",
                "inputs": [
                    {"name": key, "arg": _argument(each)} for key, each in arguments.items()
                ],
                "outputs": [_argument(name)],
                "metadata": {"stack_trace": trace},
            }
        )
        return name

    def returning(self, name):
        self.graph["outputs"].append(_argument(name))
        self.signature["output_specs"].append({"user_output": {"arg": _argument(name)}})
        return self

    def program(self):
        return {
            "graph_module": {"graph": self.graph, "signature": self.signature},
            "range_constraints": {"s0": {"min_val": 2, "max_val": 50}},
            "schema_version": {"major": 8, "minor": 20},
        }

    def write(self, path, compression=zipfile.ZIP_STORED):
        members = {
            "archive_format": "pt2",
            "models/model.json": json.dumps(self.program()),
            "data/weights/model_weights_config.json": json.dumps({"config": self.payloads}),
            "data/constants/model_constants_config.json": '{"config": {}}',
        }
        with zipfile.ZipFile(path, "w", compression) as archive:
            for name, contents in (members | self.members).items():
                archive.writestr(f"net/{name}", contents)
        return path


def _one_call(target, shape, **others):
    """A program of a matrix with open rows, and an image. The operator reads one by its name."""

    def make():
        archive = Archive()
        archive.input("x", [ROWS, 4])
        archive.input("image", [1, 2, 5, 5])
        archive.input("filters", [2, 2, 3, 3])
        archive.input("places", [3], "int64")
        return archive.returning(archive.call(f"aten.{target}", shape, **others))

    return make


def _branch():
    arms = []
    for target in ("aten.sin.default", "aten.cos.default"):
        arm = Archive()
        arms.append(arm.returning(arm.call(target, [ROWS], self=arm.input("own", [ROWS]))))
    archive = Archive()
    x, flag = archive.input("x", [ROWS]), archive.input("flag", [], "bool")
    return archive.returning(
        archive.call("higher_order.cond", [ROWS], a=flag, b=arms[0], c=arms[1], d=[x])
    )


_X, _IMAGE, _FILTERS, _PLACES = map(Name, ("x", "image", "filters", "places"))
PROGRAMS = {
    "cond": _branch,
    "add_": _one_call("add_.Tensor", [ROWS, 4], self=_X, other=2.5, alpha=2),
    "cat": _one_call("cat.default", [f"Mul(Integer(2), {ROWS})", 4], tensors=[_X, _X]),
    "slice": _one_call("slice.Tensor", [ROWS, 2], self=_X, dim=1, start=1, end=9, step=2),
    "index": _one_call("index.Tensor", [3, 4], self=_X, indices=[_PLACES]),
    "conv": _one_call("conv2d.default", [1, 2, 3, 3], input=_IMAGE, weight=_FILTERS),
    "pool": _one_call("avg_pool2d.default", [1, 2, 2, 2], self=_IMAGE, kernel_size=[2, 2]),
    "pad": _one_call("pad.default", [ROWS, 7], self=_X, pad=[1, 2], mode="reflect"),
    "strided": _one_call("as_strided.default", [2, 3], self=_IMAGE, size=[2, 3], stride=[7, 2]),
    "norm": _one_call("layer_norm.default", [ROWS, 4], input=_X, normalized_shape=[4]),
    "resize": _one_call("upsample_bilinear2d.vec", [1, 2, 7, 7], input=_IMAGE, output_size=[7, 7]),
    "attention": _one_call(
        "scaled_dot_product_attention.default", [ROWS, 4], query=_X, key=_X, value=_X
    ),
}
