// "Make this the new main": its form, and the process that does it.

import { get, imported, post } from "../../api.js";
import { h, put } from "../../dom.js";
import { compact, plural } from "../../format.js";
import { ask, modal } from "../dialog.js";
import { action, complaint } from "../states.js";
import { withCode } from "../wording.js";

const TITLE = "Make this the new main";
const MAX_CAP = 1e12;
const STEPS = { maxCost: { min: 0.01, step: "any" }, maxTokens: { min: 1, step: 1 } };

/** Gives the trail of the promotion that the user has started, or null. */
export async function propose(branch, signal) {
  const plan = await get("timeline/promotion", { branch }, signal);
  if (plan.landed) return ask(TITLE, h("p", `${plan.into} has all of ${plan.branch} already.`), [], "Close");
  return new Promise((resolve) => {
    let trail = null;
    const problem = complaint();
    async function onsubmit(event) {
      event.preventDefault();
      if (start.ariaBusy) return;
      start.ariaBusy = "true";
      try {
        ({ trail } = await post("timeline/promote", { branch: plan.branch, ...valuesOf(event.target) }));
        dialog.close();
      } catch (error) {
        problem.say(error);
        start.ariaBusy = null;
      }
    }
    const start = h("button.button.primary", "Check and merge");
    const cancel = h("button.button", { type: "button", onclick: () => dialog.close() }, "Cancel");
    const dialog = modal(TITLE, () => resolve(trail),
      h("form.stack", { onsubmit }, fields(plan), problem, h(".actions", cancel, start)));
    dialog.classList.add("timeline-promotion");
  });
}

function valuesOf(form) {
  const { way, check, cap, unit } = Object.fromEntries(new FormData(form));
  return { squash: way === "squash", check, [unit]: cap ? Number(cap) : undefined };
}

function fields({ branch, into, check, setup, acceptance, flags, defaultCost, defaultTokens }) {
  const way = (value, name, words) =>
    h("label.tick", h("input", { type: "radio", name: "way", value, checked: value === "merge" }),
      h("span", name, h("span.muted.small", words)));
  const cap = h("input", { name: "cap", type: "number", ...STEPS.maxCost, max: MAX_CAP, "aria-label": "Cap",
    placeholder: "The default" });
  const onchange = ({ target }) => Object.assign(cap, STEPS[target.value]);
  return [
    h("p", h("strong", branch), ", with all its steps, is merged into ", h("strong", into),
      " in a copy of the project. ",
      "The main line changes only if the checks pass on the result."),
    h(".ways", { role: "radiogroup", "aria-label": "How" },
      way("merge", "Merge", "Keep each stage in the history"), way("squash", "Squash", "Make one commit of it")),
    check
      ? h(".field", h("span", "What must pass"), h("pre", setup && `${setup}\n`, check),
        acceptance && h("span.muted.small", "And the acceptance test of each feature that was built."))
      : h("label.field", h("span", "Check"),
        h("input", { name: "check", required: true, pattern: ".*\\S.*", placeholder: "npm test" }),
        h("span.muted.small", "This version records none. Name a command that succeeds when all is well.")),
    h(".field", h("span", "If there are conflicts, an agent may spend"),
      h(".pair",
        cap,
        h("select", { name: "unit", "aria-label": "Unit", onchange },
          h("option", { value: "maxCost" }, "dollars"), h("option", { value: "maxTokens" }, "tokens"))),
      h("span.muted.small", `By default $${defaultCost}, or ${compact(defaultTokens)} tokens if the price is unknown.`)),
    flags.length > 0 && h("p.muted.small", "As its run did, it uses ", h("code", flags.join(" ")), "."),
  ];
}

/** Follows it in a dialog, which may be closed meanwhile. `goTo` switches to a branch. */
export async function watch(trail, signal, goTo) {
  const { follow } = await imported(import("../run/progress.js"), signal); // so the graph need not wait
  const closed = new AbortController();
  const until = AbortSignal.any([signal, closed.signal]);
  const progress = h(".timeline-progress", { tabindex: 0, role: "group", "aria-label": "Progress" });
  const outcome = h("", { role: "status" },
    h("p.muted", "The main line changes only once the checks pass. It goes on if you close this."));
  const stop = action("Stop", () => post("trail/stop", { id: trail }), "danger");
  const close = h("button.button", { onclick: () => dialog.close(), autofocus: true }, "Close");
  const dialog = modal(TITLE, () => closed.abort(), h(".stack", outcome, progress, h(".actions", stop, close)));
  dialog.classList.add("timeline-promotion", "timeline-wide");
  await follow(progress, trail, until).catch((error) => {
    dialog.close();
    throw error;
  });
  const { tone, title, lines, away } = await outcomeOf(trail, until);
  if (document.activeElement === stop) close.focus();
  stop.remove();
  put(outcome, h(".notice", { "data-tone": tone }, h("h3", title), lines.map((line) => h("p", withCode(line)))));
  const go = () => {
    dialog.close();
    return goTo(away);
  };
  if (away) close.after(action(`Switch to ${away}`, go, "primary"));
}

/** Of one that has ended. `away` is the main line, if the checkout is elsewhere. */
export async function outcomeOf(trail, signal) {
  const { promoted, error, current } = await get("timeline/promoted", { trail }, signal);
  if (!promoted) {
    const why = error ?? "Its process was ended. The timeline shows where the main line is.";
    return { tone: "bad", title: "The merge did not finish", lines: [why] };
  }
  const { branch, into, commit, passed, resolved } = promoted;
  const lines = [
    commit && `${plural(passed.length, "check")} passed on the result.`,
    resolved.length > 0 && `An agent resolved the conflicts in ${resolved.join(", ")}.`,
  ].filter(Boolean);
  const title = commit ? `${into} now has ${branch}` : `${into} has all of ${branch} already`;
  return { tone: "good", title, lines, away: into !== current && into };
}
