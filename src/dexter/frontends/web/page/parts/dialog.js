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
    const dialog = h("dialog", {
      "aria-label": title,
      onclose() {
        dialog.remove();
        resolve(answer);
      },
    }, h("h2", title), h(".stack", body), h(".actions", [{ value: null, label: refusal }, ...choices].map(button)));
    document.body.append(dialog);
    dialog.showModal();
  });
}
