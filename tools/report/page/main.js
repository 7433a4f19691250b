// Holds what is selected and searched for, and keeps the views in step.
"use strict";

// A view fills an element. It may return a function, which is told whenever the selection changes.
const kViews = new Map([
  ["Steps", stepsView],
  ["Targets", placementView],
  ["Memory", memoryView],
  ["Roofline", rooflineView],
  ["Code", codeView],
  ["Quantisation", layersView],
]);

const byId = (id) => document.getElementById(id);

class Page {
  constructor(data) {
    this.data = data;
    // A loaded model describes only the variant that ran.
    this.variants = data.artifact.variants ?? [data.artifact];
    this.tab = "Steps";
    this.memoryZoom = 1;
    this.fileKind = null;

    byId("title").textContent = data.title || "Graph";
    document.title = `${byId("title").textContent} – Tenon report`;
    const tabs = [...kViews.keys()].filter((name) =>
      name !== "Quantisation" || data.compilation?.layers);
    show(byId("tabs"), tabs.map((name) =>
      html("button", { role: "tab", onclick: () => this.openTab(name) }, name)));
    show(byId("variant"), this.variants.map(({ targets, variant }, index) => html("option", {},
      `Variant ${variant ?? index}: ${targets.map((target) => target.name).join(", ")}`)));
    byId("variant").hidden = (data.artifact.variant_count ?? this.variants.length) === 1;
    this.listen();

    const linked = location.hash.slice(1);
    this.openVariant(0);
    this.select(this.program.items.get(linked));
  }

  listen() {
    byId("variant").addEventListener("change", (event) =>
      this.openVariant(event.target.selectedIndex));
    byId("search").addEventListener("input", () => this.search());
    byId("previous").addEventListener("click", () => this.advance(this.matches ?? [], -1));
    byId("finder").addEventListener("submit", (event) => {
      event.preventDefault();
      this.advance(this.matches ?? [], 1);
    });
    document.addEventListener("click", ({ target }) => {
      const id = target.closest("[data-item]:not(.map *)")?.dataset.item;
      if (id || target.id === "deselect") this.select(this.program.items.get(id));
    });
    document.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const action = this.actionFor(event);
      if (!action) return;
      event.preventDefault();
      action();
    });
    // Charts are drawn to the pixel.
    new ResizeObserver(() => this.openTab(this.tab)).observe(byId("views"));
  }

  actionFor({ key, shiftKey, target }) {
    if (key === "Escape") {
      return () => {
        byId("search").value = "";
        byId("search").blur();
        this.search();
        this.select(undefined);
      };
    }
    if (target === byId("search")) {
      return key === "Enter" && shiftKey && (() => this.advance(this.matches ?? [], -1));
    }
    if (key === "/") return () => byId("search").select();
    if (key === "j") return () => this.advance(this.program.steps, 1);
    if (key === "k") return () => this.advance(this.program.steps, -1);
    return null;
  }

  openVariant(index) {
    const described = this.variants[index];
    const explained = this.data.compilation?.variants[described.variant ?? index];
    const program = this.program = new Program(described, explained, this.data);
    show(byId("facts"), definitions([
      program.bench && ["Median", formatTime(program.bench.median_ms)],
      ["Kernels", program.kernels.length],
      described.copies > 0 && ["Copies", described.copies],
      ["Arithmetic", formatFlops(sum(program.steps, (step) => step.flops))],
      ["Constants", formatBytes(described.constant_bytes)],
      ["Workspace", formatBytes(described.workspace_bytes)],
    ]));
    this.selected = undefined;
    ribbonView(program, byId("ribbon"));
    this.revealInGraph = graphView(program, byId("graph"));
    this.openTab(this.tab);
    this.search();
  }

  openTab(name) {
    this.tab = name;
    for (const tab of byId("tabs").children) {
      tab.setAttribute("aria-selected", tab.textContent === name);
    }
    this.revealInTab = kViews.get(name)(this.program, byId("view"), this);
    this.paint();
    this.revealInTab?.(this.selected);
  }

  search() {
    const query = byId("search").value.trim();
    const found = query ? this.program.find(query) : { items: null, absent: [] };
    this.matches = found.items;
    this.absentNodes = found.absent;
    const stays = !this.matches || this.matches.includes(this.selected);
    this.select(stays ? this.selected : this.matches[0]);
  }

  advance(items, by) {
    if (items.length === 0) return;
    const position = items.indexOf(this.selected);
    this.select(items.at(position < 0 ? Math.min(by, 0) : (position + by) % items.length));
  }

  select(item) {
    this.selected = item;
    // A page that is shown inside another, as in a notebook, may have no address to change.
    if (window === window.top) history.replaceState(null, "", `#${item?.id ?? ""}`);
    showDetails(this.program, byId("details"), item, this.absentNodes);
    const position = this.matches?.indexOf(item) ?? -1;
    byId("found").value = !this.matches ? ""
      : `${position < 0 ? "" : `${position + 1} of `}${this.matches.length}`;
    this.paint();
    if (item) this.revealInGraph(item);
    this.revealInTab?.(item);
  }

  // Marks each element that stands for an item. A buffer matches if a step that writes it does.
  paint() {
    const { program, selected } = this;
    const related = new Set(selected ? relativesOf(selected) : []);
    const matches = this.matches && new Set(this.matches);
    for (const element of document.querySelectorAll("[data-item]")) {
      const item = program.items.get(element.dataset.item);
      const isMatch = !matches || (item.writers ?? [item]).some((each) => matches.has(each));
      element.classList.toggle("selected", item === selected);
      element.classList.toggle("related", related.has(item));
      element.classList.toggle("unmatched", !isMatch && item !== selected);
    }
    for (const edge of document.querySelectorAll(".edge")) {
      edge.classList.toggle("related", [edge.dataset.from, edge.dataset.to].includes(selected?.id));
    }
  }
}

new Page(JSON.parse(byId("data").textContent));
