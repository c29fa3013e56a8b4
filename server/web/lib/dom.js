// Builds and updates elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | EventListener>} Attributes */

/**
 * Kept apart from the elements, so that an update can give an old element new listeners.
 * @type {WeakMap<EventTarget, Record<string, EventListener>>}
 */
const listeners = new WeakMap();

/** @param {Event} event */
function dispatch(event) {
  if (event.currentTarget) listeners.get(event.currentTarget)?.[event.type]?.(event);
}

/**
 * @param {Element} element
 * @param {Record<string, EventListener>} byType
 */
function listen(element, byType) {
  listeners.set(element, byType);
  for (const type of Object.keys(byType)) element.addEventListener(type, dispatch);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") listen(element, { ...listeners.get(element), [name]: value });
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/**
 * @param {ChildNode} shown
 * @param {ChildNode} wanted
 */
function match(shown, wanted) {
  if (!(shown instanceof Element && wanted instanceof Element) ||
      shown.tagName !== wanted.tagName) {
    if (!shown.isEqualNode(wanted)) shown.replaceWith(wanted);
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  listen(shown, listeners.get(wanted) ?? {});
  update(shown, ...wanted.childNodes);
}

/**
 * Makes the children of `parent` look like these new ones, changing only what differs, so that a
 * live update spares the focus and the selection. An element with a `data-key` stands for one
 * thing, and never becomes another.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const wanted = [...h("div", {}, ...children).childNodes];
  const keys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.children].filter(keyOf)) {
    if (keys.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  wanted.forEach((node, at) => {
    const here = parent.childNodes[at] ?? null;
    const twin = keyOf(node) ? keyed.get(keyOf(node)) : here && !keyOf(here) && here;
    keyed.delete(keyOf(node));
    if (!twin || twin !== here) parent.insertBefore(twin || node, here);
    if (twin) match(twin, node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * Hands the browser a file to keep.
 * @param {string} name
 * @param {BlobPart} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
