// The goal's text, and what to do when its file has changed meanwhile.

import { h, put } from "../../dom.js";

const EXAMPLE = "What should be built? Say what it must do, and how you would know that it works.";

/** `draft` is `{text, seen}`, as `.draft()` gave it. `.compare(file)` takes the file as it is now. */
export function goalField(file, draft, changed) {
  if (file.locked) draft = null;
  let seen = draft ? draft.seen : file.seen;
  const input = h("textarea", { rows: 9, required: !file.locked, readonly: Boolean(file.locked),
    placeholder: !file.locked && EXAMPLE, "aria-describedby": "goal-hint" });
  const conflict = h(".notice.stack", { "data-tone": "warn", role: "alert", hidden: true });
  input.value = draft?.text ?? file.text;

  function settle(text) {
    [input.value, seen, conflict.hidden] = [text, file.seen, true];
    input.focus();
    changed();
  }

  function compare(newer) {
    file = newer;
    if (!file.text.trim() || file.text.trim() === input.value.trim()) seen = file.seen;
    const choice = (label, text) => h("button.button", { type: "button", onclick: () => settle(text()) }, label);
    conflict.hidden = seen === file.seen;
    if (conflict.hidden) return;
    put(conflict, h("p", `${file.name} has changed on disk. It now says:`),
      h("pre.old-goal", { tabindex: 0 }, file.text),
      h(".actions", choice("Keep my text", () => input.value), choice("Use the file", () => file.text)));
  }

  compare(file);
  const hint = file.locked ??
    (file.seen ? `This is ${file.name}. Start saves your changes to it.` : `Start saves it as ${file.name}.`);
  const element = h("fieldset.stack",
    h(".field", h("label", { for: (input.id = "goal") }, "Goal"), input,
      h("span.muted.small", { id: "goal-hint" }, hint)),
    conflict);
  const values = () => ({ goal: input.value, seen });
  const edited = () => input.value.trim() !== file.text.trim();
  return Object.assign(element, { compare, values, draft: () => (edited() ? { text: input.value, seen } : null) });
}
