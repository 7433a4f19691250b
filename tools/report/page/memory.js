// The workspace of each device: a rectangle for each buffer, over the steps in which it is live and
// the addresses that it has.
"use strict";

const kAxisWidth = 64;
const kAxisHeight = 34;

// A device's allocations are drawn end to end.
function workspacesOf(program) {
  return [...groupBy(program.buffers, (buffer) => buffer.device)].map(([device, buffers]) => {
    const starts = new Map();
    let bytes = 0;
    for (const { allocation } of buffers) {
      if (starts.has(allocation)) continue;
      starts.set(allocation, bytes);
      bytes += program.described.allocations[allocation].bytes;
    }
    const live = program.steps.map(() => 0);
    for (const buffer of buffers) {
      for (let step = buffer.first; step <= buffer.last; ++step) live[step] += buffer.bytes;
    }
    return { device, buffers, starts, bytes, live, peak: greatest(live, (each) => each) };
  }).filter((workspace) => workspace.bytes > 0);
}

// Multiples of a round number, from 0 up to `end`: about `count` of them.
function ticksUpTo(end, count, roundNumbers) {
  const stride = roundNumbers.find((each) => each * count >= end) ?? end;
  return Array.from({ length: Math.floor(end / stride) + 1 }, (_, index) => index * stride);
}

function drawWorkspace(program, { buffers, starts, bytes, live }, width, height) {
  const x = (step) => (width - 8) * step / live.length;
  const y = (address) => 8 + (height - kAxisHeight - 8) * (1 - address / bytes);
  const addresses = ticksUpTo(bytes, height / 45, Array.from({ length: 48 }, (_, i) => 2 ** i));
  const steps = ticksUpTo(live.length - 1, width / 60, [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]);
  const axis = svg("svg", { class: "chart", width: kAxisWidth, height }, addresses.map((address) =>
    svg("text", { class: "end", x: kAxisWidth - 6, y: y(address) + 4 }, formatBytes(address))));
  const plot = svg("svg", { class: "chart", width, height },
    addresses.map((address) =>
      svg("path", { class: "grid", d: `M0 ${y(address)}H${x(live.length)}` })),
    steps.map((step) =>
      svg("text", { class: "middle", x: Math.max(x(step + 0.5), 4), y: y(0) + 15 }, step)),
    program.steps.map((step) => svg("rect", {
      ...standFor(step, "column"),
      x: x(step.index), y: y(bytes), width: x(1), height: y(0) - y(bytes),
    }, svg("title", {}, `#${step.index} ${step.name}: ${formatBytes(live[step.index])} live`))),
    buffers.map((buffer) => svg("rect", {
      ...standFor(buffer, buffer.isScratch ? "buffer scratch" : "buffer"),
      x: x(buffer.first), width: x(buffer.last - buffer.first + 1),
      y: y(starts.get(buffer.allocation) + buffer.offset + buffer.bytes),
      height: Math.max(y(0) - y(buffer.bytes), 1.5),
    }, svg("title", {}, `${formatBytes(buffer.bytes)}, steps ${buffer.first} to ${buffer.last}\n` +
                        (buffer.writers[0]?.origin ?? "")))),
    svg("path", {
      class: "live", d: live.map((each, step) => `M${x(step)} ${y(each)}H${x(step + 1)}`).join(""),
    }));
  return html("div", { class: "workspace" }, axis, html("div", {}, plot));
}

function memoryView(program, parent, state) {
  const workspaces = workspacesOf(program);
  if (workspaces.length === 0) {
    show(parent, note("The program needs no workspace: it writes only to its outputs."));
    return null;
  }
  const charts = html("div", { class: "scrolls" });
  const reveal = (item) => {
    for (const shape of charts.querySelectorAll(`rect[data-item="${item?.id}"]`)) {
      scrollWithin(shape.closest("div"), shape);
    }
  };
  const draw = () => {
    const kHeadingHeight = 30;
    const width = (charts.clientWidth - kAxisWidth - 8) * state.memoryZoom;
    const height = Math.max(charts.clientHeight / workspaces.length - kHeadingHeight - 4, 150);
    show(charts, workspaces.map((workspace) => [
      html("h3", {}, workspace.device ?? "Host", html("span", { class: "note" },
        `${formatBytes(workspace.bytes)} for ${formatCount(workspace.buffers.length, "buffer")} ` +
        `of ${formatBytes(sum(workspace.buffers, (buffer) => buffer.bytes))} in all. ` +
        `At most ${formatBytes(workspace.peak)} is live, first at `,
        link(program.steps[workspace.live.indexOf(workspace.peak)],
             `step ${workspace.live.indexOf(workspace.peak)}`))),
      drawWorkspace(program, workspace, width, height),
    ]));
  };
  const zoomBy = (factor) => {
    state.memoryZoom = clamp(state.memoryZoom * factor, 1, Math.max(program.steps.length / 10, 1));
    draw();
    state.paint();
    reveal(state.selected);
  };
  show(parent,
    html("div", { class: "toolbar" }, html("span", { class: "legend" },
      "Steps across, addresses up",
      html("span", { class: "key buffer" }, "tensor"),
      html("span", { class: "key scratch" }, "one thread's scratch"),
      html("span", { class: "key live" }, "live bytes")),
    zoomButtons(zoomBy, () => zoomBy(0))),
    charts);
  draw();
  return reveal;
}
