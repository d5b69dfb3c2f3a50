// The agents and checks of a run in a list, and beside it the one that is chosen.

import { h, put } from "../../dom.js";
import { count, duration, spent } from "../../format.js";
import { pane } from "./activity_pane.js";
import { ENDINGS, agentEnding, checkEnding, stageName } from "../wording.js";

const MAX_LINES = 2000;
const EDGE_PX = 6;
let lists = 0;

export class Activity {
  /** `title` gives the name of a feature. */
  constructor(signal, title = (item) => item) {
    Object.assign(this, { signal, title, steps: new Map(), order: [], open: new Set(), made: new Map() });
    this.name = `steps-${++lists}`;
    this.list = h(".steps", { role: "listbox", tabindex: 0, "aria-label": "Agents and checks",
      onkeydown: (event) => this.move(event) });
    const stay = () => this.chosen && this.pick(this.chosen);
    this.side = h(".step-pane", { onpointerdown: stay, onfocusin: stay });
    this.back = h("button.button.quiet.small", { hidden: true, onclick: () => this.followAgain() },
      "Follow the newest");
    this.element = h(".activity", { hidden: true }, h(".step-list", this.list, this.back), this.side);
    this.lines = h(".lines", { tabindex: 0, role: "group", "aria-label": "Log" });
  }

  /** Takes a page of a trail. */
  hear({ id, entries, more, now, ending }) {
    const changing = this.open.has(this.chosen);
    this.tell(entries.filter((entry) => entry.type === "told"));
    for (const entry of entries) this.enter(id, entry);
    if (more) return;
    for (const step of this.open) {
      if (step.trail !== id) continue;
      step.now = [...now.agents, ...now.checks].find((each) => (each.agent ?? each.check) === step.number);
      if (ending) this.end(step, { status: "aborted" });
    }
    if (changing) this.pane.update();
    this.running = !ending;
  }

  /** Takes a fanout's items, which no trail tells of. */
  hearTasks(items, running) {
    for (const { id, title, standing, transcript } of items.toSorted((a, b) => a.id - b.id)) {
      const key = `${transcript}/${id}`;
      if (transcript && !this.steps.has(key)) {
        this.begin({ trail: transcript, number: id, name: title, started: { stage: "task", transcript } });
      }
      const [step, over] = [this.steps.get(key), Object.hasOwn(ENDINGS, standing)];
      if (!this.open.has(step) || (running && !over)) continue;
      this.end(step, { status: over ? standing : "aborted" });
      if (step === this.chosen) this.pane.update();
    }
    for (const step of running ? [] : this.open) this.end(step, { status: "aborted" });
    this.running = running;
  }

  /** After `hear`, once all that is new has been heard. */
  settle() {
    const { chosen } = this;
    const worth = (step) => step.started.stage || !step.ended || step === chosen;
    const stays = this.picked || (chosen?.started.stage && !chosen.ended);
    if (!stays) this.choose(this.order.findLast(worth) ?? this.order.at(-1));
    this.element.hidden = !this.order.length;
    this.back.hidden = !(this.picked && this.running);
  }

  enter(trail, entry) {
    const number = entry.agent ?? entry.check;
    const step = this.steps.get(`${trail}/${number}`);
    if (/^(agent|check)Started$/.test(entry.type)) this.begin({ trail, number, started: entry });
    else if (/^(agent|check)Ended$/.test(entry.type) && step) this.end(step, entry);
    else if (entry.type === "recorded") {
      this.made.set(entry.commit, this.steps.get(`${trail}/${entry.agents.at(-1) ?? entry.checks.at(-1)}`));
    }
  }

  begin(step) {
    const { stage, command } = step.started;
    const item = step.started.shouldFailFor ?? step.started.item;
    step.name ??= stage ? stageName(stage) : command;
    // A build ends with the controls of all its features, among checks that belong to none.
    if ((stage || (item && this.checksBeginItems)) && item !== this.item) {
      this.item = item;
      if (item) this.list.append(h(".step-group.clipped", { "aria-hidden": "true" }, this.title(item, stage)));
    }
    step.about = item ? this.title(item, stage) : "";
    step.row = h(stage ? ".step" : ".step.check", { role: "option", id: `${this.name}-${this.order.length}`,
      onclick: () => this.pick(step) });
    step.index = this.order.push(step) - 1;
    this.steps.set(`${step.trail}/${step.number}`, step);
    this.open.add(step);
    this.list.append(draw(Object.assign(step, { state: "running", tone: "busy" })));
  }

  end(step, ended) {
    const { status, code } = ended;
    const [state, tone] = status ? agentEnding(status) : checkEnding(code, step.started.shouldFailFor);
    this.open.delete(step);
    draw(Object.assign(step, { ended, state, tone, now: null }));
  }

  tell(told) {
    const { lines } = this;
    const atEnd = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 8;
    if (!told.length) return;
    lines.append(...told.slice(-MAX_LINES).map(({ text }) => h("p", text)));
    this.told = (this.told ?? 0) + told.length;
    while (lines.childElementCount > MAX_LINES) lines.firstChild.remove();
    if (this.told > MAX_LINES) lines.dataset.note = `The last ${count(MAX_LINES)} of ${count(this.told)} lines`;
    if (atEnd) lines.scrollTop = lines.scrollHeight;
  }

  /** The agent at work on that stage, or else the one that made that commit. */
  stepOf({ stage, item, commit, state }) {
    const fits = ({ started }) => started.stage === stage && started.item === item;
    return (state === "current" && [...this.open].find(fits)) || this.made.get(commit);
  }

  pick(step) {
    this.picked = true;
    this.choose(step);
    this.settle();
  }

  followAgain() {
    this.picked = false;
    this.list.focus();
    this.choose(this.order.findLast((step) => step.started.stage));
    this.settle();
  }

  move(event) {
    const [at, last] = [this.chosen.index, this.order.length - 1];
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, PageUp: at - 10, PageDown: at + 10, Home: 0, End: last };
    if (!(event.key in to)) return;
    event.preventDefault();
    this.pick(this.order[Math.min(Math.max(to[event.key], 0), last)]);
  }

  choose(step) {
    if (!step || step === this.chosen) return;
    const { list } = this;
    this.chosen?.row.removeAttribute("aria-selected");
    step.row.ariaSelected = "true";
    list.setAttribute("aria-activedescendant", step.row.id);
    this.leaving?.abort();
    this.leaving = new AbortController();
    this.chosen = step;
    this.pane = pane(step, AbortSignal.any([this.signal, this.leaving.signal]));
    put(this.side, this.pane.element);
    // `scrollIntoView` would move the page too.
    requestAnimationFrame(() => {
      const { offsetTop, offsetHeight } = step.row;
      const least = offsetTop + offsetHeight - list.clientHeight + EDGE_PX;
      list.scrollTop = Math.min(Math.max(list.scrollTop, least), offsetTop - EDGE_PX);
    });
  }
}

function draw({ row, name, about, state, tone, ended }) {
  const usual = ended?.status === "done" && ended.usage &&
    (ended.usage.unpriced ? duration(ended.durationMs) : spent(ended.usage));
  row.ariaLabel = [name, about, state].filter(Boolean).join(", ");
  return put(row, h("span.dot", { "data-tone": tone }), h("span.clipped", name),
    h("span.muted.small", usual || state));
}
