// A file that did not load whole, which opens to show the lines that were rejected.

import { h } from "../lib/dom.js";
import { counted, moment } from "../lib/format.js";
import { literal } from "../lib/sql.js";
import { badge, button, fillWhenReady, remark } from "../parts/widgets.js";

/** @import { App } from "../main.js" */

/**
 * @typedef {object} Load
 * @property {number} id
 * @property {number} time
 * @property {string} table
 * @property {string | null} pipe
 * @property {string} file
 * @property {"Loaded" | "PartiallyLoaded" | "Failed"} status
 * @property {number} rows
 * @property {number} errors
 * @property {string | null} error
 * @property {number | null} line
 * @property {string | null} column
 */

const MAX_LINES = 10;

/** @param {Load} load */
export function statusBadge({ status }) {
  if (status === "Loaded") return badge("Loaded", "good");
  return status === "Failed" ? badge("Failed", "bad") : badge("Partly loaded", "warn");
}

/**
 * @param {App} app
 * @param {Load} load
 */
async function rejectedLines({ account, draft }, { table, file, time }) {
  // A file may have been tried more than once, so this takes the attempt that is nearest in time.
  const all = `SELECT line, column_name, error, raw_text
FROM TABLE(THAW$REJECTED_ROWS(${literal(table)}))
WHERE file_name = ${literal(file)}
QUALIFY RANK() OVER (ORDER BY ABS(DATE_PART(epoch_millisecond, rejected_at) - ${time})) = 1
ORDER BY line`;
  const rows = await (await account.watcher.query(`${all} LIMIT ${MAX_LINES + 1}`)).records();
  if (rows.length === 0) return remark("No line of this file was kept.");
  const lines = rows
    .slice(0, MAX_LINES)
    .map((row) =>
      h(
        "div",
        { class: "rejected" },
        h("span", { class: "line" }, row.LINE ? `Line ${row.LINE}` : "File"),
        h(
          "div",
          {},
          row.RAW_TEXT && h("code", {}, row.RAW_TEXT),
          h("p", {}, row.COLUMN_NAME && h("b", {}, `${row.COLUMN_NAME}: `), row.ERROR),
        ),
      ),
    );
  return h("div", {}, ...lines, rows.length > MAX_LINES && button("Query the rest", () => draft(all)));
}

/**
 * @param {App} app
 * @param {Load} load
 */
export function loadError(app, load) {
  const route = `${load.pipe ?? "COPY"} → ${load.table}`;
  const summary = h(
    "summary",
    {},
    h("span", { class: "file" }, h("b", {}, load.file), statusBadge(load)),
    h("span", { class: "why" }, load.line !== null && `Line ${load.line}: `, load.error),
    h("small", {}, `${route} · ${counted(load.errors, "error")} · ${moment(load.time)}`),
  );
  const lines = h("div", { class: "lines" });
  const element = h("details", { class: "load-error" }, summary, lines);
  element.addEventListener("toggle", () => element.open && fillWhenReady(lines, rejectedLines(app, load)));
  return element;
}
