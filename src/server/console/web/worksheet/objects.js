// The objects beside the worksheet. Choosing one types its name.

import { emblem } from "../graph/describe.js";
import { h, redraw } from "../lib/dom.js";
import { remark } from "../parts/widgets.js";

/** @import { Item } from "../api/feed.js" */

const MAX_OPEN_SCHEMAS = 3;

/**
 * @param {import("../api/feed.js").Feed} feed
 * @param {(name: string) => void} onChoose
 */
export function objectList(feed, onChoose) {
  const element = h("div", { class: "side", role: "group", "aria-label": "Objects" });
  /** @type {Map<string, boolean>} */
  const opened = new Map();

  /** @param {Item} item */
  function entry(item) {
    const onclick = () => onChoose(item.kind === "STAGE" ? `@${item.fullName}` : item.fullName);
    return h("button", { type: "button", title: item.fullName, onclick }, emblem(item), h("span", {}, item.name));
  }

  feed.subscribe(() => {
    const items = feed.overview?.nodes ?? [];
    redraw(
      element,
      items.map((item) => item.fullName),
      () => {
        const sorted = items.toSorted((a, b) => (a.fullName < b.fullName ? -1 : 1));
        const schemas = Map.groupBy(sorted, (item) => item.schema);
        const groups = [...schemas].map(([schema, members]) => {
          const open = opened.get(schema) ?? schemas.size <= MAX_OPEN_SCHEMAS;
          const group = h("details", { open }, h("summary", {}, schema), ...members.map(entry));
          group.addEventListener("toggle", () => opened.set(schema, group.open));
          return group;
        });
        return groups.length > 0 ? groups : [remark("Objects appear here as you create them.")];
      },
    );
  });
  return element;
}
