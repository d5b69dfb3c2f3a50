// One agent with its transcript, or one check with its output.

import { h, put, write } from "../../dom.js";
import { duration, moment } from "../../format.js";
import { badge } from "../states.js";
import { transcript } from "../transcript/transcript.js";

/** Gives `{element, update}`. `update` draws what has become of the step since. */
export function pane(step, signal) {
  const { stage, time } = step.started;
  const body = stage ? agent(step, signal) : check(step);
  const [standing, facts] = [h("span"), h("p.muted.small")];
  const problem = h("p.notice", { "data-tone": "warn" });
  function update() {
    const { ended, now, state, tone } = step;
    const trouble = ended?.error ?? (now?.waiting && `Waiting for the provider: ${now.waiting}`);
    if (standing.textContent !== state) put(standing, badge(state, tone));
    const took = ended?.durationMs >= 500 && duration(ended.durationMs);
    write(facts, [time && moment(time), took].filter(Boolean).join(" · "));
    write(problem, trouble || "").hidden = !trouble;
    body.update();
  }
  update();
  const name = [stage ? step.name : "Command", step.about].filter(Boolean).join(stage ? ": " : " for ");
  const heading = h(".heading", h(".actions", h("h2", name), standing), facts);
  return { update, element: h(".stack", heading, problem, body.element) };
}

function agent(step, signal) {
  const id = step.started.transcript;
  if (!id) return { element: h("p.muted", "It kept no transcript."), update() {} };
  const live = !step.ended;
  const shown = transcript(id, { signal, live });
  return {
    element: live ? shown : h(".step-scroll", { tabindex: 0, role: "group", "aria-label": "Messages" }, shown),
    update: () => (step.ended ? shown.finish() : shown.writing(step.now?.writing)),
  };
}

function check(step) {
  const output = h("pre.step-scroll", { tabindex: 0, role: "group", "aria-label": "Output" });
  const nothing = h("p.muted");
  const meant = step.started.shouldFailFor &&
    h("p.muted.small", "It is run without the work that it tests. Only if it fails here does its passing prove anything.");
  function update() {
    const text = step.ended?.output ?? step.now?.output ?? output.textContent;
    const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
    write(output, text).hidden = !text;
    write(nothing, step.ended ? "It printed nothing." : "No output yet.").hidden = Boolean(text);
    if (atEnd) output.scrollTop = output.scrollHeight;
  }
  return { update, element: h(".stack", h("pre.command", step.started.command), output, nothing, meant) };
}
