// Loads the first variant of an artifact that can run here. tenon-model.d.mts describes the API.
import { readArtifact } from "./tenon-artifact.mjs";
import { Dims } from "./tenon-dims.mjs";
import { Host } from "./tenon-host.mjs";
import { describePort } from "./tenon-ports.mjs";
import { Session } from "./tenon-session.mjs";
import { readBytes, usableThreads } from "./tenon-system.mjs";

const OPTIONS = ["source", "variant", "threads", "seed"];
const MOST_THREADS = 1024;

class Model {
  #session;
  #backends;
  #turn = Promise.resolve();

  constructor(program, session, backends, facts) {
    this.#session = session;
    this.#backends = backends;
    this.inputs = program.inputs.map((port) => describePort(port, session.dims));
    this.outputs = program.outputs.map((port) => describePort(port, session.dims));
    this.targets = program.targets.filter((_, i) => backends[i]).map(({ name }) => name);
    Object.assign(this, facts);
  }

  // Calls take turns, in order.
  #enqueue(work) {
    const result = this.#turn.then(() => {
      if (this.#session === null) throw new Error("the model is disposed of; load it again");
      return work(this.#session);
    });
    this.#turn = result.catch(() => {});
    return result;
  }

  run(inputs = {}) {
    // The caller may reuse its arrays as soon as this returns.
    const copied = Object.entries(inputs).map(([name, tensor]) => {
      const { data, shape } = tensor ?? {};
      const own = data?.BYTES_PER_ELEMENT ? Uint8Array.prototype.slice.call(data) : data;
      return [name, { data: own, shape: shape?.slice?.() }];
    });
    return this.#enqueue((session) => session.run(Object.fromEntries(copied)));
  }

  reset() {
    return this.#enqueue((session) => session.reset());
  }

  rewind(length) {
    return this.#enqueue((session) => session.rewind(length));
  }

  get length() {
    return this.#session?.length ?? 0;
  }

  dispose() {
    this.#turn = this.#turn.then(() => {
      for (const backend of this.#backends) backend?.close();
      this.#backends = [];
      this.#session = null;
    });
    return this.#turn;
  }
}

// What the target's script needs to load its modules.
function requestFor(program, index, blob, host, device) {
  const dims = new Dims(program);
  const modules = program.modules.filter(({ target }) => target === index);
  const scratchBytes = program.steps.reduce((most, { action: { scratch = -1 } }) => {
    return scratch === -1 ? most : Math.max(most, dims.get(program.slices[scratch].bytes));
  }, 0);
  return {
    attributes: JSON.parse(program.targets[index].attributes || "{}"),
    payloads: modules.map(({ payload }) => blob(payload)),
    features: [...new Set(modules.flatMap(({ features }) => features))],
    host,
    scratchBytes,
    device,
  };
}

async function loadVariant(program, blob, scripts, options, facts) {
  const { targets, modules, allocations } = program;
  const isUsed = (index) =>
    [...modules, ...allocations].some(({ target }) => target === index) ||
    modules.some(({ target }) => targets[target].shares === index);
  const worksOnHost = modules.some(({ target }) => targets[target].device === "cpu");
  const host = new Host(worksOnHost ? await usableThreads(options.threads) : 1);
  const backends = [];
  try {
    // A device is opened before the targets that share it.
    const order = [...targets.keys()].sort((a, b) => targets[a].shares - targets[b].shares);
    for (const index of order.filter(isUsed)) {
      const { kind, shares } = targets[index];
      if (!Object.hasOwn(scripts, kind)) {
        throw new Error(`these scripts lack the target ${kind}; export the model again`);
      }
      const request = requestFor(program, index, blob, host, backends[shares]?.device);
      backends[index] = await scripts[kind](request);
    }
    const session = new Session(program, blob, host, backends, options.seed);
    await session.synchronize();
    return new Model(program, session, backends, { ...facts, threads: host.threads });
  } catch (error) {
    for (const backend of backends) backend?.close();
    throw error;
  }
}

function checkRange(options, name, least, most) {
  const value = options[name];
  if (value === undefined || (Number.isInteger(value) && value >= least && value <= most)) return;
  throw new RangeError(`the option '${name}' must be from ${least} to ${most}, not ${value}`);
}

/** `scripts` has each target's `open` by its kind. */
export async function loadModel(url, scripts, options) {
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown !== undefined) {
    throw new TypeError(`there is no option '${unknown}'; the options are ${OPTIONS.join(", ")}`);
  }
  checkRange(options, "threads", 1, MOST_THREADS);
  checkRange(options, "seed", 0, 2 ** 31 - 1);
  const { programs, blob } = readArtifact(await readBytes(options.source ?? url));
  checkRange(options, "variant", 0, programs.length - 1);
  const skipped = [];
  for (const [variant, program] of programs.entries()) {
    if (variant !== (options.variant ?? variant)) continue;
    try {
      return await loadVariant(program, blob, scripts, options, { variant, skipped });
    } catch (error) {
      // Any other failure, such as a full device, must not quietly move the work elsewhere.
      if (error.name !== "NotSupportedError") throw error;
      skipped.push({ variant, reason: error.message });
    }
  }
  const reasons = skipped.map(({ variant, reason }) => `\n  variant ${variant}: ${reason}`);
  throw new DOMException(`the model cannot run here:${reasons.join("")}`, "NotSupportedError");
}
