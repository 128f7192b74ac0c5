// The stage browser.

import { emblem, linkTo } from "../graph/describe.js";
import { fill, h, redraw } from "../lib/dom.js";
import { button, emptyState, fillWhenReady, iconButton } from "../parts/widgets.js";
import { folderLink, folderListing } from "./folder.js";

/** @import { Item } from "../api/feed.js" */

/**
 * @param {Item} stage
 * @param {string} folder
 */
function breadcrumbs(stage, folder) {
  const parts = folder.split("/").slice(0, -1);
  const crumbs = parts.flatMap((part, at) => [
    h("span", {}, "/"),
    h("a", { href: folderLink(stage, `${parts.slice(0, at + 1).join("/")}/`) }, part),
  ]);
  return h("h2", { class: "crumbs" }, h("a", { href: folderLink(stage, "") }, stage.name), ...crumbs);
}

/**
 * @param {import("../main.js").App} app
 * @returns {import("../parts/shell.js").View}
 */
export function stagesView(app) {
  const [choices, title] = [h("nav", { class: "side", "aria-label": "Stages" }), h("div", { class: "where" })];
  const content = h("div", { class: "panel" });
  const subfolder = h("input", { "aria-label": "Go to a folder", placeholder: "Go to a folder, or name a new one" });
  const goTo = h("form", {}, subfolder);
  const header = h("div", { class: "toolbar" }, title, goTo, iconButton("refresh", "Reload", load));
  const browser = h("div", { class: "stack" }, header, content);
  const element = h("section", { class: "stages", "aria-label": "Stages" });
  let wanted = new URLSearchParams();
  /** @type {{ stage: Item, folder: string } | undefined} */
  let shown;

  function load() {
    if (shown && !element.hidden) fillWhenReady(content, folderListing(app, shown.stage, shown.folder));
  }

  function update() {
    if (element.hidden || !app.feed.overview) return;
    const { nodes } = app.feed.overview;
    const stages = nodes.filter((item) => item.kind === "STAGE").sort((a, b) => a.fullName.localeCompare(b.fullName));
    const stage = stages.find((item) => item.fullName === wanted.get("name")) ?? stages[0];
    redraw(element, Boolean(stage), () => {
      const create = button("Create a stage", () => app.draft("CREATE STAGE landing"), { primary: true });
      const advice = "A stage holds files until COPY or a pipe loads them. Your role can see none.";
      return stage ? [choices, browser] : [emptyState("stage", "No stages yet", advice, create)];
    });
    if (!stage) return;
    const folder = stage.fullName === wanted.get("name") ? (wanted.get("path") ?? "") : "";
    const choice = (/** @type {Item} */ item) =>
      h("a", { href: folderLink(item, "") }, emblem(item), h("span", {}, item.name, h("small", {}, item.schema)));
    redraw(
      choices,
      stages.map((item) => item.fullName),
      () => stages.map(choice),
    );
    for (const [at, item] of stages.entries()) choices.children[at]?.setAttribute("aria-current", `${item === stage}`);
    const readers = nodes.filter((item) => item.inputs.includes(stage.id));
    redraw(title, [stage.fullName, stage.setting, folder, readers.map(linkTo)], () => [
      breadcrumbs(stage, folder),
      h("span", {}, stage.setting ?? "Internal stage", readers.length > 0 && " · feeds"),
      ...readers.map((item) => h("a", { href: linkTo(item) }, item.name)),
    ]);
    if (shown?.stage.id === stage.id && shown.folder === folder) return;
    shown = { stage, folder };
    fill(content);
    load();
  }

  goTo.addEventListener("submit", (event) => {
    event.preventDefault();
    const path = subfolder.value.split("/").filter(Boolean).join("/");
    if (shown && path) location.hash = folderLink(shown.stage, `${shown.folder}${path}/`);
    subfolder.value = "";
  });
  app.feed.subscribe(update);
  app.uploads.subscribe(load);

  return {
    title: "Stages",
    symbol: "stage",
    element,
    show(parameters) {
      [wanted, shown] = [parameters, undefined];
      update();
    },
  };
}
