// A model's inputs and outputs, as typed arrays with shapes.

// By both names of a type. The 16-bit floats are given as their bits.
const TYPES = [
  ["bool", "bool", Uint8Array],
  ["i8", "int8", Int8Array],
  ["i16", "int16", Int16Array],
  ["i32", "int32", Int32Array],
  ["i64", "int64", BigInt64Array],
  ["u8", "uint8", Uint8Array],
  ["u16", "uint16", Uint16Array],
  ["u32", "uint32", Uint32Array],
  ["u64", "uint64", BigUint64Array],
  ["f32", "float32", Float32Array],
  ["f64", "float64", Float64Array],
  ["f16", "float16", Uint16Array],
  ["bf16", "bfloat16", Uint16Array],
];

export function typeOf(port) {
  const [, dtype, Elements] = TYPES.find((names) => names.includes(port.dtype));
  return { dtype, Elements };
}

export const countOf = (shape) => shape.reduce((count, size) => count * size, 1);

export function describePort(port, dims) {
  const shape = port.shape.map((dim) => dims.describe(dim));
  return { name: port.name, dtype: typeOf(port).dtype, shape };
}

function checkedTensor(port, dims, inputs) {
  const { dtype, Elements } = typeOf(port);
  const wanted = describePort(port, dims).shape;
  const refuse = (problem) => {
    throw new TypeError(`the input '${port.name}' ${problem}`);
  };
  const form = `{data: ${Elements.name}, shape: [${wanted.join(", ")}]}`;
  if (!Object.hasOwn(inputs, port.name)) refuse(`is missing; give it as ${form}`);
  const { data, shape } = inputs[port.name] ?? {};
  // By name, since an array may come from another frame. A canvas has clamped ones.
  const given = ArrayBuffer.isView(data) ? data[Symbol.toStringTag] : undefined;
  const alike = { uint8: "Uint8ClampedArray", float16: "Float16Array" }[dtype] ?? Elements.name;
  if ((given !== Elements.name && given !== alike) || !Array.isArray(shape)) {
    refuse(`holds ${dtype}; give it as ${form}`);
  }
  if (!shape.every((size) => Number.isSafeInteger(size) && size >= 0)) {
    refuse(`has the shape [${shape.join(", ")}]; give whole numbers, none negative`);
  }
  if (countOf(shape) !== data.length) {
    refuse(`has ${data.length} elements, but its shape [${shape.join(", ")}] has ${countOf(shape)}`);
  }
  if (dtype === "bool" && data.some((element) => element > 1)) refuse("may hold only 0 and 1");
  const standsForScalar = wanted.length === 0 && shape.length === 1 && shape[0] === 1;
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return { port, shape: standsForScalar ? [] : shape, bytes };
}

/** Checks the inputs, and binds the symbols of their shapes. Gives their bytes, in order. */
export function bindInputs(program, dims, inputs) {
  const names = program.inputs.map((port) => port.name);
  for (const name of Object.keys(inputs)) {
    if (names.includes(name)) continue;
    throw new TypeError(`the model has no input '${name}'; its inputs are '${names.join("', '")}'`);
  }
  const tensors = program.inputs.map((port) => checkedTensor(port, dims, inputs));
  const refuse = ({ port, shape }, fix) => {
    const wanted = describePort(port, dims).shape.join(", ");
    throw new RangeError(
      `the input '${port.name}' has shape [${shape.join(", ")}], but the model wants [${wanted}]` +
        `${fix}${port.reason && ". "}${port.reason}`,
    );
  };
  const bound = new Set([program.length]);
  for (const tensor of tensors) {
    if (tensor.shape.length !== tensor.port.shape.length) refuse(tensor, "; reshape it");
    tensor.port.shape.forEach((dim, axis) => {
      const multiple = dims.multiple(dim);
      if (multiple === null || bound.has(multiple.symbol)) return;
      bound.add(multiple.symbol);
      dims.set(multiple.symbol, Math.floor(tensor.shape[axis] / multiple.factor));
    });
  }
  for (const tensor of tensors) {
    const sizes = tensor.port.shape.map((dim) => dims.get(dim));
    if (sizes.every((size, axis) => size === tensor.shape[axis])) continue;
    refuse(tensor, `; resize it to [${sizes.join(", ")}]`);
  }
  return tensors.map((tensor) => tensor.bytes);
}
