// Makes elements and spells numbers. A string only ever becomes a text node or an attribute's
// value, so a model's names are never read as markup.
"use strict";

// An attribute named "onclick" or the like is a listener. Null and false are left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== false) element.append(child);
  }
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(parent, ...children) {
  parent.replaceChildren();
  return fill(parent, {}, children);
}

// Centres what is out of sight. Unlike scrollIntoView, it leaves the page itself where it is.
function scrollWithin(scroller, element) {
  const kHeadingRoom = 28;
  const [outer, inner] = [scroller, element].map((each) => each.getBoundingClientRect());
  if (inner.top < outer.top + kHeadingRoom || inner.bottom > outer.bottom) {
    scroller.scrollTop += (inner.top + inner.bottom - outer.top - outer.bottom) / 2;
  }
  if (inner.right < outer.left || inner.left > outer.right) {
    scroller.scrollLeft += (inner.left + inner.right - outer.left - outer.right) / 2;
  }
}

// The attributes of an element that stands for an item: main.js selects and highlights those.
const standFor = (item, classes = "") =>
  ({ "data-item": item.id, class: `${item.colour} ${classes}` });

const link = (item, text = item.name) => html("button", standFor(item, "link"), text);
const chip = (target) => html("span", { class: `chip ${target.colour}` }, target.name);
const note = (...text) => html("p", { class: "note" }, text);
const bar = (share) =>
  html("span", { class: "bar" }, html("span", { style: `width: ${100 * share}%` }));

// Rows of a name and a value. One that is false is left out.
const definitions = (rows) => rows.filter(Boolean).map(([name, ...value]) =>
  html("div", {}, html("dt", {}, name), html("dd", {}, value)));

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const greatest = (items, measure) =>
  items.reduce((most, item) => Math.max(most, measure(item)), -Infinity);
const least = (items, measure) => -greatest(items, (item) => -measure(item));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

const formatNumber = (value) => String(value >= 100 ? Math.round(value) : +value.toPrecision(3));

function formatScaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit + 1 < units.length; ++unit) value /= base;
  return `${formatNumber(value)} ${units[unit]}`;
}

const formatBytes = (bytes) => formatScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const formatFlops = (flops) => formatScaled(flops, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP"]);
const formatTime = (ms) => formatScaled(ms * 1e6, 1000, ["ns", "µs", "ms", "s"]);
const formatShare = (share) =>
  share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
const formatCount = (count, one, several = `${one}s`) => `${count} ${count === 1 ? one : several}`;

// At most `length` characters. Nodes' names differ at their ends, and kernels' at their starts.
function keepStart(text, length) {
  const characters = [...text];
  return characters.length <= length ? text : `${characters.slice(0, length - 1).join("")}…`;
}
function keepEnd(text, length) {
  const characters = [...text];
  return characters.length <= length ? text : `…${characters.slice(1 - length).join("")}`;
}

// Buttons that call `zoomBy(factor)`, and one that calls `fit`.
const zoomButtons = (zoomBy, fit) => html("span", { class: "zoom" },
  html("button", { title: "Zoom out", onclick: () => zoomBy(1 / 1.4) }, "−"),
  html("button", { title: "Zoom in", onclick: () => zoomBy(1.4) }, "+"),
  html("button", { title: "Zoom to fit", onclick: fit }, "Fit"));
