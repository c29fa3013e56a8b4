// What the page shows is in its address, such as #/queues/%2F/jobs?state=parked, so that it can be
// reloaded and passed on.

export function currentAddress() {
  const [path, query = ""] = location.hash.slice(2).split("?");
  return { path: path.split("/"), query: new URLSearchParams(query) };
}

/**
 * Records a search without leaving the view.
 * @param {Record<string, string>} query Empty values are left out.
 */
export function rememberQuery(query) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  history.replaceState(null, "", location.hash.split("?")[0] + (text && `?${text}`));
}
