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
      pretty.append(h("span", { class: "json-key" }, visible(token.slice(0, -1).trimEnd())), ": ");
    } else if (token.startsWith('"')) {
      pretty.append(h("span", { class: "json-text" }, visible(token)));
    } else {
      pretty.append(h("span", { class: "json-literal" }, token.replace(/\s/g, "")));
    }
  }
  return pretty;
}
