// One session on the server, spoken to as Snowflake's drivers do.

import { Result } from "./result.js";

/** @typedef {{ token: string, masterToken: string }} Tokens */
/** @typedef {{ success: boolean, code: string | null, message: string | null, data: any }} Envelope */

const SESSION_GONE = "390111";
const TOKEN_LAPSED = "390112";
const STILL_RUNNING = ["333333", "333334"];

export class ServerError extends Error {
  /** @param {Envelope} envelope */
  constructor({ message, code, data }) {
    super(message ?? "");
    this.code = `${code} (${data.sqlState})`;
  }
}

/**
 * @param {string} path
 * @param {RequestInit} [request]
 */
export async function reach(path, request) {
  const response = await fetch(path, { cache: "no-store", ...request }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (!response.ok) throw new Error((await response.text()) || `The server answered ${response.status}.`);
  return response;
}

/**
 * @param {string} path
 * @param {string} token
 * @param {unknown} body It is a GET if there is none.
 * @returns {Promise<Envelope>}
 */
async function send(path, token, body) {
  const headers = { Authorization: `Snowflake Token="${token}"`, "Thawdb-Console": "1" };
  const post = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  return (await reach(path, { headers, ...post })).json();
}

/** @param {Envelope} envelope */
function unlessFailed(envelope) {
  if (!envelope.success) throw new ServerError(envelope);
  return envelope;
}

export class Session {
  /**
   * @param {Tokens} tokens
   * @param {() => void} onEnded Called when the server no longer knows the session.
   */
  constructor(tokens, onEnded) {
    this.tokens = tokens;
    this.onEnded = onEnded;
  }

  /**
   * @param {string} user
   * @param {string} password
   * @param {Record<string, string>} parameters
   * @returns {Promise<Tokens>}
   */
  static async logIn(user, password, parameters) {
    const data = { LOGIN_NAME: user, PASSWORD: password, CLIENT_APP_ID: "console", SESSION_PARAMETERS: parameters };
    const { token, masterToken } = unlessFailed(await send("/session/v1/login-request", "", { data })).data;
    return { token, masterToken };
  }

  /**
   * @param {string} path
   * @param {unknown} [body]
   */
  async call(path, body) {
    let envelope = await send(path, this.tokens.token, body);
    // The test clock can move on again between a renewal and the next request.
    for (let renewals = 0; envelope.code === TOKEN_LAPSED && renewals < 5; renewals++) {
      envelope = await send("/session/token-request", this.tokens.masterToken, {});
      if (!envelope.success) break;
      this.tokens.token = envelope.data.sessionToken;
      envelope = await send(path, this.tokens.token, body);
    }
    if (envelope.code === SESSION_GONE) this.onEnded();
    return unlessFailed(envelope);
  }

  /**
   * Runs one statement to its end.
   * @param {string} sqlText
   * @param {{ signal?: AbortSignal, parameters?: Record<string, string> }} options
   */
  async submit(sqlText, { signal, parameters } = {}) {
    // Only a statement whose id is known can be stopped.
    let envelope = await this.call("/queries/v1/query-request", { sqlText, parameters, asyncExec: Boolean(signal) });
    // This fails only if the statement has just ended, and then its own outcome is what counts.
    const stop = () => this.call(`/queries/${envelope.data.queryId}/abort-request`, {}).catch(() => {});
    if (signal?.aborted) stop();
    signal?.addEventListener("abort", stop);
    try {
      while (STILL_RUNNING.includes(envelope.code ?? "")) envelope = await this.call(envelope.data.getResultUrl);
      return envelope.data;
    } finally {
      signal?.removeEventListener("abort", stop);
    }
  }

  /** A result without rows that says where the session stands. Nothing runs. */
  async standing() {
    return new Result((await this.call("/queries/v1/query-request", { sqlText: "SELECT 1", describeOnly: true })).data);
  }

  /**
   * @param {string} sql
   * @param {Parameters<Session["submit"]>[1]} [options]
   */
  async query(sql, options) {
    const data = await this.submit(sql, options);
    if (data.command) {
      throw new Error("PUT and GET name files on your disk, which a page cannot open. Upload files under Stages.");
    }
    return new Result(data);
  }
}
