// Stacked bars, one for each period.

import { h } from "../lib/dom.js";
import { bytes, compact, counted } from "../lib/format.js";

/** @typedef {{ start: number, loaded: number, partial: number, failed: number, rows: number, bytes: number }} Period */
/** @typedef {{ key: Exclude<keyof Period, "start">, label: string, tone: string }} Series */

const TICKS = 4;
const LABELS = 6;
const TIME = new Intl.DateTimeFormat("en", { timeStyle: "short", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/**
 * The least round step with which the axis reaches `most`.
 * @param {number} most
 */
function stepFor(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, most / TICKS)));
  return power * ([1, 2, 5].find((factor) => factor * power * TICKS >= most) ?? 10);
}

/** @param {Period} period */
function summary({ start, loaded, partial, failed, rows, bytes: size }) {
  const faults = [partial > 0 && `${partial} partly loaded`, failed > 0 && `${failed} failed`].filter(Boolean);
  const files = [`${counted(loaded, "file")} loaded`, ...faults].join(", ");
  return [`${DAY.format(start)}, ${TIME.format(start)}`, files, `${counted(rows, "row")} · ${bytes(size)}`].join("\n");
}

/**
 * @param {Period[]} periods
 * @param {Series[]} series
 * @param {boolean} spansDays
 */
export function chart(periods, series, spansDays) {
  const step = stepFor(Math.max(...periods.map((period) => series.reduce((sum, { key }) => sum + period[key], 0))));
  const every = Math.ceil(periods.length / (spansDays ? LABELS + 1 : LABELS));
  const bars = periods.map((period, at) => {
    const parts = series.map(({ key, tone }) => {
      const part = period[key] > 0 && h("i", { "data-tone": tone });
      if (part) part.style.height = `${(100 * period[key]) / (step * TICKS)}%`;
      return part;
    });
    const label = at % every === 0 && h("small", {}, (spansDays ? DAY : TIME).format(period.start));
    const side = at < periods.length / 2 ? "bar early" : "bar";
    return h("div", { class: side, role: "img", "aria-label": summary(period), tabindex: -1 }, ...parts, label);
  });
  bars.at(-1)?.setAttribute("tabindex", "0");
  const plot = h("div", { class: "plot" }, ...bars);
  plot.addEventListener("keydown", ({ key, target }) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move && target instanceof HTMLDivElement) bars[bars.indexOf(target) + move]?.focus();
  });
  const ticks = Array.from({ length: TICKS + 1 }, (_, at) => h("span", {}, compact(step * (TICKS - at))));
  const axis = h("div", { class: "axis", "aria-hidden": "true" }, ...ticks);
  return h("div", { class: "chart", role: "group", "aria-label": "Loads over time" }, axis, plot);
}
