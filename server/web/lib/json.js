// JSON without rounding: ids in tasks and headers are often too long for a JavaScript number.

import { h } from "./dom.js";
import { visible } from "./format.js";

const TOKEN = /"(?:[^"\\]|\\.)*"(?:\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],]+/g;
const INDENT_MAX = 32;

/**
 * Like JSON.parse, but an integer beyond 2^53 becomes a string of its digits.
 * @param {string} text
 * @returns {any}
 */
export function parseExactly(text) {
  return JSON.parse(text.replace(TOKEN, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token));
}

/**
 * Writes \u escapes as their characters, but for those that could not be read or told apart then.
 * @param {string} text JSON, or its start.
 */
export function unescaped(text) {
  return text.replace(/\\\\|(?:\\u[\da-fA-F]{4})+/g, (escapes) => {
    if (escapes === "\\\\") return escapes;
    return JSON.stringify(JSON.parse(`"${escapes}"`)).slice(1, -1);
  });
}

/**
 * Indents and colours the text's own tokens.
 * @param {string} text
 * @returns {DocumentFragment | undefined} Nothing if the text is not JSON.
 */
export function prettyJson(text) {
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  const pretty = new DocumentFragment();
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, INDENT_MAX));
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === "{" || token === "[") {
      depth++;
      pretty.append(token + newLine());
    } else if (token === "}" || token === "]") {
      depth--;
      pretty.append(newLine() + token);
    } else if (token === ",") {
      pretty.append(token + newLine());
    } else if (token.endsWith(":")) {
      const name = unescaped(token.slice(0, -1).trimEnd());
      pretty.append(h("span", { class: "json-key" }, visible(name)), ": ");
    } else if (token.startsWith('"')) {
      pretty.append(h("span", { class: "json-text" }, visible(unescaped(token))));
    } else {
      pretty.append(h("span", { class: "json-literal" }, token.replace(/\s/g, "")));
    }
  }
  return pretty;
}
