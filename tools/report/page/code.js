// The code of the selected step: its own files, and its place in those that its region shares.
"use strict";

// A dump is an entry's own if it is named as in "kernel_3.s". Elsewhere, the entry starts on the
// first line that has such a name.
const kEntryName = /\b(?:kernel|call)_?(\d+)\b/;

function filesOf(program, { region, entry }) {
  return program.regions[region].filter(({ name }) =>
    +(name.match(kEntryName)?.[1] ?? entry) === entry);
}

const extensionOf = (file) => file.name.split(".").at(-1);

function drawListing(file, entry) {
  const lines = file.text.trimEnd().split("\n");
  const start = kEntryName.test(file.name)
    ? -1 : lines.findIndex((line) => +line.match(kEntryName)?.[1] === entry);
  const text = start < 0 ? lines.join("\n") : [
    lines.slice(0, start).map((line) => `${line}\n`).join(""),
    html("mark", {}, lines[start]),
    `\n${lines.slice(start + 1).join("\n")}`,
  ];
  return [html("pre", { class: "numbers" }, lines.map((_, index) => index + 1).join("\n")),
          html("pre", { class: "source" }, text)];
}

function codeView(program, parent, state) {
  const draw = (item) => {
    if (!program.isExplained) {
      return show(parent, note("An artifact holds no source. Give the model to see its code."));
    }
    if (!item?.launch) return show(parent, note("Select a kernel to see its code."));
    const files = filesOf(program, item.launch);
    if (files.length === 0) return show(parent, note("The target gave no code for this kernel."));

    // The kind of file that was last chosen, or else the first of the target's own making.
    const file = files.find((each) => each.name.replace(kEntryName, "") === state.fileKind) ??
                 files.find((each) => extensionOf(each) !== "tir") ?? files[0];
    const choose = (chosen) => {
      state.fileKind = chosen.name.replace(kEntryName, "");
      draw(item);
    };
    const twins = program.kernels.filter(({ launch }) =>
      launch.region === item.launch.region && launch.entry === item.launch.entry);
    const listing = html("div", { class: "scrolls listing" }, drawListing(file, item.launch.entry));
    show(parent,
      html("div", { class: "toolbar files" },
        files.map((each) => html("button",
          { "aria-pressed": String(each === file), onclick: () => choose(each) }, each.name)),
        twins.length > 1 && html("span", { class: "note" }, `Shared by ${twins.length} steps`)),
      listing);
    listing.scrollTop = (listing.querySelector("mark")?.offsetTop ?? 0) - 36;
    return parent;
  };
  return draw;
}
