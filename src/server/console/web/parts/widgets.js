// The small things that every view is made of.

import { ServerError } from "../api/session.js";
import { fill, h } from "../lib/dom.js";
import { icon } from "../lib/icons.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Icon } from "../lib/icons.js" */
/** @typedef {"good" | "busy" | "warn" | "bad" | "idle"} Tone */

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{ symbol?: Icon, primary?: boolean, title?: string }} options
 */
export function button(label, onclick, { symbol, primary, title } = {}) {
  const attributes = { type: "button", class: primary ? "button primary" : "button", title, onclick };
  return h("button", attributes, symbol && icon(symbol), label);
}

/**
 * @param {Icon} symbol
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(symbol, label, onclick) {
  return h(
    "button",
    { type: "button", class: "button bare", "aria-label": label, title: label, onclick },
    icon(symbol),
  );
}

/**
 * @param {string} text
 * @param {Tone} tone
 */
export const badge = (text, tone) => h("span", { class: "badge", "data-tone": tone }, text);

/** @param {string} text */
export const remark = (text) => h("p", { class: "remark" }, text);

/**
 * @param {Icon} symbol
 * @param {string} heading
 * @param {string} advice
 * @param {Child[]} actions
 */
export function emptyState(symbol, heading, advice, ...actions) {
  return h("div", { class: "empty" }, icon(symbol), h("h2", {}, heading), h("p", {}, advice), ...actions);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export function failure(error) {
  const code = error instanceof ServerError && h("small", {}, error.code);
  const text = h("div", {}, messageOf(error), code);
  return h("div", { class: "callout", "data-tone": "bad", role: "alert" }, icon("alert"), text);
}

/** @type {WeakMap<Element, Promise<Child>>} */
const awaited = new WeakMap();

/**
 * Shows content, or its failure, once it comes, unless something newer has been asked for by then.
 * @template {Element} E
 * @param {E} element
 * @param {Promise<Child>} content
 */
export function fillWhenReady(element, content) {
  awaited.set(element, content);
  element.setAttribute("aria-busy", "true");
  content.catch(failure).then((child) => {
    if (awaited.get(element) === content) fill(element, child).removeAttribute("aria-busy");
  });
  return element;
}

/**
 * A row of tabs, with one stop for the Tab key and the arrow keys within it.
 * @param {string} label
 * @param {Child[]} titles
 * @param {number} selected
 * @param {(index: number) => void} onSelect It is also called for the first selection.
 */
export function tabList(label, titles, selected, onSelect) {
  const tabs = titles.map((title, at) =>
    h("button", { type: "button", role: "tab", onclick: () => select(at) }, title),
  );
  /** @param {number} index */
  function select(index) {
    selected = index;
    for (const [at, tab] of tabs.entries()) {
      tab.setAttribute("aria-selected", String(at === index));
      tab.tabIndex = at === index ? 0 : -1;
    }
    onSelect(index);
  }
  const list = h("div", { class: "tabs", role: "tablist", "aria-label": label }, ...tabs);
  list.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: tabs.length - 1, ArrowRight: 1 }[key];
    if (step === undefined) return;
    select((selected + step) % tabs.length);
    tabs[selected]?.focus();
  });
  select(selected);
  return list;
}
