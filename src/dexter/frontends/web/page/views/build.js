// Writing a goal, and starting its build.

import { current, go, link } from "../address.js";
import { get, post } from "../api.js";
import { h, put } from "../dom.js";
import { fields } from "../parts/build/fields.js";
import { goalField } from "../parts/build/goal.js";
import { complaint, head, toast } from "../parts/states.js";
import { INVALID, underWay } from "../parts/run/trail.js";
import { stageName } from "../parts/wording.js";

export const title = "Build";
/** In the demo, the choices of the one build that its script knows. */
const DEMO = JSON.parse(document.documentElement.dataset.demo ?? null);
const ONE_GOAL = "The scripted model can build no other goal. Other versions of it begin on the timeline.";

export async function show(root, query, signal) {
  const plan = await get("build", {}, signal);
  if (plan.trail) return location.replace(link("run", { trail: plan.trail }));
  const form = new Form(plan, await draftOf(plan, signal), signal);
  put(root, head(title, `In ${plan.folder}`), form.element);
  if (DEMO) return;
  form.fields.offer(await get("build/models", {}, signal).catch((error) => ({ warnings: [error.message] })));
}

const draftKey = () => `build ${current().query.project}`;

/** What was typed in this tab, unless a build has taken it. */
async function draftOf({ branch }, signal) {
  const draft = JSON.parse(sessionStorage.getItem(draftKey())) ?? {};
  const trail = draft.trail && (await get("trail", { id: draft.trail }, signal).catch(() => null));
  if (trail?.placed && trail.ending?.code !== INVALID) return {};
  return draft.branch === branch ? draft : { goal: draft.goal };
}

class Form {
  constructor(plan, draft, signal) {
    Object.assign(this, { plan, signal });
    const { earlier } = plan;
    this.goesOn = Boolean(earlier) && (DEMO ? true : draft.goesOn ?? (Boolean(earlier.next) && !draft.goal));
    this.goal = goalField(DEMO ? { ...plan.goal, locked: ONE_GOAL } : plan.goal, draft.goal, () => this.keep());
    this.fields = fields(draft.choices ?? earlier?.choices ?? {}, plan.defaults);
    this.old = earlier && h(".field", h("span", DEMO ? "Goal" : "Its goal"),
      h("pre.old-goal", { tabindex: 0 }, earlier.goal), DEMO && h("span.muted.small", ONE_GOAL));
    this.problem = complaint();
    this.says = h("p.muted", { id: "start-does" });
    this.button = h("button.button.primary", { "aria-describedby": "start-does" }, "Start");
    this.element = h("form.card.build", { onsubmit: (event) => this.submit(event), oninput: () => this.keep() },
      earlier && !DEMO && this.ways(), this.old, this.goal, !DEMO && this.fields, this.problem,
      h(".start", this.button, this.says));
    this.draw();
  }

  ways() {
    const { branch, next } = this.plan.earlier;
    const way = (goesOn, name, words) => h("label.tick",
      h("input", { type: "radio", name: "way", checked: goesOn === this.goesOn, oninput: () => this.draw(goesOn) }),
      h("span", name, h("span.muted.small", words)));
    const where = branch === this.plan.branch ? "this branch" : branch;
    return h(".ways", { role: "radiogroup", "aria-label": "What to build" },
      way(true, `Go on with the build on ${where}`,
        next ? `Next: ${stageName(next)}.` : "It is finished, so its checks run again."),
      way(false, "Start another", "A new build, on a branch of its own."));
  }

  draw(goesOn = this.goesOn) {
    const { earlier, branch, hasRepository } = this.plan;
    this.goesOn = goesOn;
    this.goal.hidden = this.goal.disabled = goesOn;
    if (this.old) this.old.hidden = !goesOn;
    this.fields.earlierSpend(goesOn && earlier.spend);
    const first = hasRepository ? "Begins" : "Makes a git repository here, and begins";
    put(this.says, goesOn
      ? ["Goes on with the build on ", h("code", earlier.branch),
        earlier.flags.length > 0 && [", as before with ", h("code", earlier.flags.join(" "))], "."]
      : [`${first} a build on a new branch`, branch && [", from the files of ", h("code", branch)], "."],
    " It keeps working if you close this page.");
  }

  keep(trail) {
    const { goesOn, goal, fields, plan } = this;
    const draft = { branch: plan.branch, goesOn, goal: goal.draft(), choices: fields.values(), trail };
    sessionStorage.setItem(draftKey(), JSON.stringify(draft));
  }

  async submit(event) {
    event.preventDefault();
    const { button, problem } = this;
    if (button.ariaBusy) return;
    [button.ariaBusy, button.textContent] = ["true", "Starting…"];
    problem.say();
    try {
      go("run", { trail: await this.start() });
    } catch (error) {
      if (this.signal.aborted) return;
      problem.say(error);
      [button.ariaBusy, button.textContent] = [null, "Start"];
      if (!this.goesOn) this.goal.compare((await get("build", {}, this.signal)).goal);
    }
  }

  async start() {
    const choices = DEMO ? { ...DEMO, maxCost: this.goesOn ? "" : DEMO.maxCost } : this.fields.values();
    const { trail, copy } = this.goesOn
      ? await post("build/resume", { branch: this.plan.earlier.branch, choices })
      : await post("build/start", { ...this.goal.values(), branch: this.plan.branch, choices });
    if (copy) toast(`The earlier goal is kept in ${copy}`);
    this.keep(trail);
    await underWay(trail, this.signal);
    return trail;
  }
}
