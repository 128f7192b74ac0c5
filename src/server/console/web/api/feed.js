// Polls the state of the pipeline for every view, while the tab is visible.

/** @import { Session } from "./session.js" */

/**
 * An object of the pipeline. docs/console.md says what each figure means.
 * @typedef {object} Item
 * @property {number} id
 * @property {string} kind
 * @property {string} name
 * @property {string} schema
 * @property {string} fullName Spelt for SQL.
 * @property {number[]} inputs
 * @property {string | null} state
 * @property {string | null} setting
 * @property {number | null} rows
 * @property {number | null} backlog
 * @property {number | null} lag
 * @property {number | null} targetLag
 * @property {number | null} failures
 * @property {string | null} problem
 * @property {number | null} lastActive
 */

/** @typedef {{ now: number, nodes: Item[] }} Overview */

const INTERVAL_MILLIS = 1000;
/** A slow server is left alone for this many times as long as its last answer took. */
const REST_FACTOR = 5;

export class Feed extends EventTarget {
  /** @type {Overview | undefined} */
  overview;
  /** @type {unknown} Why the last poll failed, if it did. */
  failure;

  /** @param {Session} session */
  constructor(session) {
    super();
    this.session = session;
  }

  /** @param {() => void} listener */
  subscribe(listener) {
    this.addEventListener("poll", listener);
  }

  /** Ends the wait for the next poll. */
  hurry = () => {};

  async start() {
    document.addEventListener("visibilitychange", () => this.hurry());
    for (;;) {
      const began = performance.now();
      if (!document.hidden) await this.poll();
      await new Promise((resume) => {
        this.hurry = () => resume(undefined);
        setTimeout(resume, Math.max(INTERVAL_MILLIS, (performance.now() - began) * REST_FACTOR));
      });
    }
  }

  async poll() {
    try {
      this.overview = (await this.session.call("/console/pipeline")).data;
      this.failure = undefined;
    } catch (error) {
      this.failure = error;
    }
    this.dispatchEvent(new Event("poll"));
  }
}
