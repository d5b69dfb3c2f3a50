// What a run needs from the user, and the buttons that give it.

import { link } from "../../address.js";
import { get, post } from "../../api.js";
import { h } from "../../dom.js";
import { askCap } from "./cap.js";
import { redrawn } from "../keyed.js";
import { questions } from "./questions.js";
import { action, complaint } from "../states.js";
import { underWay } from "./trail.js";
import { withCode } from "../wording.js";

export const isRunning = (run) => run.status === "running" || run.status === "waiting";

/** Starts the command again for the version that is shown. Throws its own words if it refuses. */
export async function resume(run, more = {}) {
  const { trail } = await post("run/resume", { id: run.id, branch: run.branch, ...more },
    run.project ? { project: run.project } : {});
  if (trail) await underWay(trail);
}

/** An element for a run of `web/runs`. `changed` is called after each thing that the user does.
 * Its `.update(run)` takes a newer copy of the run, and keeps what was typed. Whoever follows the
 * run's trail gives that too. */
export function decisions(first, changed, signal) {
  const asked = questions(changed);
  const offers = redrawn(h(".stack"), (open) => open.map((each) => offer(run, each, attempt)));
  const problem = complaint();
  let run;
  async function attempt(work) {
    problem.say();
    try {
      await work(run);
    } catch (error) {
      problem.say(error);
    }
    await changed();
  }
  function update(newer, trail) {
    run = newer;
    offers.update(run.decisions.filter(({ kind }) => kind !== "question"));
    if (isRunning(run)) problem.say();
    if (trail || run.status !== "waiting") asked.update(trail);
    else askFor(run);
  }
  /** A late answer would bring back a question that is settled. */
  async function askFor(waiting) {
    const trail = await get("trail", { id: waiting.trails.at(-1) }, signal).catch(() => null);
    if (run === waiting) asked.update(trail);
  }
  update(first);
  return Object.assign(h(".stack.decisions", asked, offers, problem), { update });
}

function offer(run, decision, attempt) {
  const button = (label, work) => action(label, () => attempt(work), "primary");
  const raise = async (now) => {
    const caps = await askCap(now, decision, "Raise and resume");
    if (caps) await resume(now, { caps });
  };
  const promote = link("timeline", { project: run.project, promote: run.branch });
  const buttons = {
    cap: () => button("Raise the cap", raise),
    resume: () => button("Resume", resume),
    repair: () => button("Prove it again", resume),
    retry: () => button("Try again", (now) => resume(now, { retry: true })),
    merge: () => h("a.button", { href: promote }, "Make this the new main"),
  };
  const tone = decision.kind === "merge" ? null : "warn";
  return h(".notice.offer", { "data-tone": tone }, h("p", withCode(decision.text)), buttons[decision.kind]?.());
}
