// What the drawer can show of each kind of object. Every panel is one statement that the user could run too.

import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { literal } from "../lib/sql.js";
import { resultGrid, table } from "../parts/grid.js";
import { highlight } from "../parts/highlight.js";
import { badge, button, remark } from "../parts/widgets.js";
import { folderListing } from "../stages/folder.js";

/** @import { Item } from "../api/feed.js" */
/** @import { Row } from "../api/result.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { App } from "../main.js" */
/** @typedef {{ title: string, load: (app: App, item: Item) => Promise<Child> }} Panel */

const LIMIT = 200;
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
/** So that histories tell the time as the rest of the page does. */
const LOCAL_TIME = {
  TIMEZONE: ZONE && ZONE !== "Etc/Unknown" ? ZONE : "UTC",
  TIMESTAMP_LTZ_OUTPUT_FORMAT: "YYYY-MM-DD HH24:MI:SS",
};

/** @type {[RegExp, import("../parts/widgets.js").Tone][]} From the most urgent. */
const TONES = [
  [/FAIL|STOPPED|STALLED|STALE|ERROR|INVALID|MISSING/i, "bad"],
  [/PARTIAL|PAUSED|SUSPENDED|CANCEL|CHANGED|BEFORE|ANNOUNCED|NO_|TRUNCATED|REPLACED/i, "warn"],
  [/QUEUED|ARRIVING|EXECUTING|RUNNING|SCHEDULED|WAITING/i, "busy"],
  [/LOADED|SUCCEEDED|UP_TO_DATE/i, "good"],
];

/** @param {string} state */
const toneOf = (state) => TONES.find(([pattern]) => pattern.test(state))?.[1] ?? "idle";

/**
 * @param {App} app
 * @param {string} column
 * @param {string | null} text
 * @returns {Child}
 */
function present({ draft }, column, text) {
  if (text === null) return null;
  if (column === "STATE") return badge(words(text), toneOf(text));
  if (column === "RAW_TEXT") return h("code", {}, text);
  if (column !== "FIX") return h("span", { class: "prose" }, text);
  return h(
    "div",
    { class: "fix" },
    h("code", {}, highlight(text)),
    button("Open in worksheet", () => draft(text)),
  );
}

/**
 * @param {string} title
 * @param {string} whenEmpty
 * @param {(item: Item, app: App) => string} sql
 * @returns {Panel}
 */
function report(title, whenEmpty, sql) {
  return {
    title,
    async load(app, item) {
      const result = await app.account.watcher.query(sql(item, app), { parameters: LOCAL_TIME });
      const rows = await result.records();
      if (rows.length === 0) return remark(whenEmpty);
      const used = result.columns.filter(({ name }) => rows.some((row) => row[name] !== null));
      const headings = used.map(({ name, isNumeric }) => ({ name: words(name), isNumeric }));
      const cells = (/** @type {Row} */ row) => used.map(({ name }) => present(app, name, row[name] ?? null));
      return table(title, headings, rows.length, (start, end) => rows.slice(start, end).map(cells));
    },
  };
}

/**
 * @param {string} title
 * @param {string} whenEmpty
 * @returns {Panel}
 */
function sample(title, whenEmpty) {
  return {
    title,
    async load({ account, draft }, { fullName }) {
      const sql = `SELECT * FROM ${fullName}`;
      const result = await account.watcher.query(`${sql} LIMIT ${LIMIT}`);
      if (result.total === 0) return remark(whenEmpty);
      const more = result.total === LIMIT && button(`These are ${LIMIT} rows. Query them all`, () => draft(sql));
      return h("div", { class: "stack" }, resultGrid(title, result), more && h("div", { class: "more" }, more));
    },
  };
}

/**
 * The table that an object is, or that a pipe loads.
 * @param {Item} item
 * @param {App} app
 */
function tableOf(item, { feed }) {
  const found = item.kind === "PIPE" ? feed.overview?.nodes.find((node) => node.inputs.includes(item.id)) : item;
  if (!found) throw new Error("The pipe's table is missing, or your role cannot see it.");
  return found.fullName;
}

