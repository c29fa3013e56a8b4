// The frame around every view: the login, the navigation and the theme.

import { addressOf, currentAddress } from "./lib/address.js";
import { logOut, session } from "./lib/api.js";
import { byId, h, update } from "./lib/dom.js";
import { visible } from "./lib/format.js";
import { keepShowing, watchBroker } from "./lib/live.js";
import { allowedSections, viewFor } from "./routes.js";
import { closeDialogs, forgetDrafts, notify, reporting } from "./ui/dialog.js";
import { loginForm } from "./views/login.js";

const THEME_KEY = "wqd-theme";

/** No view is made before the user's tags and vhosts are known. */
let identified = false;

function showNavigation() {
  const [here] = currentAddress().path;
  const sections = allowedSections();
  const current = sections.find(({ pages }) => pages.some(({ name }) => name === here));
  update(byId("sections"), ...sections.map((section) => h("a",
    { href: addressOf([section.pages[0].name]), "aria-current": section === current && "true" },
    section.label)));
  const tabs = current && current.pages.length > 1 ? current.pages : [];
  update(byId("tabs"), ...tabs.map(({ name, label }) =>
    h("a", { href: addressOf([name]), "aria-current": name === here && "page" }, label)));
}

function showView() {
  if (!identified) return;
  closeDialogs();
  showNavigation();
  const view = viewFor(currentAddress().path);
  document.title = `${view.title} · wqd`;
  byId("view").replaceChildren(h("div", { class: "stack" }, ...view.content));
  byId("view").focus({ preventScroll: true });
  scrollTo(0, 0);
  keepShowing(view);
}

function onIdentified() {
  const first = !identified;
  identified = true;
  if (first) showView();
  else showNavigation();
}

/** @param {string} reason Why the last login has ended, if its user did not end it. */
function startSession(reason) {
  const user = session();
  identified = false;
  closeDialogs();
  forgetDrafts();
  const restarted = (/** @type {string} */ text) => notify(text, "news");
  void watchBroker(user ? { identified: onIdentified, restarted } : undefined);
  keepShowing(undefined);
  for (const id of ["notices", "sections", "tabs"]) update(byId(id));
  byId("bar").hidden = !user;
  update(byId("user"), user && visible(user.name));
  document.title = user ? "wqd" : "Log in · wqd";
  byId("view").replaceChildren(user ? "" : loginForm(reason));
  byId("view").querySelector("input")?.focus();
}

/** The system's theme holds until the other is chosen here. */
function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const ofSystem = () => (system.matches ? "dark" : "light");
  const current = () => localStorage.getItem(THEME_KEY) ?? ofSystem();
  const other = () => (current() === "dark" ? "light" : "dark");
  function apply() {
    document.documentElement.dataset.theme = current();
    update(byId("theme"), other() === "dark" ? "Dark" : "Light");
  }
  byId("theme").addEventListener("click", () => {
    if (other() === ofSystem()) localStorage.removeItem(THEME_KEY);
    else localStorage.setItem(THEME_KEY, other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

setUpTheme();
byId("log-out").addEventListener("click", reporting(logOut));
addEventListener("hashchange", showView);
addEventListener("wqd-session", (event) => startSession(/** @type {CustomEvent} */ (event).detail));
startSession("");
