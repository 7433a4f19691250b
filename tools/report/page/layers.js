// How each layer is quantised, and what that does to the outputs.
"use strict";

function layerRow(program, { name, form, error, reason }, worst) {
  const [step] = program.kernelsOf(name.replace(/#\d+$/, ""));
  const classes = form === "float" ? "spared" : "";
  return html("tr", step ? standFor(step, classes) : { class: `neutral ${classes}` },
    html("td", { title: name }, keepEnd(name, 40)),
    html("td", {}, form),
    html("td", { class: "error" }, error === undefined ? "" : bar(error / worst)),
    html("td", { class: "number" }, error === undefined ? "" : formatNumber(error)),
    html("td", { class: "note" }, reason));
}

function layersView(program, parent, page) {
  const { layers } = page.data.compilation;
  const worst = greatest(layers, (layer) => layer.error ?? 0) || 1;
  const headings = ["Layer", "Form", "Error", "", "Why"].map((title) => html("th", {}, title));
  const scroller = html("div", { class: "scrolls" },
    html("table", { class: "steps layers" }, html("thead", {}, html("tr", {}, headings)),
      html("tbody", {}, layers.map((layer) => layerRow(program, layer, worst)))),
    note(layers.some((layer) => "error" in layer)
      ? "The error of the outputs if only this layer is quantised. A pale bar was avoided: " +
        "its layer stays in float."
      : "Errors are measured when there are samples."));
  show(parent, scroller);
  return (item) => {
    const row = item && scroller.querySelector(`[data-item="${item.id}"]`);
    if (row) scrollWithin(scroller, row);
  };
}
