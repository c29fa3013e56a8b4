// Browses messages without delivering them, in one place or in all. The list holds still until it
// is asked to change, so that what is being read does not move away.

import { repairButtons } from "../actions/repairs.js";
import { rememberQuery } from "../lib/address.js";
import { pathOf, request } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { explain } from "../lib/errors.js";
import { count, duration } from "../lib/format.js";
import { STATES } from "../ui/activity.js";
import { actions, button, card, empty, pager, soft } from "../ui/widgets.js";
import { filterForm } from "./filters.js";
import { messageRow } from "./message.js";

/** @typedef {import("../lib/types.js").Message} Message */
/** @typedef {import("../lib/types.js").Place} Place */
/** @typedef {import("../actions/repairs.js").Permitted} Permitted */
/** @typedef {{items: Message[], more: boolean, next: string, as_of: string}} Listed */

const PAGE_SIZE = 25;
const FRESH_MS = 3000;
const EVERY_STATE = [...STATES.map(({ state }) => state), "finished"];

/** @param {Place} [place] Without one, every queue and delaying exchange is searched. */
export function messageBrowser(place) {
  const form = filterForm(search, place);
  /** What the list shows, which is also what the buttons act on. */
  let filter = form.read();
  /** @type {{after?: string, offset: number}[]} Where each page so far began. */
  let pages = [{ offset: 0 }];
  /** @type {Permitted | undefined} */
  let may;
  let loading = new AbortController();
  let [loadedAt, shownCount] = [0, 0];

  const [age, bulk, footer] = [actions(), actions(), h("div")];
  const list = h("div", { class: "messages", tabindex: -1 });
  const title = !place ? "Everywhere" : place.isExchange ? "Delayed messages" : "Messages";
  const element = card([title, actions(age, bulk)], form.element, list, footer);
  element.hidden = Boolean(place);
  const isFiltered = () => Object.keys(filter).length > 0;

  function showAge() {
    const passed = Date.now() - loadedAt;
    const when = passed < FRESH_MS ? "just now" : `${duration(passed)} ago`;
    if (loadedAt > 0) update(age, soft(`Listed ${when}`), button("Refresh", load, "small"));
  }

  /** @param {Listed} listed */
  function showBulkButtons({ items, more, as_of }) {
    // An id still names its message after a backoff has ended, or after a restart.
    const bound = pages.length > 1 || more
      ? { as_of } : { id: items.map(({ id }) => id).join(",") };
    const scope = isFiltered() ? "matching" : "all";
    update(bulk, ...place && may && items.length > 0
      ? repairButtons({ place, filter, bound }, items, may, scope) : []);
  }

  /** @param {Listed} listed */
  function show(listed) {
    const { items, more, next } = listed;
    const { offset } = pages[pages.length - 1];
    const opened = new Set([...list.querySelectorAll("details[open]")].map((row) =>
      row.getAttribute("data-id")));
    const rows = items.map((message) => Object.assign(messageRow(message, place),
      { open: opened.has(message.id) || (isFiltered() && items.length === 1) }));
    const ifNone = isFiltered() ? "No message matches." : "No messages.";
    const hadFocus = list.contains(document.activeElement);
    list.replaceChildren(...rows);
    if (rows.length === 0) list.append(empty(ifNone));
    if (hadFocus) (list.querySelector("summary") ?? list).focus();
    [loadedAt, shownCount] = [Date.now(), items.length];
    showAge();
    showBulkButtons(listed);
    update(footer, (offset > 0 || more) && pager(
      `${count(offset + 1)} to ${count(offset + items.length)}`,
      offset > 0 && (() => turnTo(pages.slice(0, -1))),
      more && (() => turnTo([...pages, { after: next, offset: offset + items.length }]))));
  }

  /** @param {typeof pages} others */
  function turnTo(others) {
    pages = others;
    if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
    void load();
  }

  async function load() {
    if (element.hidden) return;
    loading.abort();
    const { signal } = loading = new AbortController();
    if (!place && !isFiltered()) {
      list.replaceChildren(empty("Find a task by anything that you know of it."));
      return;
    }
    list.ariaBusy = "true";
    try {
      const query = { state: place ? undefined : EVERY_STATE, ...filter,
        after: pages[pages.length - 1].after, limit: PAGE_SIZE };
      const listed =
        await request("GET", place ? pathOf(place, "messages") : ["messages"], { query, signal });
      if (listed.items.length === 0 && pages.length > 1) turnTo(pages.slice(0, -1));
      else show(listed);
    } catch (error) {
      if (signal.aborted) return;
      list.replaceChildren(h("p", { class: "banner", role: "alert" }, explain(error)));
      update(bulk);
      update(footer);
    }
    if (!signal.aborted) list.ariaBusy = "false";
  }

  /** @param {typeof filter} wanted */
  function search(wanted) {
    filter = wanted;
    rememberQuery(filter);
    turnTo([{ offset: 0 }]);
  }

  /**
   * Tells the list of its place. An empty one is loaded again by itself, as nobody is reading it.
   * @param {Permitted} access
   * @param {number} held How many messages the place has now.
   */
  function follow(access, held) {
    const wasHidden = element.hidden;
    may = access;
    element.hidden = !may.read;
    const isBehind = held > 0 && shownCount === 0 && !isFiltered() && list.ariaBusy !== "true";
    if (wasHidden || isBehind) void load();
    showAge();
  }
  return { element, load, follow, showAge };
}

/** @returns {import("../lib/live.js").View} */
export function searchView() {
  const { element, load, showAge } = messageBrowser();
  void load();
  const head = h("div", { class: "head" }, h("h1", {}, "Messages"),
    soft("Queues, delaying exchanges and history, as far as you may read them"));
  return { title: "Messages", content: [head, element], refresh: async () => showAge(),
    changed: load };
}
