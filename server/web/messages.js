// Browses a queue's messages without delivering them. The list holds still until it is asked to
// change, so that what is being read does not move away.

import { STATES } from "./activity.js";
import { currentAddress, rememberQuery } from "./address.js";
import { queuePath, request } from "./api.js";
import { explain, reporting } from "./dialog.js";
import { h, update } from "./dom.js";
import { count } from "./format.js";
import { messageRow } from "./message.js";
import { repair } from "./repairs.js";
import { button, empty, field, pager } from "./widgets.js";

const PAGE_SIZE = 25;

function filterControls() {
  const controls = {
    state: h("select", { name: "state" }, h("option", { value: "" }, "Any"),
      ...STATES.map(({ state, label }) => h("option", { value: state }, label))),
    header: h("input", { name: "header", placeholder: "name=value", autocomplete: "off" }),
    grep: h("input", { name: "grep", autocomplete: "off" }),
    id: h("input", { name: "id", autocomplete: "off" }),
  };
  const { query } = currentAddress();
  for (const [name, control] of Object.entries(controls)) control.value = query.get(name) ?? "";
  return controls;
}

/**
 * @param {import("./api.js").QueueName} queue
 * @param {() => Promise<void>} changed Called after an action on messages.
 */
export function messageBrowser(queue, changed) {
  /**
   * What the list shows, which is also what the buttons act on.
   * @type {import("./repairs.js").Filter}
   */
  let filter = {};
  /**
   * Keeps the buttons from what has come since the list was loaded.
   * @type {import("./api.js").Query}
   */
  let listed = {};
  /** Where each page so far began. A page of large messages is short. */
  let offsets = [0];
  let latest = 0;

  /** @param {Parameters<typeof repair>[0]} kind */
  const doing = (kind) => reporting(() => repair(kind, queue, filter, listed).then(changed));
  const bulk = h("div", { class: "actions" });
  const list = h("div", { class: "messages" });
  const footer = h("div");
  const controls = filterControls();
  const form = h("form", { class: "filters", role: "search" },
    field("State", controls.state), field("Header", controls.header),
    field("Body contains", controls.grep), field("Id", controls.id), h("button", {}, "Search"));

  /** @param {() => unknown} change */
  const turning = (change) => reporting(() => {
    change();
    return load();
  });
  const previous = turning(() => offsets.pop());
  let nextOffset = 0;
  const next = turning(() => offsets.push(nextOffset));

  /** @param {{items: import("./api.js").Message[], more: boolean, as_of: string}} page */
  function show({ items, more, as_of }) {
    const offset = offsets[offsets.length - 1];
    // An id still names its message after a backoff has ended, or after a restart.
    listed = offset > 0 || more ? { as_of } : { id: items.map(({ id }) => id).join(",") };
    const filtered = Object.keys(filter).length > 0;
    const scope = filtered ? "matching" : "all";
    const opened = new Set([...list.querySelectorAll("details[open]")].map((row) =>
      row.getAttribute("data-id")));
    const rows = items.map((message) => Object.assign(messageRow(queue, message, changed),
      { open: opened.has(message.id) || (filtered && items.length === 1) }));
    const hadFocus = list.contains(document.activeElement);
    list.replaceChildren(...rows);
    if (rows.length === 0) list.append(empty(filtered ? "No message matches." : "No messages."));
    if (hadFocus) (list.querySelector("summary") ?? controls.state).focus();

    nextOffset = offset + items.length;
    update(bulk, ...(rows.length === 0 ? [] : [
      button(`Redrive ${scope}`, doing("redrive"), "small"),
      button(`Move ${scope}`, doing("move"), "small"),
      filtered && button("Remove matching", doing("remove"), "small danger"),
    ]));
    update(footer, (offset > 0 || more) && pager(`${count(offset + 1)} to ${count(nextOffset)}`,
      offset > 0 && previous, more && next));
  }

  async function load() {
    const turn = ++latest;
    list.ariaBusy = "true";
    try {
      const page = await request("GET", queuePath(queue, "messages"),
        { ...filter, offset: offsets[offsets.length - 1], limit: PAGE_SIZE });
      if (turn !== latest) return;
      if (page.items.length === 0 && offsets.length > 1) previous();
      else show(page);
    } catch (error) {
      if (turn !== latest) return;
      list.replaceChildren(h("p", { class: "banner", role: "alert" }, explain(error)));
      update(bulk);
      update(footer);
    }
    if (turn === latest) list.ariaBusy = "false";
  }

  const search = turning(() => {
    const typed = Object.entries(controls).map(([name, { value }]) =>
      [name, name === "grep" ? value : value.trim()]);
    filter = Object.fromEntries(typed.filter(([, value]) => value));
    offsets = [0];
    rememberQuery(filter);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
  controls.state.addEventListener("change", search);
  search();

  const head = h("header", {}, h("h2", {}, "Messages"), bulk);
  return { element: h("section", { class: "card" }, head, form, list, footer), load };
}
