// What the page shows is in its address, such as #/queues/%2F/jobs?state=parked, so that it can be
// reloaded and passed on.

/** The path is empty if it cannot be decoded, and [""] for the overview. */
export function currentAddress() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const parameters = new URLSearchParams(query);
  try {
    return { path: path.replace(/\/$/, "").split("/").map(decodeURIComponent), query: parameters };
  } catch {
    return { path: [], query: parameters };
  }
}

/**
 * @param {string[]} path
 * @param {Record<string, string>} query Empty values are left out.
 */
export function addressOf(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${path.map(encodeURIComponent).join("/")}${text && `?${text}`}`;
}

/**
 * Records a search without leaving the view.
 * @param {Record<string, string>} query
 */
export function rememberQuery(query) {
  history.replaceState(null, "", addressOf(currentAddress().path, query));
}

/** @param {string[]} path */
export function goTo(...path) {
  location.hash = addressOf(path);
}
