// What a run has proven, what failed and why.

import { h } from "../dom.js";

/** `run` is as `/api/run` gives it. */
export function verdicts(run) {
  return h(".verdicts", run.items.map((item) => h("p", `${item.standing}: ${item.title}`)));
}
