// One thread's instances of the kernels, and its part in a launch.
import math from "./tenon-llvm-math.mjs";

// The words of the block through which threads share a launch. The first three change as it runs.
export const UNCLAIMED = 0;
export const UNFINISHED = 16;
export const OUTCOME = 17;
export const MODULE = 32;
export const ENTRY = 33;
export const TASKS = 34;
export const SHARES = 35;
export const SLICES = 36;
export const SCALARS = 37;
export const CONTROL_WORDS = 48;

export const [SUCCEEDED, OUT_OF_RANGE, TRAPPED] = [0, 1, 2];

export class Thread {
  /** `modules` are {code, data}, the second an address; `stack` is that of the stack's top. */
  static async create({ memory, modules, control, stack, scratch }) {
    const address = (value, mutable) => new WebAssembly.Global({ value: "i32", mutable }, value);
    const thread = new Thread();
    thread.memory = memory;
    thread.scratch = scratch;
    thread.control = control;
    thread.stack = stack;
    thread.stackPointer = address(stack, true);
    thread.kernels = [];
    for (const { code, data } of modules) {
      const { exports } = await WebAssembly.instantiate(code, {
        env: {
          ...math,
          memory,
          __memory_base: address(data, false),
          __stack_pointer: thread.stackPointer,
          __table_base: address(0, false),
          __indirect_function_table: new WebAssembly.Table({ initial: 0, element: "anyfunc" }),
        },
      });
      exports.__wasm_apply_data_relocs?.();
      thread.kernels.push(exports);
    }
    return thread;
  }

  get words() {
    // A view is empty once memory that is not shared has grown.
    if (!this.view?.length) this.view = new Int32Array(this.memory.buffer, this.control, CONTROL_WORDS);
    return this.view;
  }

  /** Runs shares of the launch until none is unclaimed. */
  work() {
    const { words } = this;
    for (let left; (left = Atomics.load(words, UNCLAIMED)) > 0; ) {
      if (Atomics.compareExchange(words, UNCLAIMED, left, left - 1) !== left) continue;
      // Only now is the launch known: it cannot end before this share does.
      const share = words[SHARES] - left;
      const bound = (number) => BigInt(Math.floor(((words[TASKS] >>> 0) * number) / words[SHARES]));
      const kernel = this.kernels[words[MODULE]][`kernel_${words[ENTRY]}`];
      try {
        if (!kernel(words[SLICES], words[SCALARS], this.scratch, bound(share), bound(share + 1))) {
          Atomics.or(words, OUTCOME, OUT_OF_RANGE);
        }
      } catch {
        this.stackPointer.value = this.stack;
        Atomics.or(words, OUTCOME, TRAPPED);
      }
      Atomics.sub(words, UNFINISHED, 1);
    }
  }
}
