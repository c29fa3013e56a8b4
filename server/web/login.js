// The form that stands in for every view until someone has logged in.

import { ApiError, logIn } from "./api.js";
import { explain } from "./dialog.js";
import { h } from "./dom.js";
import { field } from "./widgets.js";

export function loginForm() {
  const user = h("input",
    { name: "username", autocomplete: "username", autocapitalize: "none", required: true });
  const password = h("input",
    { name: "password", type: "password", autocomplete: "current-password", required: true });
  const problem = h("p", { class: "banner", role: "alert" });
  const form = h("form", { class: "card login" },
    h("h1", { class: "brand" }, h("img", { src: "icon.svg", alt: "", width: 32 }), "wqd"),
    field("User", user), field("Password", password), problem,
    h("button", { class: "solid" }, "Log in"));

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      await logIn(user.value, password.value);
    } catch (error) {
      const silent = error instanceof ApiError && error.status === 0;
      problem.textContent = silent ? "The broker does not answer." : explain(error);
      password.select();
    }
  });
  return form;
}
