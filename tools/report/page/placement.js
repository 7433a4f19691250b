// What each target took, and why it left the rest.
"use strict";

function refusalEntry(program, { target, reason, nodes }) {
  const nodeLink = (node) => {
    const step = program.kernelsOf(node).find((each) =>
      each.refusals.some((refusal) => refusal.node === node && refusal.target.name === target));
    return step ? link(step, node) : html("span", {}, node);
  };
  return html("details", { class: "refusal", open: nodes.length <= 3 && "" },
    html("summary", {}, html("b", {}, formatCount(nodes.length, "node")), reason),
    html("div", { class: "names nodes" }, nodes.map(nodeLink)));
}

function targetSection(program, target) {
  const kernels = program.kernels.filter((step) => step.target === target);
  const refusals = program.refusals.filter((refusal) => refusal.target === target.name);
  const share = sum(kernels, (step) => program.share(step));
  return html("section", { class: `target ${target.colour}` },
    html("h3", {}, chip(target), html("span", { class: "note" },
      `${formatCount(kernels.length, "kernel")}, with ${formatShare(share)} of the ` +
      `${program.isTimed ? "time" : "arithmetic"}`, target.device ? `, on ${target.device}` : "")),
    html("code", { class: "names" }, (target.form ?? "").split(/ (?=-)/).map((word) =>
      html("span", {}, word))),
    refusals.length > 0 && html("h4", {}, html("span", { class: "declined" }, "▲"), " Declined"),
    refusals.sort((a, b) => b.nodes.length - a.nodes.length)
      .map((refusal) => refusalEntry(program, refusal)));
}

function placementView(program, parent) {
  const copies = program.steps.filter((step) => step.action === "copy");
  show(parent, html("div", { class: "scrolls padded" },
    note(program.isExplained
      ? "In order of preference: each node goes to the first target that takes it."
      : "An artifact does not record why a target declined a node. Give the model for that."),
    [...program.targets.values()].map((target) => targetSection(program, target)),
    [...groupBy(copies, (step) => step.name)].map(([name, steps]) =>
      html("details", { class: "refusal" },
        html("summary", {}, html("b", {}, formatCount(steps.length, "step")),
          `${name}: ${formatBytes(sum(steps, (step) => step.reads[0].bytes))}`),
        html("div", { class: "names nodes" },
          steps.map((step) => link(step, step.origin || step.name)))))));
  return null;
}
