// The graph: a box for each step, which holds the model's nodes that are fused into it.
"use strict";

const kBoxWidth = 236;
const kHeadHeight = 22;
const kRowHeight = 15;
const kMostRows = 6;
const kPadding = 8;
// Of the monospaced type in a box.
const kCharacterWidth = 6.65;
const kRowLength = Math.floor((kBoxWidth - 2 * kPadding) / kCharacterWidth);

// A kernel often ends in a reshape that a later node asked for. That node is not listed here.
function nodesToList(program, step) {
  const doesWork = (node) =>
    step.operations.some(({ op, origin }) => origin === node && op !== "reshape");
  return step.nodes.filter((node) =>
    node === step.origin || doesWork(node) || program.kernelsOf(node).length === 1);
}

function makeBox(program, item) {
  if (item.action === "launch") {
    const nodes = nodesToList(program, item);
    const rows = Math.min(nodes.length, kMostRows) + 1;
    return { item, nodes, width: kBoxWidth, height: kHeadHeight + rows * kRowHeight + 7 };
  }
  const lines = [keepEnd(item.name, kRowLength), keepStart(item.result, kRowLength)];
  return { item, lines, width: greatest(lines, (line) => line.length) * kCharacterWidth + 28,
           height: 36 };
}

function drawPill({ item, lines, width, height }) {
  return [
    svg("rect", { class: `frame ${item.kind}`, width, height, rx: height / 2 }),
    lines.map((line, row) => svg("text", {
      x: width / 2, y: 15 + 13 * row, class: row === 0 ? "middle" : "middle faint",
    }, line)),
  ];
}

function drawKernel(program, { item: step, nodes, width, height }, heaviest) {
  const text = (row, attributes, ...content) => svg("text",
    { x: kPadding, y: kHeadHeight + (row + 1) * kRowHeight - 2, ...attributes }, content);
  const shown = nodes.length > kMostRows ? nodes.slice(0, kMostRows - 1) : nodes;
  const rows = shown.map((node, row) => {
    const operator = keepStart(program.operators.get(node) ?? "", 18);
    const mark = step.refusals.some((refusal) => refusal.node === node) ? "▲ " : "";
    const head = operator && `${operator} `;
    return text(row, {}, svg("tspan", { class: "declined" }, mark), head, svg("tspan",
      { class: operator && "faint" }, keepEnd(node, kRowLength - head.length - mark.length)));
  });
  if (shown.length < nodes.length) {
    rows.push(text(rows.length, { class: "faint" }, `and ${nodes.length - shown.length} more`));
  }
  const title = step.loops.length > 0 ? `↻ ${step.name}` : step.name;
  const corner = program.isTimed ? formatTime(step.ms) : `#${step.index}`;
  const target = program.targets.size > 1 ? keepStart(step.target.name, 10) : "";
  const heat = heaviest > 0 ? program.weight(step) / heaviest : 0;
  return [
    svg("rect", { class: "frame", width, height, rx: 5 }),
    svg("path", { class: "head",
                  d: `M0 ${kHeadHeight}V5q0-5 5-5H${width - 5}q5 0 5 5V${kHeadHeight}z` }),
    svg("rect", { class: "heat", y: kHeadHeight - 2, width: width * heat, height: 2 }),
    svg("text", { x: kPadding, y: 15, class: "strong" },
      keepStart(title, kRowLength - corner.length - 1)),
    svg("text", { x: width - kPadding, y: 15, class: "end" }, corner),
    rows,
    text(rows.length, { class: "result" }, keepStart(step.result, kRowLength - target.length - 1)),
    text(rows.length, { x: width - kPadding, class: "end result strong" }, target),
  ];
}

// Returns a function that brings an item into sight.
function graphView(program, parent) {
  const touchesData = (step) => step.reads.length + step.writes.length > 0;
  const items = [...program.inputs, ...program.steps.filter(touchesData), ...program.outputs];
  const boxOf = new Map(items.map((item) => [item, makeBox(program, item)]));
  const boxes = [...boxOf.values()];
  for (const box of boxes) box.sources = box.item.sources.map((source) => boxOf.get(source));
  const { width, height, edges } = layOut(boxes);
  const heaviest = greatest(program.kernels, (step) => program.weight(step));
  const viewBox = `0 0 ${width} ${height}`;

  const drawing = svg("svg", { viewBox },
    svg("marker", { id: "arrow", viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 6,
                    markerHeight: 6, markerUnits: "userSpaceOnUse", orient: "auto" },
      svg("path", { d: "M0 0L6 3L0 6z" })),
    edges.map(({ from, to, path }) =>
      svg("path", { class: "edge", d: path, "data-from": from.item.id, "data-to": to.item.id })),
    boxes.map((box) => svg("g",
      { ...standFor(box.item, "box"), transform: `translate(${box.x - box.width / 2} ${box.y})` },
      svg("title", {}, [box.item.name, ...box.item.nodes ?? []].join("\n")),
      box.lines ? drawPill(box) : drawKernel(program, box, heaviest))));
  const canvas = html("div", { class: "canvas", tabindex: 0 }, drawing);

  const sight = svg("rect", { class: "sight" });
  const map = svg("svg", { class: "map", viewBox, preserveAspectRatio: "none" },
    boxes.map((box) => svg("rect", { ...standFor(box.item), x: box.x - box.width / 2, y: box.y,
                                     width: box.width, height: box.height })),
    sight);

  const camera = new Camera(canvas, drawing, width, height, (seen) => fill(sight, seen, []));
  const followPointer = (event) => {
    if (event.buttons !== 1) return;
    const frame = map.getBoundingClientRect();
    camera.centre(width * (event.clientX - frame.x) / frame.width,
                  height * (event.clientY - frame.y) / frame.height);
  };
  fill(map, { onpointerdown: followPointer, onpointermove: followPointer }, []);

  show(parent,
    html("div", { class: "toolbar" },
      html("h2", {}, "Graph"),
      html("span", { class: "legend" }, [...program.targets.values()].map(chip),
        program.refusals.length > 0 && html("span", { title: "A preferred target left the node" },
          html("span", { class: "declined" }, "▲"), " declined")),
      zoomButtons((factor) => camera.zoomBy(factor), () => camera.fit())),
    html("div", { class: "stage" }, canvas, map));
  camera.zoomBy(clamp(canvas.clientWidth / width, 0.7, 1));
  const roots = boxes.filter((box) => box.layer === 0);
  camera.centre(sum(roots, (box) => box.x) / roots.length, 0);

  return (item) => {
    const box = boxOf.get(item.kind === "buffer" ? item.writers[0] : item);
    if (box) camera.reveal(box);
  };
}
