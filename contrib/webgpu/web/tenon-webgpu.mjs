// The runtime half of `webgpu`, for browsers. payload.h describes the kernels. The export appends
// MOVE_BYTES, the text of move_bytes.wgsl.

const PAYLOAD_FORMAT = 2;
const UNIFORM_BINDING = 255;
const UNIFORM_WORDS = 64;
const LAUNCHES_PER_SUBMISSION = 256;
// By the name under which a program requires it.
const LIMITS = {
  "max-threads": ["maxComputeInvocationsPerWorkgroup", "maxComputeWorkgroupSizeX"],
  "max-shared-bytes": ["maxComputeWorkgroupStorageSize"],
  "max-buffers": ["maxStorageBuffersPerShaderStage"],
  "max-allocation": ["maxStorageBufferBindingSize", "maxBufferSize"],
};

const wholeWords = (bytes) => Math.max(Math.ceil(bytes / 4), 1) * 4;
const unsupported = (message) => new DOMException(message, "NotSupportedError");

// The layout is that of sdk::KernelImages.
function readKernels(payload) {
  const view = new DataView(payload.buffer, payload.byteOffset);
  let at = 0;
  const number = () => Number(view.getBigUint64((at += 8) - 8, true));
  const text = (bytes = number()) => new TextDecoder().decode(payload.subarray(at, (at += bytes)));
  if (number() !== PAYLOAD_FORMAT) {
    throw new Error("the model's code is newer than these scripts; export the model again");
  }
  const signatures = Array.from({ length: number() }, () => Array.from({ length: 5 }, number));
  const sources = Array.from({ length: number() }, () => [text(), text()][1]);
  return sources.map((code, i) => ({ code, hasFaultFlag: signatures[i][2] !== 0 }));
}

class Device {
  #gpu;
  #mover;
  #uniforms;
  #fault;
  #mayHaveFaulted = false;
  // What is not yet submitted: commands, their dims, and buffers that only they still need.
  #encoder = null;
  #pass = null;
  #words = new Int32Array(UNIFORM_WORDS * LAUNCHES_PER_SUBMISSION);
  #launches = 0;
  #retired = [];

  static async open(features) {
    const adapter = await globalThis.navigator?.gpu?.requestAdapter({
      powerPreference: "high-performance",
    });
    if (!adapter) {
      throw unsupported(
        globalThis.navigator?.gpu
          ? "WebGPU has no adapter here"
          : "WebGPU is absent; it needs a browser that has it, and https or localhost",
      );
    }
    for (const [name, needed] of features.map((feature) => feature.split("="))) {
      const most = Math.min(...(LIMITS[name] ?? []).map((limit) => adapter.limits[limit]));
      if (Number(needed) <= most) continue;
      throw unsupported(`the GPU is too small for this code; compile it with ${name} = ${most}`);
    }
    const names = Object.values(LIMITS).flat();
    const requiredLimits = Object.fromEntries(names.map((name) => [name, adapter.limits[name]]));
    const device = new Device(await adapter.requestDevice({ requiredLimits }));
    device.#mover = await device.compile(MOVE_BYTES);
    return device;
  }

  constructor(gpu) {
    this.#gpu = gpu;
    this.#watchForErrors();
    const usage = GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST;
    this.#uniforms = gpu.createBuffer({ size: this.#words.byteLength, usage });
    this.#fault = { memory: this.allocate(4), offset: 0, bytes: 4 };
  }

