// One run, while it works and afterwards.

import { go, link, remember } from "../address.js";
import { every, get } from "../api.js";
import { h, put } from "../dom.js";
import { moment } from "../format.js";
import { Activity } from "../parts/run/activity.js";
import { meters } from "../parts/run/cap.js";
import { redrawn } from "../parts/keyed.js";
import { follow } from "../parts/run/progress.js";
import { controls } from "../parts/run/controls.js";
import { KINDS, statusOf } from "../parts/run/row.js";
import { stageRows } from "../parts/run/stage_rows.js";
import { badge, empty, head } from "../parts/states.js";
import { decisions, isRunning } from "../parts/run/steering.js";
import { INVALID, POLL_MS, lastWords, reader } from "../parts/run/trail.js";
import { verdicts } from "../parts/run/verdicts.js";
import { withCode } from "../parts/wording.js";

export const title = "Run";
const RUN_POLL_MS = 2000;
const ASKED = { pause: "Pausing after this step", stop: "Stopping" };

export async function show(root, { id, trail }, signal) {
  if (!id && !trail) return put(root, head(title), empty("No run is named", "Choose one in the report.", toReport()));
  id ??= await showTrail(root, trail, signal);
  if (id) await new RunView(id, signal).watch(root);
}

const toReport = () => h("a.button", { href: link("report") }, "Go to the report");

/** Until its run is known, whose id it gives. */
async function showTrail(root, id, signal) {
  const [name, buttons, body, outcome] = [h("h1"), controls(), h("div"), h(".stack", { role: "status" })];
  const leaving = new AbortController();
  let run;
  await follow(body, id, AbortSignal.any([signal, leaving.signal]), (trail) => {
    if ((run = trail.ending?.code !== INVALID && trail.run)) return false;
    if (!body.isConnected) put(root, h("header.heading", name, buttons), outcome, body);
    name.textContent ||= KINDS[trail.loop] ?? "Promotion";
    buttons.update(null, trail);
    if (trail.ending) put(outcome, ended(trail));
  });
  if (!run) return null;
  leaving.abort();
  remember({ id: run });
  return run;
}

function ended({ loop, ending }) {
  if (ending.code === 0) return [h("p.notice", "It has finished."), h(".actions", toReport())];
  return [
    h("p.notice", { "data-tone": "bad" }, withCode(lastWords(ending))),
    h(".actions", loop === "build" ? h("a.button", { href: link("build") }, "Back to the goal") : toReport()),
  ];
}

class RunView {
  constructor(id, signal) {
    Object.assign(this, { id, signal, readers: new Map(), rows: [], due: 0 });
    this.changed = () => void (this.due = 0);
    this.activity = new Activity(signal, (item, stage) => this.titleOf(item, stage));
    this.controls = controls(this.changed);
    this.stages = stageRows((cell) => this.chooseStage(cell));
    this.name = redrawn(h("h1"), withCode);
    this.status = redrawn(h("span", { role: "status" }),
      ([status, asked]) => (asked ? badge(asked, "warn") : statusOf({ status })));
    this.facts = redrawn(h("p.muted"), factsOf);
    this.spend = redrawn(h(".run-spend"), meters);
    this.results = h("section.card", { "aria-label": "Results" }, h("h2.unseen", "Results"));
  }

  async watch(root) {
    await this.look();
    const { activity } = this;
    const log = h("details.run-log", { ontoggle: () => (activity.lines.scrollTop = activity.lines.scrollHeight) },
      h("summary", "What the run said"), activity.lines);
    put(root,
      h("header.run-head", this.name, h(".actions", this.status, this.facts),
        h(".run-side", this.spend, this.controls)),
      this.decisions, this.results, this.stages, activity.element, log);
    this.stages.revealCurrent();
    await every(POLL_MS, this.signal, () => this.look());
  }

  async look() {
    if (Date.now() >= this.due) await this.askForRun();
    for (const id of this.run.trails) await this.read(id);
    // A first start that is refused takes its build back, so only its trail is left to show.
    if (this.run.trails.length === 1 && this.trail.ending?.code === INVALID && !this.activity.made.size) {
      location.replace(link("run", { trail: this.trail.id }));
    }
    this.activity.settle();
    this.decisions ??= decisions(this.run, this.changed, this.signal);
    this.decisions.update(this.run, this.trail);
    this.controls.update(this.run, this.trail);
    this.drawHead();
  }

  async askForRun() {
    const { id, signal } = this;
    this.due = Date.now() + RUN_POLL_MS;
    const run = await get("run", { id }, signal);
    const stale = run.kind === "build" && this.run?.commit !== run.commit;
    const { rows } = stale ? await get("run/stages", { id }, signal) : this;
    Object.assign(this, { run, rows });
    this.activity.checksBeginItems = run.kind === "keepalive";
    this.stages.update(rows, isRunning(run));
    if (run.kind === "fanout") this.activity.hearTasks(run.items, isRunning(run));
    // The rows of stages say all that there is to say of a build's open features.
    const told = run.items.some(({ outcome }) => run.kind !== "build" || outcome !== "open");
    const something = told || run.warnings.length || run.scores;
    this.results.hidden = !something || (run.kind === "build" && isRunning(run));
    (this.verdicts ??= this.results.appendChild(verdicts(run))).update(run);
  }

  async read(id) {
    const { readers, activity } = this;
    if (!readers.has(id)) readers.set(id, reader(id, this.signal, (page) => activity.hear(page)));
    if (!readers.get(id)) return;
    const trail = await readers.get(id)();
    if (trail.ending) readers.set(id, null);
    const asksAnew = trail.questions.length !== this.trail?.questions.length;
    if (trail.entries.length || trail.ending || asksAnew) this.changed();
    this.trail = trail;
  }

  drawHead() {
    const { title, kind, status, branch, project, started, headline, spend, maxCost, maxTokens } = this.run;
    document.title = `${status === "waiting" ? "Waiting for you: " : ""}${title} · Dexter`;
    this.name.update(title);
    this.status.update([status, ASKED[this.trail?.askedTo]]);
    this.spend.update({ spend, maxCost, maxTokens });
    this.facts.update({ kind, branch, project, started, headline });
  }

  titleOf(item, stage) {
    return stage === "iteration" ? `Iteration ${item}` : this.rows.find(({ id }) => id === item)?.title ?? item;
  }

  /** A stage that another version or machine did is on the timeline. */
  chooseStage(cell) {
    const { activity } = this;
    const step = activity.stepOf(cell);
    if (step) {
      activity.pick(step);
      activity.element.scrollIntoView({ block: "nearest" });
    } else if (cell.commit) go("timeline", { project: this.run.project, commit: cell.commit });
  }
}

const factsOf = ({ kind, branch, project, started, headline }) => [
  KINDS[kind],
  branch && [" on ", h("a", { href: link("timeline", { project, branch }) }, branch)],
  started > 0 && ` · Started ${moment(started)}`,
  headline && ` · ${headline}`,
];
