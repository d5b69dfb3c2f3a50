// A question that takes the whole page until it is answered.

import { h } from "../dom.js";

/** `choices` are `{value, label, kind}`. Gives the chosen value, or null for Cancel and Escape. */
export function ask(title, body, choices, refusal = "Cancel") {
  return new Promise((resolve) => {
    let answer = null;
    const button = ({ value, label, kind }) =>
      h(kind ? `button.button.${kind}` : "button.button", {
        type: "button",
        autofocus: value === null,
        onclick() {
          answer = value;
          dialog.close();
        },
      }, label);
    const dialog = modal(title, () => resolve(answer), h(".stack", body),
      h(".actions", [{ value: null, label: refusal }, ...choices].map(button)));
  });
}

/** Shows a dialog, which is gone once it is closed. */
export function modal(title, closed, ...body) {
  function onclose() {
    dialog.remove();
    closed();
  }
  const dialog = h("dialog", { "aria-label": title, onclose }, h("h2", title), body);
  document.body.appendChild(dialog).showModal();
  return dialog;
}
