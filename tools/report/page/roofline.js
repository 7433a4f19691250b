// Each kernel's speed against its arithmetic for each byte, under the peaks of its target.
"use strict";

// Maps `values`, with some room around them, to the pixels from `start` to `end`.
function logScale(values, start, end) {
  const low = Math.log10(least(values, (value) => value) / 2);
  const high = Math.log10(greatest(values, (value) => value) * 2);
  const scale = (value) => start + (end - start) * (Math.log10(value) - low) / (high - low);
  const ticks = [];
  for (let power = Math.floor(low); power <= high; ++power) {
    for (const digit of high - low < 2.5 ? [1, 2, 5] : [1]) ticks.push(+`${digit}e${power}`);
  }
  const [min, max] = [10 ** low, 10 ** high];
  return Object.assign(scale, { min, max, ticks: ticks.filter((at) => at >= min && at <= max) });
}

const intensityOf = (step) => step.flops / step.bytes;
const ridgeOf = (peak) => peak.gflop_per_s / peak.gb_per_s;
// The most GFLOP/s that the peaks allow at an intensity.
const roofAt = (peak, intensity) => Math.min(peak.gflop_per_s, peak.gb_per_s * intensity);

function drawRoof({ colour, peak }, x, y) {
  const start = Math.max(x.min, y.min / peak.gb_per_s);
  const corners = [start, ridgeOf(peak), x.max].map((at) => `${x(at)},${y(roofAt(peak, at))}`);
  return svg("polyline", { class: `roof ${colour}`, points: corners.join(" ") });
}

// Names the longest kernel of each kind, where there is room.
function drawNames(points, right) {
  const taken = [];
  return [...groupBy(points, (point) => point.step.name)].flatMap(([name, [point]]) => {
    const text = keepStart(name, 26);
    const width = text.length * kCharacterWidth;
    const hidesNothing = ({ x, y }) => x + width < right && x > kAxisWidth &&
      taken.every((other) => Math.abs(other.y - y) > 12 ||
                             other.x > x + width || other.x + other.width < x) &&
      points.every((other) => Math.abs(other.y - y) > other.radius + 5 ||
                              Math.abs(other.x - x - width / 2) > other.radius + width / 2);
    const place = [
      { x: point.x + point.radius + 4, y: point.y },
      { x: point.x - point.radius - 4 - width, y: point.y },
      { x: point.x - width / 2, y: point.y + point.radius + 9 },
    ].find(hidesNothing);
    if (!place) return [];
    taken.push({ ...place, width });
    return svg("text", { class: "name middle", x: place.x + width / 2, y: place.y + 4 }, text);
  });
}

function drawRoofline(program, steps, roofed, width, height) {
  const [right, bottom] = [width - 16, height - 42];
  const peaks = roofed.map((target) => target.peak);
  const x = logScale([...steps.map(intensityOf), ...peaks.map(ridgeOf)], kAxisWidth, right);
  const rates = [...steps.map((step) => step.timing), ...peaks].map((each) => each.gflop_per_s);
  const y = logScale(rates, bottom, 10);
  const longest = greatest(steps, (step) => step.ms);
  // Small dots are drawn last, so that none is hidden.
  const points = [...steps].sort((a, b) => b.ms - a.ms).map((step) => ({
    step, x: x(intensityOf(step)), y: y(step.timing.gflop_per_s),
    radius: Math.max(3, 11 * Math.sqrt(step.ms / longest)),
  }));
  return svg("svg", { class: "chart", width, height },
    x.ticks.map((at) => [svg("path", { class: "grid", d: `M${x(at)} 10V${bottom}` }),
                           svg("text", { class: "middle", x: x(at), y: bottom + 15 }, at)]),
    y.ticks.map((at) => [svg("path", { class: "grid", d: `M${kAxisWidth} ${y(at)}H${right}` }),
                           svg("text", { class: "end", x: kAxisWidth - 6, y: y(at) + 4 }, at)]),
    svg("text", { class: "middle", x: (kAxisWidth + right) / 2, y: bottom + 33 },
      "FLOP for each byte of the kernel's buffers"),
    svg("text", { class: "middle", transform: `translate(18 ${bottom / 2}) rotate(-90)` },
      "GFLOP/s"),
    roofed.map((target) => drawRoof(target, x, y)),
    points.map(({ step, x: cx, y: cy, radius }) =>
      svg("circle", { ...standFor(step, "dot"), cx, cy, r: radius }, svg("title", {},
        `#${step.index} ${step.name}\n${step.origin}\n${formatTime(step.ms)}, ` +
        `${formatNumber(step.timing.gflop_per_s)} GFLOP/s`))),
    drawNames(points, right),
    svg("circle", { class: "ring" }));
}

function rooflineView(program, parent) {
  if (!program.isTimed) {
    show(parent, note("For the kernels' times, make the page with ",
      html("code", {}, "tenon bench --profile --report FILE.html"), "."));
    return null;
  }
  const steps = program.kernels.filter((step) => step.timing.gflop_per_s > 0 && step.bytes > 0);
  if (steps.length === 0) {
    show(parent, note("No kernel of this run did any arithmetic."));
    return null;
  }
  const targets = [...new Set(steps.map((step) => step.target))];
  const chart = html("div", { class: "scrolls" });
  const plotted = new Set(steps);
  const others = program.steps.filter((step) => step.ms > 0 && !plotted.has(step));
  show(parent,
    html("div", { class: "toolbar" }, html("span", { class: "legend" }, targets.map((target) =>
      html("span", {}, chip(target), target.peak
        ? ` ${formatNumber(target.peak.gflop_per_s)} GFLOP/s, ` +
          `${formatNumber(target.peak.gb_per_s)} GB/s`
        : " no measured peak")))),
    chart,
    note("A dot's area is its time. The roofs are for float32 and main memory. A kernel can pass " +
         "them with 8-bit integers, cached data, or a buffer that it reads only in part. ",
      others.length > 0 &&
         `Not shown: ${formatCount(others.length, "step")} without arithmetic, with ` +
         `${formatShare(sum(others, (step) => program.share(step)))} of the time.`));
  show(chart, drawRoofline(program, steps, targets.filter((target) => target.peak),
                           chart.clientWidth, Math.max(chart.clientHeight - 4, 200)));
  // Equal kernels lie on top of each other, so the selected one gets a ring above them all.
  return (item) => {
    const dot = item && chart.querySelector(`[data-item="${item.id}"]`);
    const [cx, cy, r] = ["cx", "cy", "r"].map((name) => +(dot?.getAttribute(name) ?? 0));
    fill(chart.querySelector(".ring"), { cx, cy, r: dot ? r + 4 : 0 }, []);
  };
}
