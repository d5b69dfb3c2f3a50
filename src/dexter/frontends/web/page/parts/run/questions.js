// The questions and approvals for which a process waits.

import { post } from "../../api.js";
import { h } from "../../dom.js";
import { keyed } from "../keyed.js";
import { action } from "../states.js";

const MAX_ANSWER_CHARS = 10_000;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" }).format;

/** An element whose `.update(trail)` shows those that are open, and leaves the others as they are. */
export function questions(answered = () => {}) {
  const element = h(".stack.questions", { "aria-live": "polite" });
  const show = keyed(element, ({ asked }) => asked.question, ({ id, asked }) => {
    let sent = false; // the card stays until the next poll, and a second press would be refused
    return card(asked, async (text) => {
      if (sent) return;
      sent = true;
      await post("trail/answer", { id, question: asked.question, text }).catch((error) => {
        sent = false;
        throw error;
      });
      answered();
    });
  });
  const update = (trail) => show(trail?.questions.map((asked) => ({ id: trail.id, asked })) ?? []);
  return Object.assign(element, { update });
}

function card(asked, send) {
  const approval = asked.kind === "approval";
  const name = approval ? "An agent needs your approval" : "The build has a question";
  const after = approval ? "it is refused" : "the assumption holds";
  return h("section.notice.stack", { "data-tone": "warn", "aria-label": name },
    h("h2", name),
    approval ? h("pre.asked", asked.text) : h("p.question", asked.text),
    asked.until == null
      ? h("p.muted", "This run was started in a terminal, so answer it there.")
      : [
        approval ? options(asked, send) : form(asked, send),
        h("p.muted.small", `With no answer by ${clock(asked.until)}, ${after}, and nothing more is asked.`),
      ]);
}

const options = (asked, send) => h(".actions", asked.options.map((option) => action(option, () => send(option))));

function form(asked, send) {
  const input = h("input", { "aria-label": "Your answer", maxlength: MAX_ANSWER_CHARS, autocomplete: "off",
    placeholder: "Your answer", oninput: () => (button.textContent = label()) });
  const label = () => (input.value.trim() ? "Answer" : "Use the assumption");
  const button = action(label(), () => send(input.value.trim()), "primary");
  function onsubmit(event) {
    event.preventDefault();
    button.click();
  }
  return [h("p", h("span.muted", "It would assume: "), asked.default), h("form.answer", { onsubmit }, input, button)];
}
