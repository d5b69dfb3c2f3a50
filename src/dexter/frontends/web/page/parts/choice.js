// One of a few options, as a row of radio buttons.

import { h } from "../dom.js";

/** `options` are `[value, label]`. */
export function choice(name, options, chosen, choose) {
  const option = ([value, label]) =>
    h("label", h("input", { type: "radio", name, checked: value === chosen, onchange: () => choose(value) }),
      label);
  return h(".choice", { role: "radiogroup", "aria-label": name }, options.map(option));
}
