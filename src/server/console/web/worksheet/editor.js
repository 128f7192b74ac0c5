// A plain text area, which keeps the browser's own undo and selection, over a coloured copy of its text.

import { fill, h } from "../lib/dom.js";
import { highlight } from "../parts/highlight.js";

export class Editor {
  input = h("textarea", {
    "aria-label": "SQL",
    placeholder: "SELECT …",
    spellcheck: "false",
    autocapitalize: "off",
    wrap: "off",
  });
  colours = h("pre", { class: "colours", "aria-hidden": "true" });
  numbers = h("pre", { class: "numbers", "aria-hidden": "true" });
  element = h("div", { class: "editor" }, this.numbers, h("div", {}, this.colours, this.input));

  /** @param {string} storageKey Under which the tab keeps the text. */
  constructor(storageKey) {
    this.storageKey = storageKey;
    this.input.value = sessionStorage.getItem(storageKey) ?? "";
    this.input.addEventListener("input", () => this.changed());
    this.input.addEventListener("scroll", () => this.align());
    this.changed();
  }

  changed() {
    const text = this.input.value;
    fill(this.colours, highlight(text));
    fill(this.numbers, Array.from(text.split("\n"), (_, at) => at + 1).join("\n"));
    this.align();
    try {
      sessionStorage.setItem(this.storageKey, text);
    } catch {
      // It is too long to keep, and an older text must not come back in its place.
      sessionStorage.removeItem(this.storageKey);
    }
  }

  align() {
    const { scrollLeft, scrollTop } = this.input;
    this.colours.style.translate = `${-scrollLeft}px ${-scrollTop}px`;
    this.numbers.style.translate = `0 ${-scrollTop}px`;
  }

  /** @param {string} text It replaces the selection. */
  insert(text) {
    this.input.setRangeText(text, this.input.selectionStart, this.input.selectionEnd, "end");
    this.input.focus();
    this.changed();
  }

  /**
   * Adds statements after the others, and selects them so that Run runs only these.
   * @param {string} sql
   */
  append(sql) {
    const [before, added] = [this.input.value.trimEnd(), sql.trimEnd()];
    // On a line of its own, in case the text ends in a comment.
    const separator = before && (before.endsWith(";") ? "\n\n" : "\n;\n\n");
    this.input.value = `${before}${separator}${added}${added.endsWith(";") ? "" : ";"}\n`;
    this.input.setSelectionRange(before.length + separator.length, this.input.value.length);
    this.input.focus();
    this.input.scrollTop = before ? this.input.scrollHeight : 0;
    this.changed();
  }
}
