// Loads over time, their errors, and the latest files.

import { fill, h, redraw } from "../lib/dom.js";
import { bytes, moment, whole } from "../lib/format.js";
import { link } from "../lib/route.js";
import { table } from "../parts/grid.js";
import { emptyState, failure, remark, tabList } from "../parts/widgets.js";
import { chart } from "./chart.js";
import { loadError, statusBadge } from "./errors.js";

/** @import { Period, Series } from "./chart.js" */
/** @import { Load } from "./errors.js" */
/** @typedef {{ periods: Period[], latest: Load[], faulty: Load[] }} Report */

const MINUTE = 60_000;
const RANGES = [
  { title: "1 hour", length: MINUTE, count: 60 },
  { title: "24 hours", length: 30 * MINUTE, count: 48 },
  { title: "14 days", length: 360 * MINUTE, count: 56 },
];

/** @type {Record<string, Series[]>} */
const MEASURES = {
  Files: [
    { key: "loaded", label: "Loaded", tone: "busy" },
    { key: "partial", label: "Partly loaded", tone: "warn" },
    { key: "failed", label: "Failed", tone: "bad" },
  ],
  Rows: [{ key: "rows", label: "Rows loaded", tone: "busy" }],
};

/** @param {Period[]} periods */
function totals(periods) {
  const sum = (/** @type {Series["key"]} */ key) => periods.reduce((total, period) => total + period[key], 0);
  const faulty = sum("partial") + sum("failed");
  const figures = {
    "Files loaded": whole(sum("loaded")),
    "Files with errors": whole(faulty),
    "Rows loaded": whole(sum("rows")),
    "Size of files": bytes(sum("bytes")),
  };
  return Object.entries(figures).map(([label, figure], at) =>
    h("div", { class: "box", "data-tone": at === 1 && faulty > 0 && "bad" }, h("dt", {}, label), h("dd", {}, figure)),
  );
}

/** @param {Load[]} loads */
function latestFiles(loads) {
  const headings = ["Time", "File", "Table", "By", "Status"].map((name) => ({ name }));
  return table("Latest files", [...headings, { name: "Rows", isNumeric: true }], loads.length, (start, end) =>
    loads.slice(start, end).map((load) => {
      const target = h("a", { href: link("pipeline", { kind: "TABLE", name: load.table }) }, load.table);
      return [moment(load.time), load.file, target, load.pipe ?? "COPY", statusBadge(load), whole(load.rows)];
    }),
  );
}

/**
 * @param {import("../main.js").App} app
 * @returns {import("../parts/shell.js").View}
 */
export function loadsView(app) {
  const element = h("section", { class: "loads", "aria-label": "Loads", hidden: true });
  const [figures, legend, plot] = [h("dl", { class: "figures" }), h("div", { class: "legend" }), h("div")];
  const [errors, latest, body] = [h("div", { class: "errors" }), h("div"), h("div", { class: "sections" })];
  let [range, measure, asked, answered] = [RANGES[0], "Files", 0, 0];
  /** @type {Report | undefined} */
  let report;
  /** @type {Map<number, HTMLElement>} Kept from poll to poll, so that an open one stays open. */
  let entries = new Map();

  /** @param {Load[]} faulty */
  function drawErrors(faulty) {
    entries = new Map(faulty.map((load) => [load.id, entries.get(load.id) ?? loadError(app, load)]));
    const isFirst = errors.querySelector("details") === null;
    redraw(errors, [...entries.keys()], () =>
      faulty[0] ? [...entries.values()] : [remark("Every file loaded whole.")],
    );
    if (isFirst) errors.querySelector("details")?.setAttribute("open", "");
  }

  function draw() {
    if (!report) return;
    const [{ periods, latest: loads, faulty }, series] = [report, MEASURES[measure] ?? []];
    const advice = "Files that COPY and pipes load appear here. Upload one to a stage, or look further back.";
    redraw(body, loads.length > 0 || range, () =>
      loads.length > 0
        ? sections
        : [emptyState("chart", `No loads in the last ${range?.title.replace("1 ", "")}`, advice)],
    );
    redraw(figures, periods, () => totals(periods));
    redraw(legend, series, () => series.map(({ label, tone }) => h("span", { "data-tone": tone }, label)));
    if (!plot.matches(":focus-within")) {
      redraw(plot, [periods, series], () => [chart(periods, series, range === RANGES.at(-1))]);
    }
    drawErrors(faulty);
    redraw(latest, loads, () => [latestFiles(loads)]);
  }

  async function load() {
    if (element.hidden || !range) return;
    const [mine, origin] = [++asked, new Date().getTimezoneOffset() * MINUTE];
    const path = `/console/loads?length=${range.length}&count=${range.count}&origin=${origin}`;
    try {
      const { data } = await app.account.watcher.call(path);
      if (mine === asked) report = data;
      draw();
    } catch (error) {
      if (!app.feed.failure) redraw(body, "failure", () => [failure(error)]);
    }
    answered = Math.max(answered, mine);
  }

  const names = Object.keys(MEASURES);
  const measures = tabList("Measure", names, 0, (index) => {
    measure = names[index] ?? measure;
    draw();
  });
  const ranges = tabList(
    "Range",
    RANGES.map(({ title }) => title),
    0,
    (index) => {
      range = RANGES[index];
      load();
    },
  );
  const sections = [
    figures,
    h("div", { class: "box" }, h("header", {}, h("h3", {}, "Over time"), legend, measures), plot),
    h("div", { class: "box" }, h("header", {}, h("h3", {}, "Errors")), errors),
    h("div", { class: "box" }, h("header", {}, h("h3", {}, "Latest files")), latest),
  ];
  fill(element, h("div", { class: "page" }, h("header", {}, h("h2", {}, "Loads"), ranges), body));
  app.feed.subscribe(() => answered === asked && load());
  return { title: "Loads", symbol: "chart", element, show: load };
}
