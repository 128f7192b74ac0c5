// The queue of uploads, and the tray that reports on them.

import { upload } from "../api/stage.js";
import { fill, h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { button, iconButton, messageOf } from "../parts/widgets.js";

/** @import { Item } from "../api/feed.js" */

const LINGER_MILLIS = 4000;

/** @param {DragEvent} event */
const hasFiles = (event) => event.dataTransfer?.types.includes("Files") ?? false;

/**
 * @param {HTMLElement} element
 * @param {(files: File[]) => void} onFiles
 */
export function acceptDrops(element, onFiles) {
  element.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    element.classList.add("dropping");
  });
  element.addEventListener("dragleave", () => element.classList.remove("dropping"));
  element.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    element.classList.remove("dropping");
    onFiles([...(event.dataTransfer?.files ?? [])]);
  });
}

export class Uploads extends EventTarget {
  element = h("div", { class: "tray", role: "log", "aria-label": "Uploads" });
  queue = Promise.resolve();

  /** @param {import("../api/session.js").Session} session */
  constructor(session) {
    super();
    this.session = session;
    // A file that misses its target would otherwise replace the page.
    addEventListener("dragover", (event) => {
      if (event.defaultPrevented || !event.dataTransfer || !hasFiles(event)) return;
      event.preventDefault();
      event.dataTransfer.dropEffect = "none";
    });
  }

  /** @param {() => void} listener Called whenever the queue has been worked off. */
  subscribe(listener) {
    this.addEventListener("done", listener);
  }

  /**
   * @param {Item} stage
   * @param {string} folder Empty, or ending in a slash.
   * @param {File[]} files
   * @param {boolean} replaces
   */
  add(stage, folder, files, replaces = false) {
    for (const file of files) {
      const progress = h("progress", { "aria-label": "Progress" });
      const [outcome, symbol] = [h("div", { class: "outcome" }, progress), h("span", {}, icon("upload"))];
      const entry = h("div", { class: "upload" }, symbol, h("div", {}, h("b", {}, file.name), outcome));
      this.element.append(entry);

      /**
       * @param {import("../parts/widgets.js").Tone} tone
       * @param {import("../lib/dom.js").Child[]} message
       */
      const conclude = (tone, ...message) => {
        entry.dataset.tone = tone;
        fill(symbol, icon(tone === "good" ? "check" : "alert"));
        fill(outcome, ...message);
        if (tone === "good") setTimeout(() => entry.remove(), LINGER_MILLIS);
        else entry.append(iconButton("close", "Dismiss", () => entry.remove()));
      };
      const replace = () => {
        entry.remove();
        this.add(stage, folder, [file], true);
      };
      const send = async () => {
        const onProgress = (/** @type {number} */ fraction) => progress.setAttribute("value", String(fraction));
        const isStored = await upload(this.session, { stage, folder, file, replaces }, onProgress);
        if (isStored) conclude("good", `Uploaded to ${stage.name} · ${bytes(file.size)}`);
        else conclude("warn", `${stage.name} already has a file of this name.`, button("Replace it", replace));
      };
      this.queue = this.queue.then(send).catch((error) => conclude("bad", messageOf(error)));
    }
    this.queue.then(() => this.dispatchEvent(new Event("done")));
  }
}
