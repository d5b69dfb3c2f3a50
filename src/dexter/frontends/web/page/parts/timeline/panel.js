// One place of the timeline: what can be done with it, and what its step did.

import { link } from "../../address.js";
import { get, sleep } from "../../api.js";
import { h, put } from "../../dom.js";
import { compact, duration, moment, plural, spent, tokensOf } from "../../format.js";
import { diff } from "../diff.js";
import { markdown } from "../markdown.js";
import { action, badge, failed, loading } from "../states.js";
import { contextOf, jumpOf, kindOf, mark, shapeOf, titleOf } from "./marks.js";
import { transcript } from "../transcript/transcript.js";
import { checkEnding, withCode } from "../wording.js";

const SETTLE_MS = 80; // so that a held arrow key asks for nothing
const SHORT_CHARS = 8;
const LAST_DATE_MS = 8.64e15;

export class Panel {
  #head = h("header.stack");
  #body = h(".stack");
  #tab = null;
  #said; #commit; #loading; #on; #signal;

  element = h("section.card.timeline-panel", { "aria-label": "The chosen step" }, this.#head, this.#body);

  /** `on` has `jump(place)`, `promote(branch)` and `remove(branch)`. */
  constructor(on, signal) {
    [this.#on, this.#signal] = [on, signal];
  }

  /** Only what differs is drawn again. */
  show(place, timeline) {
    const jump = jumpOf(place, timeline);
    const isMain = place.branch?.name === timeline.main;
    const said = JSON.stringify([place.id, place.colour, jump, place.branch?.name, isMain]);
    if (said !== this.#said) this.#drawHead(place, jump, isMain);
    this.#said = said;
    if (place.node.commit !== this.#commit) this.#load(place.node);
  }

  #drawHead(place, jump, isMain) {
    const { node, branch } = place;
    const when = Math.abs(node.time * 1000) < LAST_DATE_MS ? moment(node.time * 1000) : "No date";
    const step = { node };
    put(this.#head,
      h("", { style: { "--colour": place.colour } },
        h("h2.timeline-title", mark(shapeOf(step)), titleOf(node)),
        h("p.muted.small", [kindOf(step), ...contextOf(node), when, ""].join(" · "),
          h("span", { title: node.commit }, node.commit.slice(0, SHORT_CHARS)))),
      h(".actions",
        jump
          ? action(jump.long, () => this.#on.jump(place), "primary")
          : [badge("You are here", "busy"), h("a", { href: link("build") }, "Build on from here")]),
      node.reason && h("p.notice", { "data-tone": node.kind === "failure" && "bad" }, withCode(node.reason)),
      branch && !isMain && h(".timeline-version",
        h("p.small", h("span.muted", "Part of the version "), h("strong", branch.name)),
        h(".actions",
          action("Make this the new main", () => this.#on.promote(branch.name)),
          branch.removable && action("Remove this version", () => this.#on.remove(branch.name), "danger"))));
  }

  async #load(node) {
    this.#commit = node.commit;
    this.#loading?.abort();
    const signal = AbortSignal.any([this.#signal, (this.#loading = new AbortController()).signal]);
    put(this.#body, loading());
    try {
      await sleep(SETTLE_MS, signal);
      const step = await get("timeline/step", { commit: node.commit }, signal);
      put(this.#body, facts(node, step), this.#tabs(tabsOf(node, step, signal)));
    } catch (error) {
      if (!signal.aborted) put(this.#body, failed(error, () => this.#load(node)));
    }
  }

  /** The user's choice holds for each step that has such a tab. */
  #tabs(tabs) {
    const shown = h(".stack", { role: "tabpanel" });
    const open = (tab) => {
      for (const { button } of tabs) {
        const isOpen = button === tab.button;
        Object.assign(button, { ariaSelected: String(isOpen), tabIndex: isOpen ? 0 : -1 });
      }
      put(shown, (tab.content ??= tab.draw())).ariaLabel = tab.name;
    };
    tabs.forEach((tab, at) => {
      const onclick = () => {
        this.#tab = tab.name;
        open(tab);
      };
      const onkeydown = ({ key }) => {
        const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
        const next = by && tabs.at((at + by) % tabs.length).button;
        next?.click();
        next?.focus();
      };
      tab.button = h("button", { type: "button", role: "tab", onclick, onkeydown }, tab.name);
    });
    open(tabs.find(({ name }) => name === this.#tab) ?? tabs[0]);
    return [h(".timeline-tabs", { role: "tablist" }, tabs.map(({ button }) => button)), shown];
  }
}

function facts({ run }, { making }) {
  if (!run && !making) return null;
  const toRun = run && h("a", { href: link("run", { id: run }) }, "See its run");
  if (!making) return h("p.muted.small", "This machine has no record of its cost or checks. ", toRun);
  const { agents, usage } = making;
  if (!agents.length) return h("p.muted.small", "No agent worked on it, so it cost nothing. ", toRun);
  const time = agents.reduce((sum, agent) => sum + agent.durationMs, 0);
  const fact = (name, value) => h("", h("dt", name), h("dd", value));
  return h(".timeline-facts",
    h("dl", fact("Cost", spent(usage)), fact("Tokens", compact(tokensOf(usage))),
      fact("Agent time", duration(time))),
    toRun);
}

function tabsOf({ run, kind, stage }, step, signal) {
  const { documents, moreDocuments, making } = step;
  const more = moreDocuments > 0 && h("p.muted.small", `And ${plural(moreDocuments, "other")}, under Changes.`);
  const made = [
    { name: "Changes", draw: () => changes(step) },
    documents.length > 0 && { name: "Documents", draw: () => [documents.map(paper), more] },
  ];
  return [
    ...(stage && stage !== "implement" ? made.toReversed() : made),
    making?.checks.length > 0 && { name: "Checks", draw: () => checks(making.checks, kind === "failure") },
    (run || making) && { name: "Transcript", draw: () => transcripts(making, signal) },
  ].filter(Boolean);
}

function changes({ patch, cut, agentCommits }) {
  return [
    agentCommits > 0 && h("p.muted.small", `With ${plural(agentCommits, "commit")} that the agent made on the way.`),
    patch ? diff(patch) : h("p.muted", "This step changed no file."),
    cut && h("p.notice", { "data-tone": "warn" }, "The rest is too long to show. See it with ", h("code", cut), "."),
  ];
}

const paper = ({ name, tree }, at) =>
  h("details.timeline-fold", { open: !at }, h("summary", h("code", name)),
    tree ? markdown(tree) : h("p.muted", "It is too long to show here."));

function checks(all, isFailure) {
  const why = "A step can count although a command failed: a failure is rerun, or was there before.";
  const needsWhy = !isFailure && all.some(({ code, shouldFail }) => code && !shouldFail);
  return [all.map((each) => check(each, isFailure)), needsWhy && h("p.muted.small", why)];
}

function check({ command, code, shouldFail, output, durationMs }, isFailure) {
  const [words, tone] = checkEnding(code, shouldFail);
  const verdict = badge(words, (isFailure || tone === "good") && tone);
  return h("details.timeline-fold", { open: isFailure && Boolean(tone) && tone !== "good" },
    h("summary", h("code", command), " ", verdict, " ", h("span.muted.small", duration(durationMs))),
    output.trim() ? h("pre", output) : h("p.muted", "It printed nothing."));
}

function transcripts(making, signal) {
  const missing = () =>
    h("p.muted", "This machine has no transcript of it. Transcripts stay where a run took place.");
  if (!making) return missing();
  if (!making.agents.length) return h("p.muted", "No agent worked on this step.");
  return making.agents.map(({ transcript: id }, at, { length }) => [
    length > 1 && h("h3", `Agent ${at + 1} of ${length}`),
    id ? transcript(id, { signal, live: false }) : missing(),
  ]);
}
