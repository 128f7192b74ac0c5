// The sign-in form.

import { Account, hasStartedAgain, isOpenServer } from "../api/account.js";
import { fill, h } from "../lib/dom.js";
import { failure, remark } from "./widgets.js";

/** @returns {Promise<Account>} */
export function askForLogin() {
  const user = h("input", { autocomplete: "username", required: true, value: isOpenServer && "guest" });
  const password = h("input", { type: "password", autocomplete: "current-password" });
  const submit = h("button", { class: "button primary" }, "Sign in");
  const outcome = h("div", {}, hasStartedAgain && remark("Your session has ended."));
  const advice = isOpenServer
    ? "This server is open. A name that is no user's signs in as a guest."
    : "Sign in as a user of this server. ADMIN has the password that it was started with.";
  const form = h(
    "form",
    { class: "login" },
    h("h1", { class: "brand" }, h("img", { src: "/console/icon.svg", alt: "" }), "thawdb"),
    h("p", {}, advice),
    h("label", {}, "User", user),
    h("label", {}, "Password", password),
    outcome,
    submit,
  );
  fill(document.body, h("main", {}, form));
  user.select();
  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      submit.disabled = true;
      try {
        resolve(await Account.signIn(user.value, password.value));
      } catch (error) {
        fill(outcome, failure(error));
        submit.disabled = false;
        password.select();
      }
    });
  });
}
