// The fragment says what is shown, as in `#/timeline?project=3fa85c1e&commit=77ce03a4`.

const HERE = "here";

export function current() {
  const [, view, query] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  const values = Object.fromEntries(new URLSearchParams(query));
  return { view: view || "report", query: { project: HERE, ...values } };
}

/** A link to a view. It stays in this project, unless `query` names another. */
export function link(view, query = {}) {
  const all = { project: current().query.project, ...query };
  if (all.project === HERE) delete all.project;
  const text = queryText(all);
  return `#/${view}${text && `?${text}`}`;
}

export function go(view, query) {
  location.hash = link(view, query);
}

/** Change the address, and draw nothing anew. */
export function remember(query) {
  history.replaceState(null, "", link(current().view, query));
}

export function queryText(values) {
  return String(new URLSearchParams(Object.entries(values).filter(([, v]) => v != null)));
}
