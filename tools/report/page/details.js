// All that is known of the selected item; with none, a summary of the program.
"use strict";

const table = (titles, rows) => html("table", {},
  html("thead", {}, html("tr", {}, titles.map((title) => html("th", {}, title)))),
  html("tbody", {}, rows.map((cells) =>
    html("tr", {}, cells.map((cell) => html("td", {}, cell))))));

const linksTo = (items) => html("div", { class: "names" }, items.map((item) =>
  link(item, item.kind === "step" ? `#${item.index} ${keepStart(item.name, 24)}` : item.name)));

function bufferLinks(slices) {
  const constants = slices.filter((slice) => slice.role === "constant");
  return html("div", { class: "names" },
    slices.filter((slice) => slice.role !== "constant").map((slice) =>
      link(slice.port ?? slice, `${slice.port?.name ?? slice.name} (${formatBytes(slice.bytes)})`)),
    constants.length > 0 &&
      html("span", {}, `constants (${formatBytes(sum(constants, (slice) => slice.bytes))})`));
}

function describeStep(program, step) {
  const { timing, launch } = step;
  const peak = step.target?.peak;
  const facts = [
    step.origin !== "" && step.operations.length === 0 && ["Node", step.origin],
    timing && ["Time", `${formatTime(step.ms)}, ${formatShare(program.share(step))} of the run`,
               timing.runs !== 1 && ` (${formatCount(timing.runs, "launch", "launches")})`],
    step.flops > 0 && ["Arithmetic", formatFlops(step.flops),
                       timing ? ` at ${formatNumber(timing.gflop_per_s)} GFLOP/s` : ""],
    step.bytes > 0 && ["Buffers", formatBytes(step.bytes),
                       timing ? ` at ${formatNumber(timing.gb_per_s)} GB/s` : ""],
    peak && step.flops > 0 && step.bytes > 0 &&
      ["Roofline", `${formatShare(timing.gflop_per_s / roofAt(peak, intensityOf(step)))} of the ` +
                   `${intensityOf(step) < ridgeOf(peak) ? "memory" : "arithmetic"} roof`],
    launch && launch.grid !== "[]" && ["Grid", launch.grid],
    step.loops.length > 0 && ["In the loop", step.loops.map((loop) => loop.origin).join(" of ")],
    step.to !== undefined &&
      ["Goes to", program.steps[step.to] ? linksTo([program.steps[step.to]]) : "the end"],
    step.reads.length > 0 && ["Reads", bufferLinks(step.reads)],
    step.writes.length > 0 && ["Writes", bufferLinks(step.writes)],
    step.scratch && ["Scratch", bufferLinks([step.scratch])],
    step.sources.length > 0 && ["After", linksTo(step.sources)],
    step.users.length > 0 && ["Feeds", linksTo(step.users)],
  ];
  const reasons = groupBy(step.refusals, ({ target, reason }) => `${target.name}: ${reason}`);
  return [facts, [
    [...reasons].map(([reason, refusals]) => html("p", { class: "reason" },
      html("span", { class: "declined" }, "▲"), ` Not on ${reason} `,
      html("span", { class: "note" }, refusals.map((refusal) => refusal.node).join(", ")))),
    step.operations.length > 0 && html("div", { class: "note" }, "Fused, by the model's nodes"),
    [...groupBy(step.operations, (operation) => operation.origin)].map(([node, operations]) => [
      html("h4", {}, node,
        html("span", { class: "note" }, ` ${program.operators.get(node) ?? ""}`)),
      html("dl", { class: "fused" },
        definitions(operations.map(({ op, type }) => [op, html("code", {}, type)]))),
    ]),
  ]];
}

function describeBuffer(buffer) {
  return [[
    ["Size", formatBytes(buffer.bytes), buffer.isScratch ? " of scratch for each thread" : ""],
    ["Place", `offset ${buffer.offset} of allocation ${buffer.allocation}, on `,
              buffer.device ?? "the host"],
    ["Live", `steps ${buffer.first} to ${buffer.last}`],
    ["Written by", linksTo(buffer.writers)],
    buffer.readers.length > 0 && ["Read by", linksTo(buffer.readers)],
  ], null];
}

function describePort(port) {
  return [[
    ["Type", html("code", {}, port.result)],
    port.sources.length > 0 && ["Written by", linksTo(port.sources)],
    port.users.length > 0 && ["Read by", linksTo(port.users)],
  ], null];
}

function describeProgram(program) {
  const { described, bench } = program;
  const ports = (items) => items.map((port) =>
    html("div", {}, link(port), " ", html("code", {}, port.result)));
  const kinds = [...groupBy(program.steps, (step) => `${step.colour} ${step.name}`).values()]
    .map((steps) => ({ steps, share: sum(steps, (step) => program.share(step)) }))
    .filter((kind) => kind.share > 0)
    .sort((a, b) => b.share - a.share);
  return [[
    program.inputs.length > 0 && ["Inputs", ports(program.inputs)],
    ["Outputs", ports(program.outputs)],
    described.symbols.length > 0 && ["Dims",
      described.symbols.map(({ name, min, max }) => `${name} = ${min}..${max}`).join(", "),
      html("div", { class: "note" }, "Memory is planned for any of their values.")],
    ["Host", described.host],
    ["Workspace", `${formatBytes(described.workspace_bytes)}; its lower bound is ` +
                  formatBytes(described.workspace_lower_bound_bytes)],
    bench && ["Runs", `${bench.runs} on ${formatCount(bench.threads, "thread")}; 80% took from ` +
                      `${formatTime(bench.p10_ms)} to ${formatTime(bench.p90_ms)}`],
  ], [
    program.warnings.map((warning) => html("p", { class: "reason" }, `Warning: ${warning}`)),
    kinds.length > 0 && table(["Kernel", "Steps", program.isTimed ? "Time" : "Arithmetic"],
      kinds.map(({ steps, share }) => [
        link(steps.reduce((a, b) => program.weight(b) > program.weight(a) ? b : a)),
        steps.length,
        html("span", { class: `${steps[0].colour} share` },
          bar(share / kinds[0].share), formatShare(share)),
      ])),
  ]];
}

function absentNote(program, nodes) {
  const kMostNamed = 8;
  const names = nodes.slice(0, kMostNamed).map((node) =>
    `${node} (${program.operators.get(node)})`);
  if (nodes.length > kMostNamed) names.push("…");
  return html("p", { class: "absent note" },
    `${formatCount(nodes.length, "matching node is", "matching nodes are")} in no step, as when ` +
    `a pass has folded, merged or removed one: ${names.join(", ")}`);
}

function showDetails(program, parent, item, absentNodes) {
  const [facts, more] = !item ? describeProgram(program)
    : item.kind === "step" ? describeStep(program, item)
    : item.kind === "buffer" ? describeBuffer(item)
    : describePort(item);
  show(parent,
    html("div", { class: "toolbar" },
      html("h2", {}, item?.name ?? "Summary"),
      item?.target ? chip(item.target) : null,
      html("span", { class: "note" }, !item ? "Select anything, in any view, to see it in all"
        : item.kind === "step" ? `step ${item.index}` : item.role ?? item.kind),
      item ? html("button", { id: "deselect", title: "Back to the summary (Esc)" }, "×") : null),
    html("div", { class: "scrolls padded" },
      absentNodes.length > 0 && absentNote(program, absentNodes),
      html("div", { class: "columns" },
        html("dl", {}, definitions(facts)), html("div", {}, more))));
}