/** @param {Item} item */
const databaseOf = ({ schema }) => schema.match(/^(?:"[^"]*")+|^[^.]*/)?.[0] ?? "";

/**
 * @param {Item} item
 * @param {string} call
 */
const history = (item, call) => `TABLE(${databaseOf(item)}.INFORMATION_SCHEMA.${call})`;

const PIPE_FILES = report(
  "Files",
  "The stage has no files. Drop one on it.",
  ({ fullName }) => `SELECT * FROM TABLE(THAW$EXPLAIN_PIPE(${literal(fullName)}))
    ORDER BY fix IS NULL, state = 'LOADED', file_name`,
);

const LOADS = report("Loads", "No file has been loaded in the last 14 days.", (item, app) => {
  const pipe = item.kind === "PIPE" ? `, PIPE_NAME => ${literal(item.fullName)}` : "";
  const since = "START_TIME => DATEADD(day, -14, CURRENT_TIMESTAMP())";
  return `SELECT last_load_time AS loaded_at, file_name, status AS state, row_count, error_count,
      first_error_line_number AS line, first_error_message AS first_error
    FROM ${history(item, `COPY_HISTORY(TABLE_NAME => ${literal(tableOf(item, app))}, ${since}${pipe})`)}
    ORDER BY 1 DESC LIMIT ${LIMIT}`;
});

const REJECTED = report(
  "Rejected rows",
  "No row has been rejected.",
  (item, app) => `SELECT * FROM TABLE(THAW$REJECTED_ROWS(${literal(tableOf(item, app))}))
    ORDER BY rejected_at DESC, line LIMIT ${LIMIT}`,
);

const CHANNELS = report("Channels", "No channel is open.", ({ fullName }) => `SHOW CHANNELS IN PIPE ${fullName}`);

const WHY = report(
  "Status",
  "There is nothing to explain.",
  ({ fullName }) => `SELECT * FROM TABLE(THAW$EXPLAIN_TASK(${literal(fullName)}))`,
);

const RUNS = report("Runs", "It has not run in the last 7 days.", (item) => {
  const place = `DATABASE_NAME => ${literal(databaseOf(item))}, SCHEMA_NAME => ${literal(item.schema)}`;
  return `SELECT scheduled_time AS scheduled_at, state, DATEDIFF(ms, query_start_time, completed_time) AS milliseconds,
      scheduled_from AS started_by, return_value, error_message AS error
    FROM ${history(item, `TASK_HISTORY(TASK_NAME => ${literal(item.name)}, ${place}, RESULT_LIMIT => ${LIMIT})`)}
    ORDER BY 1 DESC`;
});

const REFRESHES = report("Refreshes", "It has not been refreshed yet.", (item) => {
  const call = `DYNAMIC_TABLE_REFRESH_HISTORY(NAME => ${literal(item.fullName)}, RESULT_LIMIT => ${LIMIT})`;
  return `SELECT refresh_start_time AS started_at, state, refresh_action AS action, refresh_trigger AS started_by,
      DATEDIFF(ms, refresh_start_time, refresh_end_time) AS milliseconds, statistics:numInsertedRows::INT AS inserted,
      statistics:numDeletedRows::INT AS deleted, state_message AS error
    FROM ${history(item, call)} ORDER BY 1 DESC`;
});

/** @type {Panel} */
const DEFINITION = {
  title: "Definition",
  async load({ account }, { kind, fullName }) {
    const type = { "EXTERNAL TABLE": "TABLE", "MATERIALIZED VIEW": "VIEW" }[kind] ?? kind.replace(" ", "_");
    const { rows } = await account.watcher.query(`SELECT GET_DDL(${literal(type)}, ${literal(fullName)})`);
    return h("pre", { class: "definition", tabindex: 0 }, highlight(rows[0]?.[0] ?? ""));
  },
};

/** @type {Panel} */
const STAGE_FILES = { title: "Files", load: (app, item) => folderListing(app, item, "") };

const ROWS = sample("Rows", "It has no rows.");

/**
 * @param {Item} item
 * @returns {Panel[]}
 */
export function panelsOf({ kind, setting }) {
  const panels = {
    STAGE: [STAGE_FILES],
    PIPE: [...(setting === "STREAMING" ? [CHANNELS] : [PIPE_FILES, LOADS]), REJECTED, DEFINITION],
    TABLE: [ROWS, LOADS, REJECTED, DEFINITION],
    STREAM: [sample("Changes", "It has no unread changes."), DEFINITION],
    TASK: [WHY, RUNS, DEFINITION],
    "DYNAMIC TABLE": [WHY, REFRESHES, ROWS, DEFINITION],
  };
  return new Map(Object.entries(panels)).get(kind) ?? [ROWS, DEFINITION];
}
