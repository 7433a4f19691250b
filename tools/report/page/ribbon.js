// The steps in order, each as wide as its share of the time, or of the arithmetic.
"use strict";

function ribbonView(program, parent) {
  // A step that costs nothing stays wide enough to point at.
  const floor = 0.15 / Math.max(program.steps.length, 1);
  show(parent,
    html("span", { class: "note" }, program.isTimed ? "Time" : "Arithmetic"),
    html("div", {}, program.steps.map((step) => html("span", {
      ...standFor(step),
      style: `flex-grow: ${1000 * (program.share(step) + floor)}`,
      title: `#${step.index} ${step.name}: ${program.formatWeight(program.weight(step))}, ` +
             `${formatShare(program.share(step))}\n${step.origin}`,
    }))));
}
