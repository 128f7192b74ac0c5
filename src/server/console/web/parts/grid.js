// Tables, which draw more of their rows as they are scrolled.

import { fill, h } from "../lib/dom.js";
import { whole } from "../lib/format.js";
import { button, failure } from "./widgets.js";

/** @import { Cell, Result } from "../api/result.js" */
/** @import { Child } from "../lib/dom.js" */
/** @typedef {{ name: string, type?: string, isNumeric?: boolean }} Heading */

const CELLS_AT_ONCE = 2000;
const MAX_ROWS_AT_ONCE = 100;
/** A longer value is folded away. */
const MAX_CELL_CHARS = 120;

/**
 * @param {string} label
 * @param {Heading[]} headings
 * @param {number} total
 * @param {(start: number, end: number) => Child[][] | Promise<Child[][]>} slice
 */
export function table(label, headings, total, slice) {
  const classes = headings.map(({ isNumeric }) => isNumeric && "numeric");
  const header = headings.map(({ name, type }, at) =>
    h("th", { scope: "col", class: classes[at] }, name, type && h("small", {}, type)),
  );
  const [body, footer] = [h("tbody"), h("div", { class: "more" })];
  const step = Math.min(MAX_ROWS_AT_ONCE, Math.ceil(CELLS_AT_ONCE / headings.length));
  let isDrawing = false;

  async function drawMore() {
    if (isDrawing || body.rows.length >= total) return;
    isDrawing = true;
    try {
      for (const cells of await slice(body.rows.length, body.rows.length + step)) {
        body.append(h("tr", {}, ...cells.map((cell, at) => h("td", { class: classes[at] }, cell))));
      }
      const shown = body.rows.length;
      fill(footer, shown < total && button(`Show more (${whole(shown)} of ${whole(total)})`, drawMore));
    } catch (error) {
      fill(footer, failure(error));
    }
    isDrawing = false;
  }

  drawMore();
  const rows = h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, ...header)), body);
  const grid = h("div", { class: "grid", tabindex: 0 }, rows, footer);
  grid.addEventListener("scroll", () => grid.scrollTop + 2 * grid.clientHeight > grid.scrollHeight && drawMore());
  return grid;
}

/** @param {Cell} cell */
function value(cell) {
  if (cell === null) return h("span", { class: "null" }, "NULL");
  if (cell.length <= MAX_CELL_CHARS && !cell.includes("\n")) return cell;
  const start = cell.slice(0, MAX_CELL_CHARS).replace(/\s+/g, " ");
  const folded = h("details", {}, h("summary", {}, start));
  folded.addEventListener("toggle", () => folded.append(h("pre", {}, cell)), { once: true });
  return folded;
}

/**
 * @param {string} label
 * @param {Result} result
 */
export function resultGrid(label, result) {
  const grid = table(label, result.columns, result.total, async (start, end) => {
    await result.fetchUpTo(end);
    return result.rows.slice(start, end).map((row) => row.map(value));
  });
  grid.classList.add("values");
  return grid;
}
