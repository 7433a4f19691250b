// Joins the page's data (page.h) into the items that the views show: steps, inputs, outputs and
// buffers. Each has an `id`, a `kind`, a `name` and a `colour`. Names are keys of Maps alone.
"use strict";

const kTargetColours = 6;

class Program {
  // `described` is one program of the artifact, and `explained` the compiler's account of it.
  constructor(described, explained, data) {
    this.described = described;
    this.bench = data.bench;
    this.isExplained = Boolean(explained);
    this.isTimed = Boolean(data.bench?.profile);
    this.operators = new Map(Object.entries(data.compilation?.operators ?? {}));
    this.warnings = data.compilation?.warnings ?? [];
    this.regions = explained?.regions ?? [];
    this.refusals = explained?.refusals ?? [];

    const peaks = new Map(Object.entries(data.bench?.peaks ?? {}));
    const devices = new Map(Object.entries(described.devices ?? {}));
    this.targets = new Map(described.targets.map(({ name }, index) => [name, {
      name,
      colour: `target-${index % kTargetColours}`,
      form: explained?.targets[index],
      device: devices.get(name),
      peak: peaks.get(name),
    }]));

    this.inputs = described.inputs.map((port, index) => makePort("input", port, index));
    this.outputs = described.outputs.map((port, index) => makePort("output", port, index));
    this.slices = described.slices.map((slice, index) => this.makeSlice(slice, index));
    this.steps = described.steps.map((step, index) =>
      this.makeStep(step, index, explained?.steps[index], data.bench?.profile?.[index]));
    this.kernels = this.steps.filter((step) => step.action === "launch");
    this.buffers = this.slices.filter((slice) => slice.role === "workspace");

    this.connect();
    this.followLoops();
    this.indexNodes();
    const items = [...this.inputs, ...this.steps, ...this.outputs, ...this.slices];
    this.items = new Map(items.map((item) => [item.id, item]));
    this.totalWeight = sum(this.steps, (step) => this.weight(step));
  }

  // A step's time where that is known, and else its arithmetic.
  weight(step) { return this.isTimed ? step.ms : step.flops; }
  share(step) { return this.totalWeight > 0 ? this.weight(step) / this.totalWeight : 0; }
  formatWeight(weight) { return this.isTimed ? formatTime(weight) : formatFlops(weight); }

  makeSlice({ allocation, offset, bytes }, index) {
    const { kind: role, device, index: port } = this.described.allocations[allocation];
    return {
      id: `buffer-${index}`, kind: "buffer", name: `buffer ${index}`, colour: "neutral",
      role, device, allocation, offset, bytes, writers: [], readers: [],
      port: { input: this.inputs, output: this.outputs }[role]?.[port],
    };
  }

  makeStep(step, index, launch, timing) {
    const slicesAt = (indices) => [...new Set(indices)].map((each) => this.slices[each]);
    const reads = slicesAt(step.reads);
    const writes = slicesAt(step.writes);
    const moved = step.kind === "copy" || step.kind === "read_dim" ? reads : writes;
    const target = this.targets.get(step.target);
    const operations = launch?.operations ?? [];
    const nodes = new Set(operations.map((operation) => operation.origin)).add(step.origin);
    nodes.delete("");
    return {
      id: `step-${index}`, kind: "step", name: step.label || step.kind, index, action: step.kind,
      target, colour: step.kind === "launch" ? target.colour : "neutral",
      origin: step.origin, nodes: [...nodes], operations, launch, reads, writes,
      scratch: this.slices[step.scratch], to: step.to,
      result: operations.at(-1)?.type ?? formatBytes(sum(moved, (slice) => slice.bytes)),
      flops: timing?.flops ?? step.flops,
      bytes: timing?.bytes ?? sum([...reads, ...writes], (slice) => slice.bytes),
      ms: timing?.median_ms, timing, sources: [], users: [], loops: [], refusals: [],
    };
  }

