// Picks the view for the address, and keeps it up to date.

import { currentAddress } from "./address.js";
import { logOut, request, session } from "./api.js";
import { connectionsView, consumersView } from "./clients.js";
import { explain, reporting } from "./dialog.js";
import { byId, h, update } from "./dom.js";
import { setClock, visible } from "./format.js";
import { loginForm } from "./login.js";
import { overviewView } from "./overview.js";
import { queueView } from "./queue.js";
import { queuesView } from "./queues.js";

/** @typedef {import("./widgets.js").View} View */

const REFRESH_MS = 2000;
const THEME_KEY = "wqd-theme";

/** @type {Map<string, () => View>} */
const SECTIONS = new Map([
  ["queues", queuesView],
  ["connections", connectionsView],
  ["consumers", consumersView],
]);

/** @type {Record<string, string>} */
const ALARMS = {
  disk: "the disk is nearly full",
  memory: "memory is short",
  test: "a test control says so",
};

/** @type {View | undefined} */
let shown;

/** @param {string[]} path */
function viewFor([section, vhost, name]) {
  try {
    if (section === "queues" && name) {
      return queueView({ vhost: decodeURIComponent(vhost), name: decodeURIComponent(name) });
    }
  } catch (error) {
    if (!(error instanceof URIError)) throw error;
  }
  return (SECTIONS.get(section) ?? overviewView)();
}

/**
 * @param {View} view
 * @returns {Promise<string>} What is wrong, if anything.
 */
async function refresh(view) {
  try {
    /** @type {import("./api.js").Overview} */
    const overview = await request("GET", ["overview"]);
    if (overview.status) setClock(overview.status.now);
    await view.refresh(overview);
    const causes = (overview.status?.alarms ?? []).map((alarm) => ALARMS[alarm] ?? alarm);
    return causes.length > 0 ? `Publishers are blocked: ${causes.join(", and ")}.` : "";
  } catch (error) {
    return explain(error);
  }
}

/** @param {View} view */
async function keepFresh(view) {
  while (view === shown) {
    if (!document.hidden) {
      const trouble = await refresh(view);
      if (view !== shown) return;
      update(byId("trouble"), trouble);
      byId("view").ariaBusy = "false";
    }
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }
}

function show() {
  const main = byId("view");
  const user = session();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  update(byId("trouble"));
  update(byId("notices"));
  byId("bar").hidden = !user;
  main.ariaBusy = String(Boolean(user));
  if (!user) {
    shown = undefined;
    document.title = "Log in · wqd";
    main.replaceChildren(loginForm());
    main.querySelector("input")?.focus();
    return;
  }
  const { path } = currentAddress();
  for (const link of byId("bar").querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${path[0]}` ? "page" : null;
  }
  shown = viewFor(path);
  document.title = `${shown.title} · wqd`;
  update(byId("user"), visible(user.name));
  main.replaceChildren(h("div", { class: "stack" }, ...shown.content));
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  void keepFresh(shown);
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
addEventListener("hashchange", show);
addEventListener("wqd-session", show);
show();
