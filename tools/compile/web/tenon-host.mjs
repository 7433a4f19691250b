// The host's memory, which is a WebAssembly.Memory. It has the methods of a device.

const PAGE_BYTES = 1 << 16;
const MOST_PAGES = 1 << 16;
const ALIGNMENT = 64;

export class Host {
  // Free ranges as [start, end), in order. The last has no end, and the first page stays unused.
  #free = [[PAGE_BYTES, Infinity]];
  #sizes = new Map();

  /** With more than one thread, the memory is shared. */
  constructor(threads) {
    this.threads = threads;
    this.memory = new WebAssembly.Memory({ initial: 1, maximum: MOST_PAGES, shared: threads > 1 });
  }

  /** Gives an address. Views of the memory's buffer are stale afterwards. */
  allocate(bytes) {
    const size = Math.max(Math.ceil(bytes / ALIGNMENT), 1) * ALIGNMENT;
    const index = this.#free.findIndex(([start, end]) => end - start >= size);
    const address = this.#free[index][0];
    // A page to spare keeps addresses from wrapping.
    const pages = Math.ceil((address + size) / PAGE_BYTES);
    if (pages >= MOST_PAGES) {
      throw new RangeError(
        "the model needs more than WebAssembly's 4 GiB; give smaller inputs, or quantise it",
      );
    }
    const lacking = pages - this.memory.buffer.byteLength / PAGE_BYTES;
    if (lacking > 0) this.memory.grow(lacking);
    this.#free[index][0] += size;
    this.#sizes.set(address, size);
    return address;
  }

  free(address) {
    const range = [address, address + this.#sizes.get(address)];
    this.#sizes.delete(address);
    const merged = [];
    for (const next of [...this.#free, range].sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
      if (merged.at(-1)?.[1] === next[0]) merged.at(-1)[1] = next[1];
      else merged.push(next);
    }
    this.#free = merged;
  }

  /** Gives a view, and no copy. */
  read({ memory, offset, bytes }) {
    return new Uint8Array(this.memory.buffer, memory + offset, bytes);
  }

  write(to, bytes) {
    this.read(to).set(bytes);
  }

  copy(to, from) {
    this.write(to, this.read(from));
  }

  synchronize() {}
}
