// Replays a program's steps, and owns its memory and its state.
import { Dims } from "./tenon-dims.mjs";
import { bindInputs, countOf, typeOf } from "./tenon-ports.mjs";

const HOST = -1;
const GREATEST_SEED = 2 ** 31 - 1;

export class Session {
  #program;
  #host;
  // By target: what its script's `open` gave.
  #backends;
  // By module: its position among its target's.
  #ordinals;
  // By allocation: {owner, memory, bytes}, where the owner is the host or a device.
  #blocks;
  // By slice: the one whose memory it has, since steps and runs swap them.
  #holders;
  #seed;
  #runs = 0;
  // The state's sizes, unless it is new.
  #stateSizes = null;
  #overwritesState;
  #isSpoilt = false;
  length = 0;

  constructor(program, blob, host, backends, seed) {
    this.#program = program;
    this.#host = host;
    this.#backends = backends;
    this.#seed = seed ?? Math.floor(Math.random() * GREATEST_SEED);
    this.dims = new Dims(program);
    const counts = program.targets.map(() => 0);
    this.#ordinals = program.modules.map(({ target }) => counts[target]++);
    this.#holders = program.slices.map((_, slice) => slice);
    this.#blocks = program.allocations.map(({ kind, index, bytes, target, grows }) => {
      const block = { owner: target === HOST ? host : backends[target].device, bytes: -1 };
      if (kind !== "input" && kind !== "output" && !grows) this.#grow(block, bytes);
      if (kind === "constant") block.owner.write({ ...block, offset: 0 }, blob(index));
      return block;
    });
    const kept = program.states.filter(({ grows }) => !grows).map(({ current }) => current);
    this.#overwritesState = program.steps.some(({ action }) => {
      const written = (action.arguments ?? []).filter((each) => each.written);
      const { destination, first, second } = action;
      const slices = [...written.map(({ slice }) => slice), destination, first, second];
      return slices.some((slice) => kept.includes(slice));
    });
    this.reset();
  }

  reset() {
    for (const { current, grows } of this.#program.states) {
      const block = this.#blocks[this.#program.slices[this.#holders[current]].allocation];
      if (!grows) block.owner.write({ ...block, offset: 0 }, new Uint8Array(block.bytes));
    }
    this.#stateSizes = null;
    this.#isSpoilt = false;
    this.length = 0;
  }

  rewind(length) {
    const plain = this.#program.states.find(({ grows }) => !grows);
    if (plain) {
      throw new Error(`the state '${plain.tensor.name}' keeps no history; reset the model instead`);
    }
    if (!Number.isInteger(length) || length < 0 || length > this.length) {
      throw new RangeError(`cannot rewind to ${length} positions: the state holds ${this.length}`);
    }
    if (length === 0) this.reset();
    this.length = length;
  }

  async run(inputs) {
    const { steps, outputs, states } = this.#program;
    if (this.#isSpoilt) throw new Error("a run failed after it had changed the state; reset it");
    const results = this.#start(inputs);
    const stateSizes = states.flatMap(({ tensor }) => this.#shapeOf(tensor.shape)).join(", ");
    if (stateSizes !== (this.#stateSizes ?? stateSizes)) {
      throw new RangeError("these inputs change the size of the state; reset the model first");
    }
    this.#isSpoilt = this.#overwritesState;
    try {
      for (let i = 0; i < steps.length; ) {
        const outcome = this.#perform(steps[i], results);
        if (outcome instanceof Promise) await outcome;
        i += typeof outcome === "number" ? outcome : 1;
      }
    } catch (error) {
      // What the devices report of this run must not be taken for the next one's.
      await this.synchronize().catch(() => {});
      throw error;
    }
    await this.synchronize();
    for (const { current, next } of states) this.#swap(current, next);
    if (this.#program.length !== -1) {
      this.length = Math.max(this.dims.get(this.#program.nextLength), 0);
    }
    this.#stateSizes = stateSizes;
    this.#isSpoilt = false;
    return Object.fromEntries(outputs.map((port, i) => [port.name, this.#result(port, results[i])]));
  }

  async synchronize() {
    for (const backend of this.#backends) await backend?.device?.synchronize();
  }

  // Binds the dims, and makes room for the ports. Gives where each output will lie.
  #start(inputs) {
    const { length, seed, run, prologue, allocations, outputs } = this.#program;
    if (length !== -1) this.dims.set(length, this.length);
    if (seed !== -1) this.dims.set(seed, this.#seed);
    if (run !== -1) this.dims.set(run, this.#runs++ & GREATEST_SEED);
    const given = bindInputs(this.#program, this.dims, inputs);
    for (const step of prologue) this.#perform(step);
    const results = [];
    allocations.forEach(({ kind, index }, allocation) => {
      const block = this.#blocks[allocation];
      if (kind === "input") {
        this.#grow(block, given[index].length);
        this.#host.write({ ...block, offset: 0 }, given[index]);
      } else if (kind === "output") {
        const port = outputs[index];
        const room = this.#shapeOf(port.largestShape.length > 0 ? port.largestShape : port.shape);
        if (room.some((size) => size < 0)) {
          throw new RangeError(`the output '${port.name}' would have a negative size`);
        }
        this.#grow(block, countOf(room) * typeOf(port).Elements.BYTES_PER_ELEMENT);
        results[index] = block;
      }
    });
    return results;
  }

  // `source` is a block of the host's, or the bytes that a step delivered.
  #result(port, source) {
    const shape = this.#shapeOf(port.shape);
    const data = new (typeOf(port).Elements)(countOf(shape));
    const bytes = data.byteLength;
    const isBlock = bytes > 0 && !(source instanceof Uint8Array);
    if (isBlock) source = this.#host.read({ memory: source.memory, offset: 0, bytes });
    if (bytes > 0) new Uint8Array(data.buffer).set(source);
    return { data, shape };
  }

  #shapeOf(dims) {
    return dims.map((dim) => this.dims.get(dim));
  }

  // Gives a jump's distance, or a promise if the step waits for a device.
  #perform(step, results) {
    const { action } = step;
    switch (step.kind) {
      case "Launch":
        return this.#launch(step);
      case "Copy":
        return this.#copy(action);
      case "ReadDim":
        return this.#withBytes(this.#resolve(action.source), (bytes) => {
          const value = new DataView(bytes.buffer, bytes.byteOffset).getBigInt64(0, true);
          this.dims.set(action.symbol, value);
        });
      case "WriteDim": {
        const { buffer } = BigInt64Array.of(this.dims.exact(action.value));
        return this.#host.write(this.#resolve(action.destination), new Uint8Array(buffer));
      }
      case "SetDims":
        return action.values
          .map((dim) => this.dims.exact(dim))
          .forEach((value, i) => this.dims.set(action.symbols[i], value));
      case "Jump":
        return this.dims.get(action.condition) > 0 ? action.distance : 1;
      case "Swap":
        return this.#swap(action.first, action.second);
      case "Deliver":
        return this.#withBytes(this.#resolve(action.source), (bytes) => {
          results[action.output] = bytes.slice();
        });
      default:
        return this.#check(step);
    }
  }

  #launch({ action, label, origin }) {
    const grid = [0, 1, 2].map((i) => (i < action.grid.length ? this.dims.get(action.grid[i]) : 1));
    if (grid.some((size) => size <= 0)) return;
    try {
      this.#backends[this.#program.modules[action.module].target].launch({
        module: this.#ordinals[action.module],
        entry: action.entry,
        buffers: action.arguments.map(({ slice }) => this.#resolve(slice)),
        scalars: action.scalars.map((dim) => this.dims.exact(dim)),
        grid,
        scratch: action.scratch === -1 ? null : this.#resolve(action.scratch),
      });
    } catch (cause) {
      const node = origin && ` of node '${origin}'`;
      throw new Error(`the step '${label}'${node} failed: ${cause.message}`, { cause });
    }
  }

  #copy({ source, destination, offset }) {
    const from = this.#resolve(source);
    if (from.bytes === 0) return;
    const skipped = offset === -1 ? 0 : this.dims.get(offset);
    const whole = this.#resolve(destination, skipped);
    if (skipped + from.bytes > whole.bytes) throw new RangeError("a copy does not fit its buffer");
    const to = { ...whole, offset: whole.offset + skipped, bytes: from.bytes };
    if (to.owner !== from.owner) return this.#withBytes(from, (bytes) => to.owner.write(to, bytes));
    if (to.memory !== from.memory || to.offset !== from.offset) to.owner.copy(to, from);
  }

  #withBytes(slice, use) {
    const bytes = slice.bytes === 0 ? new Uint8Array() : slice.owner.read(slice);
    return bytes instanceof Promise ? bytes.then(use) : use(bytes);
  }

  #check({ action, origin }) {
    if (this.dims.get(action.holds) > 0) return;
    const shown = action.shown.map((dim) => this.dims.exact(dim));
    const message = action.message.replaceAll("{}", (gap) => shown.shift() ?? gap);
    throw new RangeError(`the node '${origin}' ${message}`);
  }

  #swap(first, second) {
    [this.#holders[first], this.#holders[second]] = [this.#holders[second], this.#holders[first]];
  }

  #resolve(slice, kept = 0) {
    const bytes = this.dims.get(this.#program.slices[slice].bytes);
    const { allocation, offset } = this.#program.slices[this.#holders[slice]];
    const block = this.#blocks[allocation];
    if (this.#program.allocations[allocation].grows) this.#grow(block, bytes, kept);
    if (bytes < 0 || offset + bytes > block.bytes) {
      throw new RangeError(`a buffer of ${bytes} bytes does not fit in ${block.bytes} bytes`);
    }
    return { owner: block.owner, memory: block.memory, offset, bytes };
  }

  // Room to spare keeps a size that creeps up from allocating every time.
  #grow(block, bytes, kept = 0) {
    if (bytes <= block.bytes) return;
    const { owner, memory } = block;
    const spare = owner === this.#host ? Math.ceil(block.bytes * 1.25) : 0;
    const room = Math.max(bytes, spare);
    const larger = owner.allocate(room);
    const part = { offset: 0, bytes: Math.min(kept, block.bytes) };
    if (part.bytes > 0) owner.copy({ ...part, memory: larger }, { ...part, memory });
    if (memory !== undefined) owner.free(memory);
    Object.assign(block, { memory: larger, bytes: room });
  }
}
