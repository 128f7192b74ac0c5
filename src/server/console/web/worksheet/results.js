// What the statements of one run gave, with a tab for each.

import { toCsv } from "../lib/csv.js";
import { fill, h } from "../lib/dom.js";
import { counted, whole } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { resultGrid } from "../parts/grid.js";
import { button, failure, remark, tabList } from "../parts/widgets.js";

/** @import { Result } from "../api/result.js" */
/** @typedef {{ sql: string, line: number, millis: number, result?: Result, error?: unknown }} Outcome */

/**
 * @param {Result} result
 * @param {HTMLElement} messages
 */
function downloadButton(result, messages) {
  async function download() {
    element.disabled = true;
    try {
      const href = URL.createObjectURL(await toCsv(result));
      h("a", { href, download: "result.csv" }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
      messages.append(failure(error));
    }
    element.disabled = false;
  }
  const element = button("Download CSV", download, { symbol: "download" });
  return element;
}

/**
 * @param {Outcome} outcome
 * @param {number} skipped
 */
function outcomeOf({ line, millis, result, error }, skipped) {
  const took = millis < 1000 ? `${whole(Math.round(millis))} ms` : `${(millis / 1000).toFixed(1)} s`;
  if (!result) {
    const rest = skipped > 0 ? ` ${counted(skipped, "later statement")} did not run.` : "";
    return [failure(error), remark(`This is the statement that starts on line ${line}.${rest}`)];
  }
  const notice = (/** @type {string} */ text) =>
    h("div", { class: "callout", "data-tone": "warn" }, icon("alert"), h("div", {}, text));
  const messages = h("div", {}, ...result.notices.map(notice));
  const tally = h("span", { class: "tally", role: "status" }, `${counted(result.total, "row")} · ${took}`);
  return [
    h("div", { class: "toolbar" }, tally, downloadButton(result, messages)),
    messages,
    resultGrid("Result", result),
  ];
}

/**
 * @param {Outcome[]} outcomes
 * @param {number} skipped Statements that were left after a failure.
 */
export function results(outcomes, skipped) {
  const content = h("div", { class: "stack", role: "tabpanel" });
  const titles = outcomes.map(({ sql, result }, at) => {
    const tone = result ? result.notices.length > 0 && "warn" : "bad";
    return h(
      "span",
      { "data-tone": tone, title: sql.slice(0, 500) },
      tone && icon("alert"),
      `${at + 1} ${sql.match(/\w+/)?.[0].toUpperCase() ?? ""}`,
    );
  });
  const tabs = tabList("Statements", titles, outcomes.length - 1, (index) => {
    const outcome = outcomes[index];
    if (outcome) fill(content, ...outcomeOf(outcome, skipped));
  });
  requestAnimationFrame(() => tabs.scrollTo(tabs.scrollWidth, 0));
  return h("div", { class: "stack" }, outcomes.length > 1 && tabs, content);
}
