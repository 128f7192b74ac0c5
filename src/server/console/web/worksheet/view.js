// The SQL worksheet.

import { fill, h } from "../lib/dom.js";
import { link } from "../lib/route.js";
import { badge, button, emptyState, failure, remark } from "../parts/widgets.js";
import { Editor } from "./editor.js";
import { objectList } from "./objects.js";
import { results } from "./results.js";

/** @import { Session } from "../api/session.js" */
/** @typedef {{ text: string, start: number }} Statement */

const RUN_KEYS = `${navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl"}+Enter`;

/**
 * Every statement, or else those that are selected, or else the one at the cursor.
 * @param {Session} session
 * @param {HTMLTextAreaElement} input
 * @param {boolean} wantsAll
 */
async function chosenStatements(session, { value, selectionStart, selectionEnd }, wantsAll) {
  const isSelection = !wantsAll && selectionStart < selectionEnd;
  const [from, to] = isSelection ? [selectionStart, selectionEnd] : [0, value.length];
  /** @type {Statement[]} */
  const all = (await session.call("/console/split", value.slice(from, to))).data;
  const atCursor = all.findLast(({ start }) => start <= selectionStart) ?? all[0];
  const chosen = all.filter((statement) => wantsAll || isSelection || statement === atCursor);
  return chosen.map(({ text, start }) => ({ sql: text, line: value.slice(0, from + start).split("\n").length }));
}

/**
 * @param {import("../api/account.js").Account} account
 * @param {import("../api/feed.js").Feed} feed
 * @returns {import("../parts/shell.js").View & { draft: (sql: string) => void }}
 */
export function worksheetView({ user, worksheet: session }, feed) {
  const editor = new Editor(`worksheet of ${user}`);
  const advice = `${RUN_KEYS} runs the statement at the cursor, or the selection. With Shift it runs them all.`;
  const output = h("div", { class: "panel output" }, emptyState("code", "Results appear here", advice));
  const standing = h("span", { class: "tally" });
  /** @type {AbortController | undefined} */
  let running;
  let inTransaction = false;
  const runOne = button("Run", () => run(false), { symbol: "play", primary: true, title: RUN_KEYS });
  const runAll = button("Run all", () => run(true), { title: `Shift+${RUN_KEYS}` });
  const stop = button("Stop", () => running?.abort(), { symbol: "stop" });
  stop.hidden = true;

  /** @param {import("../api/result.js").Result} result */
  function noteStanding(result) {
    inTransaction = result.inTransaction;
    const text = `${result.role} · ${result.namespace || "no database"}`;
    fill(standing, text, inTransaction && badge("Transaction open", "warn"));
  }

  /**
   * Stops at the first statement that fails.
   * @param {boolean} wantsAll
   * @param {AbortSignal} signal
   */
  async function runChosen(wantsAll, signal) {
    const statements = await chosenStatements(session, editor.input, wantsAll);
    /** @type {import("./results.js").Outcome[]} */
    const outcomes = [];
    for (const statement of statements) {
      fill(output, remark(`Running statement ${outcomes.length + 1} of ${statements.length}…`));
      const began = performance.now();
      try {
        if (signal.aborted) throw new Error("The run was stopped before this statement.");
        const result = await session.query(statement.sql, { signal });
        outcomes.push({ ...statement, result, millis: performance.now() - began });
        noteStanding(result);
      } catch (error) {
        outcomes.push({ ...statement, error, millis: performance.now() - began });
        break;
      }
    }
    return outcomes[0] ? results(outcomes, statements.length - outcomes.length) : remark("There is nothing to run.");
  }

  /** @param {boolean} wantsAll */
  async function run(wantsAll) {
    if (running) return;
    running = new AbortController();
    stop.hidden = false;
    fill(output, await runChosen(wantsAll, running.signal).catch(failure));
    if (document.activeElement === stop) editor.input.focus();
    [running, stop.hidden] = [undefined, true];
    feed.hurry();
  }

  const toolbar = h("div", { class: "toolbar" }, runOne, runAll, stop, standing);
  const objects = objectList(feed, (name) => editor.insert(name));
  const sheet = h("div", { class: "stack" }, toolbar, editor.element, output);
  const element = h("section", { class: "worksheet", "aria-label": "Worksheet" }, sheet, objects);
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    run(event.shiftKey);
  });
  // The feed fails for the same reasons, and says why.
  session.standing().then(noteStanding, () => {});
  // The session would hold its locks for hours after the tab has gone.
  addEventListener("beforeunload", (event) => inTransaction && event.preventDefault());

  /** @type {string | undefined} */
  let pending;
  function show() {
    if (pending === undefined) editor.input.focus();
    else editor.append(pending);
    pending = undefined;
  }

  /** @param {string} sql */
  function draft(sql) {
    pending = sql;
    location.hash = link("worksheet");
  }

  return { title: "Worksheet", symbol: "code", element, show, draft };
}