  // Finds who feeds whom, and the steps between which each buffer is live.
  connect() {
    const feed = (source, user) => {
      if (source === user || user.sources.includes(source)) return;
      user.sources.push(source);
      source.users.push(user);
    };
    for (const step of this.steps) {
      for (const slice of step.action === "swap" ? step.writes : step.reads) {
        slice.readers.push(step);
        if (slice.role === "input") feed(slice.port, step);
        for (const writer of slice.writers) feed(writer, step);
      }
      for (const slice of [...step.writes, step.scratch].filter(Boolean)) {
        if (slice.writers.length === 0) slice.colour = step.colour;
        slice.writers.push(step);
        if (slice.role === "output") feed(step, slice.port);
      }
      if (step.scratch) step.scratch.isScratch = true;
      for (const slice of [...step.reads, ...step.writes, step.scratch].filter(Boolean)) {
        slice.first ??= step.index;
        slice.last = step.index;
      }
    }
  }

  // As in buffer assignment, what enters a loop, leaves it or is carried through it is live for the
  // whole of it, and two buffers that swap have one lifetime and one size.
  followLoops() {
    const cover = (buffers, spans) => {
      const first = least([...buffers, ...spans], (span) => span.first);
      const last = greatest([...buffers, ...spans], (span) => span.last);
      for (const buffer of buffers) Object.assign(buffer, { first, last });
    };
    let swaps = [];
    for (const step of this.steps) {
      if (step.action === "swap") swaps.push(step);
      if (step.action !== "jump" || step.to > step.index) continue;
      const loop = { first: step.to, last: step.index, origin: step.origin };
      for (const inner of this.steps.slice(loop.first, loop.last + 1)) inner.loops.push(loop);
      for (const buffer of this.buffers) {
        const overlaps = buffer.last >= loop.first && buffer.first <= loop.last;
        const isInside = buffer.first >= loop.first && buffer.last <= loop.last;
        if (overlaps && !isInside) cover([buffer], [loop]);
      }
      for (const { writes } of swaps) {
        cover(writes, [loop]);
        const bytes = greatest(writes, (buffer) => buffer.bytes);
        for (const buffer of writes) buffer.bytes = bytes;
      }
      swaps = [];
    }
  }

  indexNodes() {
    const uses = this.kernels.flatMap((step) => step.nodes.map((node) => ({ node, step })));
    const usesByNode = groupBy(uses, (use) => use.node);
    this.kernelsOf = (node) => (usesByNode.get(node) ?? []).map((use) => use.step);

    // The pieces of one node may be on several targets. A refusal is about those on later ones.
    const order = [...this.targets.keys()];
    for (const { target, reason, nodes } of this.refusals) {
      for (const node of nodes) {
        for (const step of this.kernelsOf(node)) {
          if (order.indexOf(step.target.name) <= order.indexOf(target)) continue;
          step.refusals.push({ target: this.targets.get(target), reason, node });
        }
      }
    }
  }

  // The items that hold every word of the query, and the model's nodes that do but are in no step.
  find(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const holdsAll = (texts) => {
      const text = texts.join("\n").toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const named = (node) => [node, this.operators.get(node)];
    const textsOf = (item) =>
      [item.name, item.target?.name, item.result, ...(item.nodes ?? []).flatMap(named)];
    const listed = new Set(this.steps.flatMap((step) => step.nodes));
    return {
      items: [...this.inputs, ...this.steps, ...this.outputs].filter((item) =>
        holdsAll(textsOf(item))),
      absent: [...this.operators.keys()].filter((node) =>
        !listed.has(node) && holdsAll(named(node))),
    };
  }
}

function makePort(kind, { name, dtype, shape }, index) {
  return {
    id: `${kind}-${index}`, kind, name, colour: "neutral",
    result: `${dtype}[${shape.join(", ")}]`, sources: [], users: [],
  };
}

// What lights up beside a selected item.
function relativesOf(item) {
  if (item.kind === "buffer") return [...item.writers, ...item.readers];
  if (item.kind !== "step") return [];
  return [...item.reads, ...item.writes, item.scratch].filter(Boolean);
}
