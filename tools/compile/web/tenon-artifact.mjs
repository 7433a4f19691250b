// Reads a Tenon artifact: the header of artifact_format.h, and the tables of artifact.fbs.
import { checksum } from "./tenon-checksum.mjs";

const MAGIC = [0x89, 0x54, 0x45, 0x4e, 0x4f, 0x4e, 0x0d, 0x0a];
const FORMAT_VERSION = 2;
const HEADER_BYTES = 64;

// Fields in the schema's order. An index of "none" is -1 when it is absent.
const TABLES = {
  Artifact: { producer: "string", blobs: ["Blob"], programs: ["Program"] },
  Program: {
    host: "string",
    targets: ["Target"],
    modules: ["Module"],
    symbols: ["Symbol"],
    dims: ["Dim"],
    inputs: ["Tensor"],
    outputs: ["Tensor"],
    allocations: ["Allocation"],
    slices: ["Slice"],
    steps: ["Step"],
    workspaceLowerBound: "ulong",
    states: ["State"],
    length: "none",
    nextLength: "none",
    prologue: ["Step"],
    seed: "none",
    run: "none",
  },
  Target: {
    name: "string",
    kind: "string",
    plugin: "string",
    device: "string",
    attributes: "string",
    shares: "none",
  },
  Module: { target: "uint", payload: "uint", features: ["string"] },
  Symbol: { name: "string", min: "long", max: "long", isOpen: "byte" },
  Dim: { code: ["DimInstruction"] },
  Tensor: {
    name: "string",
    dtype: "string",
    shape: ["uint"],
    largestShape: ["uint"],
    reason: "string",
  },
  Allocation: { kind: "byte", index: "uint", bytes: "ulong", target: "none", grows: "byte" },
  State: { tensor: "Tensor", current: "uint", next: "uint", grows: "byte" },
  Step: { kind: "byte", action: "Action", label: "string", origin: "string" },
  Launch: {
    module: "uint",
    entry: "uint",
    arguments: ["Argument"],
    scalars: ["uint"],
    grid: ["uint"],
    scratch: "none",
  },
  Copy: { source: "uint", destination: "uint", offset: "none" },
  ReadDim: { symbol: "uint", source: "uint" },
  SetDims: { symbols: ["uint"], values: ["uint"] },
  Jump: { condition: "uint", distance: "int" },
  Swap: { first: "uint", second: "uint" },
  Check: { holds: "uint", message: "string", shown: ["uint"] },
  Deliver: { source: "uint", output: "uint" },
  WriteDim: { value: "uint", destination: "uint" },
};
const ACTIONS = "None Launch Copy ReadDim SetDims Jump Swap Check Deliver WriteDim".split(" ");
const ALLOCATIONS = ["input", "output", "constant", "workspace", "state"];

const uint = (view, at) => view.getUint32(at, true);
const int = (view, at) => view.getInt32(at, true);
const long = (view, at) => view.getBigInt64(at, true);
const ulong = (view, at) => Number(view.getBigUint64(at, true));
const readExtent = (view, at) => ({
  offset: ulong(view, at),
  bytes: ulong(view, at + 8),
  expected: view.getBigUint64(at + 16, true),
});

// What lies in place: its size, its reader, and its value when it is absent.
const INLINE = {
  byte: [1, (view, at) => view.getUint8(at), 0],
  uint: [4, uint, 0],
  int: [4, int, 0],
  none: [4, int, -1],
  long: [8, long, 0n],
  ulong: [8, ulong, 0],
  Blob: [24, readExtent],
  DimInstruction: [16, (view, at) => ({ op: uint(view, at), operand: long(view, at + 8) })],
  Slice: [
    16,
    (view, at) => ({
      offset: ulong(view, at),
      allocation: uint(view, at + 8),
      bytes: uint(view, at + 12),
    }),
  ],
  Argument: [8, (view, at) => ({ slice: uint(view, at), written: view.getUint8(at + 4) !== 0 })],
};

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

function readValue(view, at, type) {
  if (!Array.isArray(type) && type in INLINE) return INLINE[type][1](view, at);
  const start = at + uint(view, at);
  if (type === "string") {
    const first = view.byteOffset + start + 4;
    return decoder.decode(new Uint8Array(view.buffer, first, uint(view, start)));
  }
  if (!Array.isArray(type)) return readTable(view, start, type);
  const stride = INLINE[type[0]]?.[0] ?? 4;
  const item = (_, i) => readValue(view, start + 4 + i * stride, type[0]);
  return Array.from({ length: uint(view, start) }, item);
}

function readTable(view, at, name) {
  const slots = at - int(view, at);
  const table = {};
  Object.entries(TABLES[name]).forEach(([field, type], number) => {
    const slot = 4 + 2 * number;
    const offset = slot < view.getUint16(slots, true) ? view.getUint16(slots + slot, true) : 0;
    if (type === "Action") type = table.kind = ACTIONS[table.kind];
    if (offset !== 0) table[field] = readValue(view, at + offset, type);
    else table[field] = Array.isArray(type) ? [] : type === "string" ? "" : INLINE[type]?.[2];
  });
  if (name === "Allocation") table.kind = ALLOCATIONS[table.kind];
  return table;
}

/** Gives the programs, and `blob(index)`, which verifies one and gives it as a view of `bytes`. */
export function readArtifact(bytes) {
  const header = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (bytes.length < HEADER_BYTES || MAGIC.some((byte, i) => bytes[i] !== byte)) {
    throw new Error("the model's file is no Tenon artifact; serve the .tenon file of the export");
  }
  if (ulong(header, 8) > FORMAT_VERSION) {
    throw new Error("the model's file is newer than these scripts; export the model again");
  }
  const verified = ({ offset, bytes: count, expected }) => {
    const part = bytes.subarray(offset, offset + count);
    if (checksum(part) === expected) return part;
    throw new Error("the model's file is damaged (it fails a checksum); copy or export it again");
  };
  const last = HEADER_BYTES - 8;
  verified({ offset: 0, bytes: last, expected: header.getBigUint64(last, true) });
  if (ulong(header, 16) !== bytes.length) {
    throw new Error(
      `the model's file has ${bytes.length} bytes of ${ulong(header, 16)}; copy it again`,
    );
  }
  const metadata = verified(readExtent(header, 24));
  const view = new DataView(metadata.buffer, metadata.byteOffset, metadata.length);
  const { programs, blobs } = readValue(view, 0, "Artifact");
  return { programs, blob: (index) => verified(blobs[index]) };
}
