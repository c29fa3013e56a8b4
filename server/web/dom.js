// Builds and updates elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | EventListener>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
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

/**
 * @param {Element} shown
 * @param {Element} wanted
 */
function matchAttributes(shown, wanted) {
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

/**
 * @param {ChildNode} shown
 * @param {ChildNode} wanted
 */
function matchNode(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown instanceof Element && wanted instanceof Element && shown.tagName === wanted.tagName &&
      shown.tagName !== "BUTTON") {
    matchAttributes(shown, wanted);
    update(shown, ...wanted.childNodes);
  } else {
    shown.replaceWith(wanted);
  }
}

/**
 * Gives `parent` these children, keeping what is unchanged, so that a live update spares the focus
 * and the selection. A button that looks the same keeps its old listener: whatever that acts on
 * must be in the button's text or attributes.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const shown = [...parent.childNodes];
  const wanted = [...h("div", {}, ...children).childNodes];
  wanted.forEach((node, at) => (shown[at] ? matchNode(shown[at], node) : parent.append(node)));
  for (const node of shown.slice(wanted.length)) node.remove();
}
