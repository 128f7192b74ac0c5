// Lists and writes the files of a stage, with the statements that any client would use.

import { literal } from "../lib/sql.js";

/** @import { Item } from "./feed.js" */
/** @import { Session } from "./session.js" */
/** @typedef {{ path: string, size: number, modified: number }} StagedFile */

/**
 * @param {Item} stage
 * @param {string} path
 */
export const place = (stage, path) => literal(`@${stage.fullName}/${path}`);

/**
 * The files whose paths start with `prefix`.
 * @param {Session} session
 * @param {Item} stage
 * @param {string} prefix
 * @returns {Promise<StagedFile[]>}
 */
export async function list(session, stage, prefix) {
  // LIST starts each name with the stage's URL, or else with its name.
  const root = stage.setting ?? stage.name.toLowerCase();
  const rows = await (await session.query(`LIST ${place(stage, prefix)}`)).records();
  return rows.map((row) => ({
    path: (row.name ?? "").slice(root.length).replace(/^\//, ""),
    size: Number(row.size),
    modified: Date.parse(row.last_modified ?? ""),
  }));
}

/**
 * @param {Session} session
 * @param {string} target An internal stage's folder, as a literal.
 * @param {File} file
 * @param {boolean} replaces
 * @param {(fraction: number) => void} onProgress
 * @returns {Promise<void>}
 */
async function put(session, target, file, replaces, onProgress) {
  const sql = `PUT ${literal(`file://${file.name}`)} ${target} AUTO_COMPRESS = FALSE OVERWRITE = ${replaces}`;
  const { stageInfo } = await session.submit(sql);
  return new Promise((resolve, reject) => {
    // Only this, and not fetch, reports how an upload is going.
    const request = new XMLHttpRequest();
    request.open("PUT", `/${stageInfo.location}${encodeURIComponent(file.name)}`);
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / Math.max(1, total));
    request.onload = () => (request.status === 200 ? resolve() : reject(new Error(request.responseText)));
    request.onerror = () => reject(new Error("It could not be sent. It may be a folder, or the server may be away."));
    request.send(file);
  });
}

/**
 * Stores a file as it is. Returns false, having done nothing, if its name is taken and `replaces` is not set.
 * @param {Session} session
 * @param {{ stage: Item, folder: string, file: File, replaces: boolean }} upload
 * @param {(fraction: number) => void} onProgress
 */
export async function upload(session, { stage, folder, file, replaces }, onProgress) {
  const path = folder + file.name;
  if (!replaces && (await list(session, stage, path)).some((other) => other.path === path)) return false;
  if (stage.setting === null) {
    await put(session, place(stage, folder), file, replaces, onProgress);
    return true;
  }
  // PUT cannot write to an external stage, so the file goes by way of the user's own.
  const stopover = `@~/console-${crypto.getRandomValues(new Uint32Array(2)).join("-")}/`;
  try {
    await put(session, literal(stopover), file, true, onProgress);
    const source = `SELECT ${literal(stopover + file.name)}, ${literal(file.name)}`;
    await session.query(`COPY FILES INTO ${place(stage, folder)} FROM (${source})`);
  } finally {
    await session.query(`REMOVE ${literal(stopover)}`);
  }
  return true;
}
