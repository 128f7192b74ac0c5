// The drawer that tells the story of one object.

import { fill, h, redraw } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, fillWhenReady, iconButton, tabList } from "../parts/widgets.js";
import { activityOf, alarmOf, emblem, factsOf } from "./describe.js";
import { panelsOf } from "./panels.js";

/** @import { Item } from "../api/feed.js" */

/** Each reload is a statement, so a busy object does not get one at every poll. */
const RELOAD_MILLIS = 3000;

export class Details {
  /** @type {Item | undefined} */
  item;
  /** @type {import("./panels.js").Panel | undefined} */
  panel;
  shownActivity = "";
  loadedOn = 0;
  summary = h("div", { class: "summary" });
  problem = h("div");
  tabs = h("div");
  content = h("div", { class: "panel", role: "tabpanel" });

  /**
   * @param {import("../main.js").App} app
   * @param {() => void} onClose
   */
  constructor(app, onClose) {
    this.app = app;
    const reload = iconButton("refresh", "Reload", () => this.load());
    const header = h("header", {}, this.summary, reload, iconButton("close", "Close", onClose));
    const attributes = { class: "details", "aria-label": "Details", hidden: true };
    this.element = h("aside", attributes, header, this.problem, this.tabs, this.content);
    // A file that no pipe takes changes no figure.
    app.uploads.subscribe(() => this.item && ["STAGE", "PIPE"].includes(this.item.kind) && this.load());
  }

  /**
   * @param {Item | undefined} item
   * @param {number} now
   */
  update(item, now) {
    const isAnother = item?.id !== this.item?.id;
    this.item = item;
    this.element.hidden = !item;
    if (!item) return;
    const [alarm, facts] = [alarmOf(item), factsOf(item, now)];
    redraw(this.summary, [item.kind, item.fullName, alarm, facts], () => [
      emblem(item),
      h("h2", {}, item.name),
      alarm && badge(alarm.text, alarm.tone),
      h("span", {}, [`${words(item.kind)} in ${item.schema}`, ...facts].join(" · ")),
    ]);
    redraw(this.problem, item.problem, () => [
      item.problem && h("div", { class: "callout", "data-tone": "bad" }, icon("alert"), h("div", {}, item.problem)),
    ]);
    if (isAnother) this.open(item);
    else if (activityOf(item) !== this.shownActivity && !this.isBusy()) this.load();
  }

  /** Whether a reload now would come too soon, or take away what the user is reading. */
  isBusy() {
    const { content } = this;
    const isScrolled = Boolean(content.querySelector(".grid")?.scrollTop);
    const isInUse = content.matches(":focus-within, [aria-busy]") || content.querySelector("details[open]") !== null;
    return isScrolled || isInUse || performance.now() - this.loadedOn < RELOAD_MILLIS;
  }

  /** @param {Item} item */
  open(item) {
    const panels = panelsOf(item);
    const titles = panels.map((panel) => panel.title);
    const list = tabList("About the object", titles, 0, (index) => {
      this.panel = panels[index];
      fill(this.content);
      this.load();
    });
    fill(this.tabs, list);
  }

  load() {
    if (!this.item || !this.panel) return;
    [this.shownActivity, this.loadedOn] = [activityOf(this.item), performance.now()];
    fillWhenReady(this.content, this.panel.load(this.app, this.item));
  }
}
