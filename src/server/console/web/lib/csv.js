// A result as a CSV file in which a spreadsheet finds no formula.

/** @import { Cell, Result } from "../api/result.js" */

const FORMULA = /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/;
const NUMBER = /^-?\d[\d.]*(e[+-]?\d+)?$/;
/** Without it Excel does not take the file for UTF-8. */
const BYTE_ORDER_MARK = "\ufeff";

/**
 * @param {Cell} cell
 * @param {boolean} isNumeric
 */
function field(cell, isNumeric) {
  if (cell === null) return "";
  if (isNumeric && NUMBER.test(cell)) return cell;
  return `"${FORMULA.test(cell) ? "'" : ""}${cell.replaceAll('"', '""')}"`;
}

/**
 * Every row, however few of them have been shown.
 * @param {Result} result
 */
export async function toCsv(result) {
  const numeric = result.columns.map((column) => column.isNumeric);
  const header = result.columns.map((column) => field(column.name, false));
  const parts = [new Blob([`${BYTE_ORDER_MARK}${header.join(",")}\r\n`])];
  for await (const rows of result.everyChunk()) {
    const lines = rows.map((row) => `${row.map((cell, at) => field(cell, numeric[at] ?? false)).join(",")}\r\n`);
    parts.push(new Blob([lines.join("")]));
  }
  return new Blob(parts, { type: "text/csv" });
}
