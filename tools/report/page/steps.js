// The table of steps. A search narrows it, and a column's heading sorts it.
"use strict";

function stepColumns(program) {
  const heaviest = greatest(program.steps, (step) => program.share(step));
  const number = (title, value, format) =>
    ({ title, value, isNumber: true, cell: (step) => value(step) > 0 ? format(value(step)) : "" });
  const share = (value) => [bar(value / heaviest), formatShare(value)];
  const text = (title, value) => ({ title, value, cell: value });
  return [
    { title: "#", value: (step) => step.index, cell: (step) => step.index },
    { title: "Target", value: (step) => step.target?.name ?? "",
      cell: (step) => step.target ? chip(step.target) : "" },
    text("Kernel", (step) => step.name),
    { ...text("Node", (step) => step.origin), cell: (step) => keepEnd(step.origin, 32) },
    ...program.isTimed ? [
      number("Time", (step) => step.ms, formatTime),
      number("Share", (step) => program.share(step), share),
      number("GFLOP/s", (step) => step.timing.gflop_per_s, formatNumber),
      number("GB/s", (step) => step.timing.gb_per_s, formatNumber),
    ] : [
      number("Arithmetic", (step) => step.flops, formatFlops),
      number("Share", (step) => program.share(step), share),
      number("Buffers", (step) => step.bytes, formatBytes),
    ],
  ];
}

function stepsView(program, parent) {
  const columns = stepColumns(program);
  const alignment = (column) => ({ class: column.isNumber ? "number" : null });
  const rows = new Map(program.steps.map((step) => [step, html("tr", standFor(step),
    columns.map((column) => html("td", alignment(column), column.cell(step))))]));
  const body = html("tbody", {}, [...rows.values()]);

  const sortBy = (column, heading) => {
    const current = heading.getAttribute("aria-sort");
    const descends = current ? current === "ascending" : column.isNumber;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
    const order = (a, b) =>
      typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true });
    const steps = [...program.steps].sort((a, b) =>
      order(column.value(a), column.value(b)) * (descends ? -1 : 1));
    show(body, steps.map((step) => rows.get(step)));
  };
  const headings = columns.map((column, index) => html("th", alignment(column),
    html("button", { onclick: () => sortBy(column, headings[index]) }, column.title)));
  headings[0].setAttribute("aria-sort", "ascending");

  const scroller = html("div", { class: "scrolls" },
    html("table", { class: "steps" }, html("thead", {}, html("tr", {}, headings)), body));
  show(parent, scroller);
  return (item) => rows.has(item) && scrollWithin(scroller, rows.get(item));
}
