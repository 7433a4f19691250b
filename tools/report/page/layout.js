// Lays a graph out in layers, from the top down.
//
// An edge that skips layers has a narrow vertex in each of them, so that it passes between the
// boxes. All the edges from one box share these, which keeps a mask that every layer of a
// transformer reads to a single line.
"use strict";

const kLayerGap = 26;
const kBoxGap = 18;
const kLaneGap = 10;
const kMargin = 16;
const kSweeps = 12;

// `boxes` are {width, height, sources: [box...]}, with sources first. It gives each its centre `x`
// and its top `y`, and returns the whole size and the edges, each with an SVG path.
function layOut(boxes) {
  assignLayers(boxes);
  const layers = Array.from({ length: greatest(boxes, (box) => box.layer) + 1 }, () => []);
  const edges = addLanes(boxes, layers);
  for (let sweep = 0; sweep < kSweeps; ++sweep) {
    for (const layer of layers) place(layer, (vertex) => vertex.above);
    for (const layer of [...layers].reverse()) place(layer, (vertex) => vertex.below);
  }
  for (const layer of layers) place(layer, (vertex) => vertex.above);

  const vertices = layers.flat();
  const left = least(vertices, (vertex) => vertex.x - vertex.width / 2) - kMargin;
  let top = kMargin;
  for (const layer of layers) {
    const height = greatest(layer, (vertex) => vertex.height);
    for (const vertex of layer) {
      Object.assign(vertex, { x: vertex.x - left, y: top, layerBottom: top + height });
    }
    top += height + kLayerGap;
  }
  return {
    width: greatest(vertices, (vertex) => vertex.x + vertex.width / 2) + kMargin,
    height: top - kLayerGap + kMargin,
    edges: edges.map((route) => ({ from: route[0], to: route.at(-1), path: pathThrough(route) })),
  };
}

// Each box goes as low as its users allow, and so next to them.
function assignLayers(boxes) {
  for (const box of boxes) box.layer = Math.max(0, greatest(box.sources, (each) => each.layer) + 1);
  for (const box of [...boxes].reverse()) {
    box.layer = box.lowest ?? box.layer;
    for (const source of box.sources) {
      source.lowest = Math.min(source.lowest ?? Infinity, box.layer - 1);
    }
  }
}

// Fills the layers, and returns each edge as the vertices that it passes.
function addLanes(boxes, layers) {
  const add = (vertex) => {
    layers[vertex.layer].push(Object.assign(vertex, { x: 0, above: [], below: [] }));
    return vertex;
  };
  const join = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  const lanes = new Map(boxes.map((box) => [add(box), [box]]));
  return boxes.flatMap((box) => box.sources.map((source) => {
    const lane = lanes.get(source);
    while (lane.at(-1).layer < box.layer - 1) {
      lane.push(add({ layer: lane.at(-1).layer + 1, width: 0, height: 0, isLane: true }));
      join(lane.at(-2), lane.at(-1));
    }
    const route = lane.slice(0, box.layer - source.layer);
    join(route.at(-1), box);
    return [...route, box];
  }));
}

// Puts each vertex of a layer as near to its neighbours in the next as it can be without overlap.
// Lanes follow lanes, which keeps them straight, and give way to boxes, which stay centred. This is
// isotonic regression: vertices that press on each other form a block at their weighted mean.
function place(layer, neighboursOf) {
  for (const vertex of layer) {
    const neighbours = neighboursOf(vertex);
    const alike = neighbours.filter((other) => other.isLane === vertex.isLane);
    const guides = alike.length > 0 ? alike : neighbours;
    vertex.wanted = guides.length > 0 ? sum(guides, (other) => other.x) / guides.length : vertex.x;
    vertex.pull = vertex.isLane ? 0.0001 : 1;
  }
  layer.sort((a, b) => a.wanted - b.wanted || a.x - b.x);
  const boxes = layer.filter((vertex) => !vertex.isLane);
  const drift = sum(boxes, (box) => box.wanted) / boxes.length;
  for (const box of boxes) box.wanted -= drift;

  const blocks = [];
  layer.forEach((vertex, index) => {
    const before = layer[index - 1];
    const gap = vertex.isLane && before?.isLane ? kLaneGap : kBoxGap;
    vertex.offset = before ? before.offset + (before.width + vertex.width) / 2 + gap : 0;
    let block = { start: index, pull: vertex.pull, shift: vertex.wanted - vertex.offset };
    while (blocks.length > 0 && blocks.at(-1).shift > block.shift) {
      const other = blocks.pop();
      const pull = other.pull + block.pull;
      const shift = (other.shift * other.pull + block.shift * block.pull) / pull;
      block = { start: other.start, pull, shift };
    }
    blocks.push(block);
  });
  blocks.forEach(({ start, shift }, index) => {
    for (const vertex of layer.slice(start, blocks[index + 1]?.start)) {
      vertex.x = vertex.offset + shift;
    }
  });
}

// An edge meets a box on the side that it comes from, and bends only between layers.
function pathThrough(route) {
  const reach = (vertex, toward) =>
    vertex.x + clamp(toward.x - vertex.x, -0.3 * vertex.width, 0.3 * vertex.width);
  let x = reach(route[0], route[1]);
  let path = `M${x.toFixed(1)} ${route[0].y + route[0].height}`;
  for (let i = 1; i < route.length; ++i) {
    const [upper, lower] = [route[i - 1], route[i]];
    const next = reach(lower, upper);
    const middle = (upper.layerBottom + lower.y) / 2;
    path += `V${upper.layerBottom}C${x.toFixed(1)} ${middle} ${next.toFixed(1)} ${middle} ` +
            `${next.toFixed(1)} ${lower.y}`;
    x = next;
  }
  return path;
}
