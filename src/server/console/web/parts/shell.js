// The frame around the views: navigation, the user and role, and whether the server is answering.

import { hasStartedAgain } from "../api/account.js";
import { fill, h, redraw } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { currentRoute, link } from "../lib/route.js";
import { toggleTheme } from "./theme.js";
import { badge, button, failure, iconButton, messageOf } from "./widgets.js";

/** @import { Account } from "../api/account.js" */
/** @import { App } from "../main.js" */

/**
 * @typedef {object} View
 * @property {string} title In lower case it is the view's route.
 * @property {import("../lib/icons.js").Icon} symbol
 * @property {HTMLElement} element It is hidden while another view is shown.
 * @property {(parameters: URLSearchParams) => void} show
 */

/**
 * @param {Account} account
 * @param {HTMLElement} messages
 */
function rolePicker(account, messages) {
  const picker = h("select", { "aria-label": "Role", title: "Role", hidden: true });
  const load = async () => {
    const { current, available } = await account.roles();
    redraw(picker, available, () => available.map((role) => h("option", { value: role }, role)));
    picker.value = current;
    picker.hidden = false;
  };
  picker.addEventListener("change", async () => {
    try {
      await account.useRole(picker.value);
      location.reload();
    } catch (error) {
      fill(messages, failure(error));
      await load();
    }
  });
  // The feed fails for the same reasons, and says why.
  const reload = () => load().catch(() => {});
  for (const approach of ["pointerenter", "focus"]) picker.addEventListener(approach, reload);
  reload();
  return picker;
}

/**
 * @param {App} app
 * @param {[View, ...View[]]} views
 */
export function shell({ account, feed, uploads }, views) {
  const [status, outage, messages] = [h("span", { class: "status" }), h("div"), h("div")];
  const links = views.map(({ title, symbol }) => h("a", { href: link(title.toLowerCase()) }, icon(symbol), title));
  const header = h(
    "header",
    { class: "top" },
    h("h1", { class: "brand" }, h("img", { src: "/console/icon.svg", alt: "" }), "thawdb"),
    h("nav", { "aria-label": "Views" }, ...links),
    status,
    h("span", { class: "user" }, account.user),
    rolePicker(account, messages),
    iconButton("theme", "Switch between light and dark", toggleTheme),
    button(account.isGuest ? "Sign in" : "Sign out", () => account.signOut()),
  );
  if (hasStartedAgain && account.isGuest) {
    const text = h("div", {}, "The last session ended, so the worksheet has a new one.");
    const dismiss = iconButton("close", "Dismiss", () => fill(messages));
    fill(messages, h("div", { class: "callout", "data-tone": "busy", role: "status" }, text, dismiss));
  }
  const main = h("main", {}, ...views.map((view) => view.element));
  fill(document.body, header, h("div", { class: "banners" }, outage, messages), main, uploads.element);

  feed.subscribe(() => {
    const problem = feed.failure ? messageOf(feed.failure) : null;
    redraw(status, problem, () => [problem ? badge("Not live", "bad") : badge("Live", "good")]);
    redraw(outage, problem, () => [problem && failure(feed.failure)]);
  });

  function route() {
    const { view: wanted, parameters } = currentRoute();
    const current = views.find((view) => view.title.toLowerCase() === wanted) ?? views[0];
    for (const [at, view] of views.entries()) {
      view.element.hidden = view !== current;
      links[at]?.setAttribute("aria-current", view === current ? "page" : "false");
    }
    document.title = `${current.title} · thawdb`;
    current.show(parameters);
    feed.hurry();
  }
  addEventListener("hashchange", route);
  route();
}