  compile(code) {
    const compute = { module: this.#gpu.createShaderModule({ code }), entryPoint: "main" };
    return this.#gpu.createComputePipelineAsync({ layout: "auto", compute });
  }

  allocate(bytes) {
    const { maxStorageBufferBindingSize, maxBufferSize } = this.#gpu.limits;
    const most = Math.min(maxStorageBufferBindingSize, maxBufferSize, 2 ** 31);
    if (bytes > most) {
      throw unsupported(`a tensor takes ${bytes} bytes, and this GPU allows ${most}`);
    }
    const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    return this.#gpu.createBuffer({ size: wholeWords(bytes), usage: STORAGE | COPY_SRC | COPY_DST });
  }

  free(memory) {
    this.#retired.push(memory);
  }

  write(to, bytes) {
    if (bytes.length === 0) return;
    if (to.offset % 4 === 0 && bytes.length % 4 === 0) {
      // The queue writes before it runs what is submitted later.
      this.#submit();
      return this.#gpu.queue.writeBuffer(to.memory, to.offset, bytes);
    }
    const padded = new Uint8Array(wholeWords(bytes.length));
    padded.set(bytes);
    const staging = this.allocate(padded.length);
    this.#gpu.queue.writeBuffer(staging, 0, padded);
    this.#moveBytes({ ...to, bytes: bytes.length }, staging, 0);
  }

  copy(to, from) {
    if (to.memory !== from.memory && (to.offset | from.offset | from.bytes) % 4 === 0) {
      return this.#commands().copyBufferToBuffer(from.memory, from.offset, to.memory, to.offset, from.bytes);
    }
    const staging = this.allocate((from.offset % 4) + from.bytes);
    this.#copyWordsAround(from, staging);
    this.#moveBytes(to, staging, from.offset % 4);
  }

  async read(from) {
    const skipped = from.offset % 4;
    const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
    const staging = this.#gpu.createBuffer({ size: wholeWords(skipped + from.bytes), usage });
    this.#copyWordsAround(from, staging);
    this.#submit();
    try {
      await staging.mapAsync(GPUMapMode.READ);
      return new Uint8Array(staging.getMappedRange().slice(skipped, skipped + from.bytes));
    } finally {
      staging.destroy();
    }
  }

  launch({ pipeline, hasFaultFlag }, buffers, dims, grid) {
    if (this.#launches === LAUNCHES_PER_SUBMISSION) this.#submit();
    const first = UNIFORM_WORDS * this.#launches++;
    this.#words.set(dims, first + 1);
    this.#mayHaveFaulted ||= hasFaultFlag;
    const entries = [...buffers, ...(hasFaultFlag ? [this.#fault] : [])].map((slice, binding) => ({
      binding,
      resource: { buffer: slice.memory, offset: slice.offset, size: wholeWords(slice.bytes) },
    }));
    const resource = { buffer: this.#uniforms, offset: 4 * first, size: 4 * UNIFORM_WORDS };
    entries.push({ binding: UNIFORM_BINDING, resource });
    this.#pass ??= this.#commands().beginComputePass();
    this.#pass.setPipeline(pipeline);
    const layout = pipeline.getBindGroupLayout(0);
    this.#pass.setBindGroup(0, this.#gpu.createBindGroup({ layout, entries }));
    this.#pass.dispatchWorkgroups(...grid);
  }

  async synchronize() {
    const reading = this.#mayHaveFaulted ? this.read(this.#fault) : [];
    if (this.#mayHaveFaulted) this.#commands().clearBuffer(this.#fault.memory);
    this.#mayHaveFaulted = false;
    this.#submit();
    const errors = [this.#gpu.popErrorScope(), this.#gpu.popErrorScope()];
    this.#watchForErrors();
    const [flag, invalid, full] = await Promise.all([reading, ...errors]);
    if (full ?? invalid) throw new Error(`WebGPU failed: ${(full ?? invalid).message}`);
    if (flag[0]) throw new Error("an index is out of range; check the values of the inputs");
  }

  close() {
    this.#gpu.destroy();
  }

  #watchForErrors() {
    this.#gpu.pushErrorScope("out-of-memory");
    this.#gpu.pushErrorScope("validation");
  }

  // The encoder, outside any pass.
  #commands() {
    this.#pass?.end();
    this.#pass = null;
    return (this.#encoder ??= this.#gpu.createCommandEncoder());
  }

  #copyWordsAround({ memory, offset }, staging) {
    this.#commands().copyBufferToBuffer(memory, offset - (offset % 4), staging, 0, staging.size);
  }

  // It takes over `staging`.
  #moveBytes(to, staging, first) {
    const whole = (memory) => ({ memory, offset: 0, bytes: memory.size });
    const groups = Math.ceil((to.bytes / 4 + 2) / 64);
    const grid = [Math.min(groups, 4096), Math.ceil(groups / 4096), 1];
    const buffers = [whole(staging), whole(to.memory)];
    this.launch({ pipeline: this.#mover }, buffers, [first, to.offset, to.bytes], grid);
    this.free(staging);
  }

  #submit() {
    if (this.#encoder !== null) {
      const { queue } = this.#gpu;
      queue.writeBuffer(this.#uniforms, 0, this.#words, 0, UNIFORM_WORDS * this.#launches);
      queue.submit([this.#commands().finish()]);
    }
    this.#encoder = null;
    this.#launches = 0;
    for (const buffer of this.#retired.splice(0)) buffer.destroy();
  }
}

export default async function open({ payloads, features, device: shared }) {
  const device = shared ?? (await Device.open(features));
  const compile = async ({ code, hasFaultFlag }) => ({
    pipeline: await device.compile(code),
    hasFaultFlag,
  });
  const modules = await Promise.all(
    payloads.map((payload) => Promise.all(readKernels(payload).map(compile))),
  );
  return {
    device,
    launch: ({ module, entry, buffers, scalars, grid }) =>
      device.launch(modules[module][entry], buffers, scalars.map(Number), grid),
    close: () => device.close(),
  };
}

