// What a run needs from the user, and the buttons that give it.

import { link } from "../address.js";
import { h } from "../dom.js";

/** An element for a run of `web/runs`. `changed` is called after each thing that the user does.
 * Its `.update(run)` takes a newer copy of the run, and keeps what was typed. */
export function decisions(run, changed = () => {}) {
  const element = h(".stack", h("a", { href: link("run", { id: run.id }), onclick: changed }, "Open the run"));
  return Object.assign(element, { update() {} });
}
