// An object's figures in words.

import { h } from "../lib/dom.js";
import { ago, compact, counted, span, words } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { link } from "../lib/route.js";

/** @import { Item } from "../api/feed.js" */

/** @type {Record<string, import("../lib/icons.js").Icon>} */
const SYMBOLS = {
  STAGE: "stage",
  PIPE: "pipe",
  STREAM: "stream",
  TASK: "task",
  VIEW: "view",
  "MATERIALIZED VIEW": "view",
  "DYNAMIC TABLE": "dynamic",
};

/** @type {Record<string, string>} */
const SETTINGS = {
  AUTO_INGEST: "Auto-ingest",
  STREAMING: "Streamed rows",
  MANUAL: "On request",
  TRIGGERED: "On new changes",
  AFTER: "After other tasks",
};

/** @param {Item} item */
export function emblem({ kind }) {
  const symbol = SYMBOLS[kind] ?? "table";
  return h("span", { class: "emblem", "data-symbol": symbol }, icon(symbol));
}

/**
 * By name and not by id, so that it survives CREATE OR REPLACE.
 * @param {Item} item
 */
export const linkTo = ({ kind, fullName }) => link("pipeline", { kind, name: fullName });

/**
 * What is out of the ordinary about it, if anything.
 * @param {Item} item
 * @returns {{ text: string, tone: import("../parts/widgets.js").Tone } | undefined}
 */
export function alarmOf({ state, failures, lag, targetLag, problem }) {
  const [word = ""] = (state ?? "").split("_");
  if (["STOPPED", "STALLED", "STALE"].includes(word)) return { text: words(word), tone: "bad" };
  if (failures) return { text: `${compact(failures)} failed`, tone: "bad" };
  if (["PAUSED", "SUSPENDED"].includes(word)) return { text: words(word), tone: "warn" };
  if (problem) return { text: "Failing", tone: "bad" };
  if (lag !== null && targetLag !== null && lag > targetLag) return { text: "Late", tone: "warn" };
  return word === "EXECUTING" ? { text: "Running", tone: "busy" } : undefined;
}

/** @param {Item} item */
export const needsAttention = (item) => ["bad", "warn"].includes(alarmOf(item)?.tone ?? "");

/**
 * Up to two short lines.
 * @param {Item} item
 * @param {number} now
 * @returns {string[]}
 */
export function factsOf({ kind, state, setting, rows, backlog, lag, targetLag, failures, lastActive }, now) {
  const size = rows === null ? "" : counted(rows, "row", compact);
  /** @param {string} verb */
  const last = (verb) => lastActive !== null && `${verb} ${ago(lastActive, now)}`;
  const isHalted = state === "PAUSED" || state === "SUSPENDED";
  const mode = isHalted && failures ? words(state) : setting && (SETTINGS[setting] ?? setting);
  const waited = lag === null ? "" : `lag ${span(lag)}`;
  /** @type {Record<string, () => (string | false | null)[]>} */
  const lines = {
    STAGE: () => [setting === null ? "Internal" : "External", setting],
    PIPE: () => [mode, backlog ? `${compact(backlog)} queued · ${waited}` : last("Last file")],
    STREAM: () => (backlog ? [counted(backlog, "unread change", compact), words(waited)] : [backlog === 0 && "Empty"]),
    TASK: () => [
      mode?.replace(/^using cron/i, "Cron").replace(/^\d.*/, (it) => `Every ${it.toLowerCase()}`) ?? null,
      last("Ran"),
    ],
    "DYNAMIC TABLE": () => [
      backlog ? `${size} · ${compact(backlog)} behind` : size,
      waited && `${words(waited)}${targetLag === null ? "" : ` of ${span(targetLag)}`}`,
    ],
  };
  return (lines[kind]?.() ?? [size, last("Changed")]).flatMap((line) => line || []);
}

/**
 * Differs whenever something has happened to it, and not as time passes.
 * @param {Item} item
 */
export const activityOf = ({ id, state, rows, backlog, failures, lastActive }) =>
  JSON.stringify([id, state, rows, backlog, failures, lastActive]);
