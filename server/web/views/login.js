// The form that stands in for every view until someone has logged in.

import { logIn } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { explain } from "../lib/errors.js";
import { field, input } from "../ui/form.js";

/** @param {string} reason Why the last login has ended, or nothing. */
export function loginForm(reason) {
  const user = input("", { name: "username", autocomplete: "username", required: true });
  const password = input("",
    { name: "password", type: "password", autocomplete: "current-password", required: true });
  const problem = h("p", { class: "banner", role: "alert" }, reason);
  const form = h("form", { class: "card login" },
    h("h1", { class: "brand" }, h("img", { src: "icon.svg", alt: "", width: 32 }), "wqd"),
    field("User", user), field("Password", password), problem,
    h("button", { class: "solid" }, "Log in"));

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      await logIn(user.value, password.value);
    } catch (error) {
      problem.textContent = explain(error);
      password.select();
    }
  });
  return form;
}
