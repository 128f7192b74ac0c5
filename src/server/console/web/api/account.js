// Who is signed in. The tab keeps the tokens, and nothing keeps the password.
//
// There are two sessions, so that what the worksheet does (USE, BEGIN, a long MERGE) never affects the other views.

import { quoted } from "../lib/sql.js";
import { Session } from "./session.js";

/** @import { Tokens } from "./session.js" */
/** @typedef {{ user: string, watcher: Tokens, worksheet: Tokens }} Saved */

const SAVED = "account";
const HAS_ENDED = "ended";
const WANTS_LOGIN = "wants login";
const GUEST = "guest";
const HEARTBEAT_MILLIS = 600_000;

export const isOpenServer = document.documentElement.dataset.login === "optional";

/** Whether the page was just reloaded because its sessions had ended. */
export const hasStartedAgain = sessionStorage.getItem(HAS_ENDED) !== null;
sessionStorage.removeItem(HAS_ENDED);

function startAgain() {
  sessionStorage.removeItem(SAVED);
  sessionStorage.setItem(HAS_ENDED, "");
  location.reload();
}

export class Account {
  /** @param {Saved} saved */
  constructor({ user, watcher, worksheet }) {
    this.user = user;
    this.isGuest = isOpenServer && user === GUEST;
    this.watcher = new Session(watcher, startAgain);
    this.worksheet = new Session(worksheet, startAgain);
    // Polling keeps the other one alive, and reports a server that is away.
    const heartbeat = () => document.hidden || this.worksheet.call("/session/heartbeat", {}).catch(() => {});
    setInterval(heartbeat, HEARTBEAT_MILLIS);
  }

  static restore() {
    const saved = sessionStorage.getItem(SAVED);
    return saved === null ? undefined : new Account(JSON.parse(saved));
  }

  /** Nothing if the server wants a password, or the user has asked to give one. */
  static async asGuest() {
    if (!isOpenServer || sessionStorage.getItem(WANTS_LOGIN) !== null) return undefined;
    return Account.signIn(GUEST, "").catch(() => undefined);
  }

  /**
   * @param {string} user
   * @param {string} password
   */
  static async signIn(user, password) {
    const watcher = await Session.logIn(user, password, { QUERY_TAG: "thawdb console" });
    const saved = { user, watcher, worksheet: await Session.logIn(user, password, {}) };
    sessionStorage.setItem(SAVED, JSON.stringify(saved));
    if (user === GUEST) sessionStorage.removeItem(WANTS_LOGIN);
    else sessionStorage.setItem(WANTS_LOGIN, "");
    return new Account(saved);
  }

  async signOut() {
    const sessions = [this.watcher, this.worksheet];
    for (const session of sessions) session.onEnded = () => {};
    await Promise.allSettled(sessions.map((session) => session.call("/session", {})));
    sessionStorage.clear();
    sessionStorage.setItem(WANTS_LOGIN, "");
    location.reload();
  }

  /** @returns {Promise<{ current: string, available: string[] }>} */
  async roles() {
    const result = await this.watcher.query("SELECT CURRENT_AVAILABLE_ROLES()");
    return { current: result.role, available: JSON.parse(result.rows[0]?.[0] ?? "[]") };
  }

  /** @param {string} role */
  async useRole(role) {
    for (const session of [this.worksheet, this.watcher]) await session.query(`USE ROLE ${quoted(role)}`);
  }
}
