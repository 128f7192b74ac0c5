// The rows of a statement. The server sends the first chunk at once, and the others when asked.

import { reach } from "./session.js";

/** @typedef {string | null} Cell */
/** @typedef {{ name: string, type: string, isNumeric: boolean }} Column */
/** @typedef {Record<string, Cell>} Row */

/**
 * @typedef {object} Answer
 * @property {{ name: string, type: string, precision: number, scale: number }[]} rowtype
 * @property {Cell[][]} rowset
 * @property {number} total
 * @property {{ url: string }[]} [chunks]
 * @property {string[]} notices
 * @property {boolean} inTransaction
 * @property {string} finalRoleName
 * @property {string | null} finalDatabaseName
 * @property {string | null} finalSchemaName
 */

/** @param {Answer["rowtype"][number]} column */
function typeOf({ type, precision, scale }) {
  return { fixed: `NUMBER(${precision},${scale})`, real: "FLOAT", text: "VARCHAR" }[type] ?? type.toUpperCase();
}

/**
 * @param {{ url: string }} chunk
 * @returns {Promise<Cell[][]>}
 */
async function fetchChunk({ url }) {
  // Behind a proxy the server may be wrong about its own scheme.
  return JSON.parse(`[${await (await reach(new URL(url).pathname)).text()}]`);
}

export class Result {
  /** @param {Answer} answer */
  constructor(answer) {
    /** @type {Column[]} */
    this.columns = answer.rowtype.map((column) => ({
      name: column.name,
      type: typeOf(column),
      isNumeric: column.type === "fixed" || column.type === "real",
    }));
    /** Those fetched so far. */
    this.rows = answer.rowset;
    this.total = answer.total;
    this.unfetched = answer.chunks ?? [];
    this.notices = answer.notices;
    this.inTransaction = answer.inTransaction;
    this.role = answer.finalRoleName;
    this.namespace = [answer.finalDatabaseName, answer.finalSchemaName].filter(Boolean).join(".");
  }

  /**
   * Fetches until there are `count` rows, or no more. Calls must not overlap.
   * @param {number} count
   */
  async fetchUpTo(count) {
    while (this.rows.length < count && this.unfetched[0]) {
      this.rows = this.rows.concat(await fetchChunk(this.unfetched[0]));
      this.unfetched = this.unfetched.slice(1);
    }
  }

  async *everyChunk() {
    const { rows, unfetched } = this;
    yield rows;
    for (const chunk of unfetched) yield await fetchChunk(chunk);
  }

  /** @returns {Promise<Row[]>} Every row, by column name. */
  async records() {
    await this.fetchUpTo(this.total);
    return this.rows.map((row) => Object.fromEntries(this.columns.map(({ name }, at) => [name, row[at] ?? null])));
  }
}
