// One node of the graph.

import { h, redraw } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { badge } from "../parts/widgets.js";
import { acceptDrops } from "../stages/uploads.js";
import { alarmOf, emblem, factsOf, linkTo } from "./describe.js";

/** @import { Item } from "../api/feed.js" */

export class Card {
  /**
   * @param {Item} item
   * @param {import("../stages/uploads.js").Uploads} uploads
   */
  constructor(item, uploads) {
    this.item = item;
    this.element = h("a", { class: "card", tabindex: -1, draggable: "false" });
    if (item.kind === "STAGE") acceptDrops(this.element, (files) => uploads.add(this.item, "", files));
  }

  /**
   * Returns whether data has reached the object since the last time.
   * @param {Item} item
   * @param {number} now
   */
  update(item, now) {
    const before = this.item;
    this.item = item;
    const [alarm, facts] = [alarmOf(item), factsOf(item, now)];
    redraw(this.element, [item.fullName, alarm, facts, item.problem, item.backlog], () => {
      this.element.href = linkTo(item);
      this.element.title = [item.fullName, item.problem].filter(Boolean).join("\n");
      this.element.dataset.tone = alarm?.tone ?? (item.backlog ? "busy" : "idle");
      const name = h("span", { class: "name" }, h("small", {}, words(item.kind)), " ", h("b", {}, item.name));
      return [
        h("span", { class: "head" }, emblem(item), name),
        ...facts.map((fact) => h("span", { class: "fact" }, fact)),
        alarm && badge(alarm.text, alarm.tone),
      ];
    });
    return item.lastActive !== before.lastActive || (item.backlog ?? 0) > (before.backlog ?? 0);
  }
}
