// The runtime half of `llvm -mtriple=wasm32`: loads WebAssembly modules, and launches their kernels.
import * as block from "./tenon-llvm-thread.mjs";
import { startWorker } from "./tenon-system.mjs";

const PAYLOAD_FORMAT = 1n;
// The format, the number of kernels and the module's size.
const PAYLOAD_HEADER_BYTES = 24;
const STACK_BYTES = 1 << 20;
// Of a TenonSlice.
const SLICE_WORDS = 6;
const SHARES_PER_THREAD = 4;
// "env", "memory" and the kind of the import. The flags of its limits follow.
const MEMORY_IMPORT = [...new TextEncoder().encode("\x03env\x06memory\x02")];
const IS_SHARED = 2;

// The first number of the section that says what a position-independent module needs.
function dataBytes(code) {
  const section = new Uint8Array(WebAssembly.Module.customSections(code, "dylink.0")[0]);
  let bytes = 0;
  for (let i = 2, scale = 1; ; ++i, scale *= 128) {
    bytes += (section[i] & 127) * scale;
    if (section[i] < 128) return bytes;
  }
}

async function loadModule(payload, features, host) {
  if (new DataView(payload.buffer, payload.byteOffset).getBigUint64(0, true) !== PAYLOAD_FORMAT) {
    throw new Error("the model's code is newer than these scripts; export the model again");
  }
  const bytes = payload.slice(PAYLOAD_HEADER_BYTES);
  if (!WebAssembly.validate(bytes)) {
    throw new DOMException(
      `this JavaScript engine lacks one of WebAssembly's features ${features.join(", ")}`,
      "NotSupportedError",
    );
  }
  if (host.threads > 1) {
    // Kernels never synchronise, so the same code serves both kinds of memory.
    const at = bytes.findIndex((_, i) => MEMORY_IMPORT.every((byte, j) => bytes[i + j] === byte));
    bytes[at + MEMORY_IMPORT.length] |= IS_SHARED;
  }
  const code = await WebAssembly.compile(bytes);
  return { code, data: host.allocate(dataBytes(code)) };
}

export default async function open({ payloads, features, host, scratchBytes }) {
  const modules = [];
  for (const payload of payloads) modules.push(await loadModule(payload, features, host));
  const control = host.allocate(4 * block.CONTROL_WORDS);
  const setups = Array.from({ length: host.threads }, (_, worker) => ({
    memory: host.memory,
    modules,
    control,
    stack: host.allocate(STACK_BYTES) + STACK_BYTES,
    scratch: worker === 0 ? 0 : host.allocate(scratchBytes),
  }));
  const thread = await block.Thread.create(setups[0]);
  const script = new URL("./tenon-llvm-worker.mjs", import.meta.url);
  const workers = await Promise.all(setups.slice(1).map((setup) => startWorker(script, setup)));
  const room = { address: host.allocate(0), bytes: 0 };

  // Gives the addresses of the slices and of the scalars.
  function writeArguments(buffers, scalars) {
    const sliceBytes = 4 * SLICE_WORDS * buffers.length;
    const bytes = sliceBytes + 8 * scalars.length;
    if (bytes > room.bytes) {
      const address = host.allocate(bytes);
      host.free(room.address);
      Object.assign(room, { address, bytes });
    }
    const slices = new Uint32Array(host.memory.buffer, room.address, sliceBytes / 4).fill(0);
    buffers.forEach((buffer, i) => (slices[i * SLICE_WORDS] = buffer.memory + buffer.offset));
    new BigInt64Array(host.memory.buffer, room.address + sliceBytes, scalars.length).set(scalars);
    return [room.address, room.address + sliceBytes];
  }

  function launch({ module, entry, buffers, scalars, grid: [tasks], scratch }) {
    const shares = workers.length === 0 ? 1 : Math.min(tasks, SHARES_PER_THREAD * host.threads);
    const launched = [module, entry, tasks, shares, ...writeArguments(buffers, scalars)];
    const { words } = thread;
    words.set(launched, block.MODULE);
    words[block.OUTCOME] = block.SUCCEEDED;
    words[block.UNFINISHED] = shares;
    thread.scratch = scratch === null ? 0 : scratch.memory + scratch.offset;
    Atomics.store(words, block.UNCLAIMED, shares);
    if (shares > 1) Atomics.notify(words, block.UNCLAIMED);
    thread.work();
    // A page's main thread may not sleep.
    while (Atomics.load(words, block.UNFINISHED) > 0);
    if (words[block.OUTCOME] & block.TRAPPED) throw new Error("its WebAssembly code trapped");
    if (words[block.OUTCOME] & block.OUT_OF_RANGE) {
      throw new Error("an index is out of range; check the values of the inputs");
    }
  }

  return { launch, close: () => workers.forEach((end) => end()) };
}
