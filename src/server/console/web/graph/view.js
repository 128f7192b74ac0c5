// The pipeline: its graph, the filters above it, and the details of one object below.

import { reach } from "../api/session.js";
import { h, redraw } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { link } from "../lib/route.js";
import { button, emptyState, iconButton } from "../parts/widgets.js";
import { Canvas } from "./canvas.js";
import { needsAttention } from "./describe.js";
import { Details } from "./details.js";
import { neighbours, reachable } from "./layout.js";

/** @import { Item } from "../api/feed.js" */
/** @import { App } from "../main.js" */

const ZOOM_STEP = 1.25;

/**
 * The matches, with everything upstream and downstream of them.
 * @param {Item[]} items
 * @param {(item: Item) => boolean} matches
 */
function withLineage(items, matches) {
  const [{ inputsOf, outputsOf }, found] = [neighbours(items), items.filter(matches)];
  const [upstream, downstream] = [reachable(found, inputsOf), reachable(found, outputsOf)];
  return items.filter((item) => upstream.has(item) || downstream.has(item));
}

/** @param {App} app */
function welcome({ draft }) {
  const trySample = async () => draft(await (await reach("/console/sample.sql")).text());
  return emptyState(
    "graph",
    "No pipeline yet",
    "Stages, pipes, tables, streams, tasks and dynamic tables appear here as soon as your role can see them.",
    button("Open a sample in the worksheet", trySample, { primary: true }),
  );
}

/**
 * @param {App} app
 * @returns {import("../parts/shell.js").View}
 */
export function graphView(app) {
  const canvas = new Canvas(app.uploads);
  const details = new Details(app, close);
  const search = h("input", { type: "search", placeholder: "Find an object  /", "aria-label": "Find an object" });
  const schemas = h("select", { "aria-label": "Schema", onchange: update });
  const troubled = h("button", { type: "button", class: "button attention", "aria-pressed": "false" });
  const [tally, notice] = [h("span", { class: "tally" }), h("div", { class: "notice" })];
  const toolbar = h(
    "div",
    { class: "toolbar", hidden: true },
    search,
    schemas,
    troubled,
    tally,
    iconButton("minus", "Zoom out", () => canvas.viewport.zoomBy(1 / ZOOM_STEP)),
    iconButton("plus", "Zoom in", () => canvas.viewport.zoomBy(ZOOM_STEP)),
    iconButton("fit", "Fit to the window", () => canvas.viewport.fit()),
  );
  const graph = h("div", { class: "graph", role: "group", "aria-label": "Graph" }, canvas.viewport.element, notice);
  const element = h("section", { class: "pipeline", "aria-label": "Pipeline" }, toolbar, graph, details.element);
  let wanted = new URLSearchParams();

  function close() {
    location.hash = link("pipeline");
    canvas.entrance?.element.focus();
  }

  /** @param {Item[]} items */
  function updateFilters(items) {
    const [names, chosen] = [[...new Set(items.map((item) => item.schema))].sort(), schemas.value];
    const option = (/** @type {string} */ name) => h("option", { value: name, selected: name === chosen }, name);
    redraw(schemas, names, () => [h("option", { value: "" }, "All schemas"), ...names.map(option)]);
    const count = items.filter(needsAttention).length;
    redraw(troubled, count, () => [icon("alert"), `${count} need${count === 1 ? "s" : ""} attention`]);
    troubled.hidden = count === 0;
    if (count === 0) troubled.ariaPressed = "false";
    toolbar.hidden = items.length === 0;
  }

  function update() {
    if (element.hidden || !app.feed.overview) return;
    const { nodes, now } = app.feed.overview;
    updateFilters(nodes);
    const text = search.value.trim().toUpperCase();
    const shown = withLineage(
      nodes,
      (item) =>
        (text.includes(".") ? item.fullName : item.name).toUpperCase().includes(text) &&
        ["", item.schema].includes(schemas.value) &&
        (troubled.ariaPressed === "false" || needsAttention(item)),
    );
    const selected = nodes.find((item) => item.kind === wanted.get("kind") && item.fullName === wanted.get("name"));
    const isNewSelection = selected && selected.id !== details.item?.id;
    canvas.update(shown, now, selected);
    details.update(selected, now);
    if (isNewSelection) canvas.reveal(selected.id);
    const total = counted(nodes.length, "object");
    tally.textContent = shown.length < nodes.length ? `${shown.length} of ${total}` : total;
    redraw(notice, [nodes.length > 0, shown.length > 0], () => {
      if (nodes.length === 0) return [welcome(app)];
      return [shown.length === 0 && emptyState("graph", "Nothing matches", "Try another name, or another schema.")];
    });
  }

  search.addEventListener("input", update);
  troubled.addEventListener("click", () => {
    troubled.ariaPressed = String(troubled.ariaPressed === "false");
    update();
  });
  addEventListener("keydown", (event) => {
    if (element.hidden || event.target === search) return;
    if (event.key === "Escape" && details.item) close();
    if (event.key === "/") {
      event.preventDefault();
      search.select();
    }
  });
  app.feed.subscribe(update);

  return {
    title: "Pipeline",
    symbol: "graph",
    element,
    show(parameters) {
      wanted = parameters;
      update();
    },
  };
}
