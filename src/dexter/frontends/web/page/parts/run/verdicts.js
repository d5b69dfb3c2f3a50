// What a run has proven, what failed and why.

import { h } from "../../dom.js";
import { count } from "../../format.js";
import { keyed, redrawn } from "../keyed.js";
import { scorePlot } from "../charts/score_plot.js";
import { badge } from "../states.js";
import { withCode } from "../wording.js";

const FIRST_ITEMS = 25;
const TONES = { proven: "good", kept: "good", failed: "bad" };
const FATES = {
  moved: "which has had other commits since",
  merged: "whose work has been merged since",
  removed: "which has been removed since",
};

export const standing = (item) => badge(item.standing, TONES[item.outcome]);
export const itemsIn = (run) => Object.values(run.counts).reduce((sum, each) => sum + each, 0);

/** `run` is as `/api/run` gives it. `.update(run)` takes a newer copy, and keeps what is open. */
export function verdicts(run) {
  let most = FIRST_ITEMS;
  const plot = scorePlot();
  const list = h("ul.list.verdict-list", { "aria-label": "Results" });
  const showItems = keyed(list, (item) => item.key, row);
  const more = h("button.button.quiet", { type: "button", onclick: showAll });
  const warnings = redrawn(h(".notice", { "data-tone": "warn" }), warned);
  const output = redrawn(h("div"), (text) => text && ending("The end of the eval's output", text));
  const notes = redrawn(h(".verdict-notes.muted"), (lines) => lines.map((line) => h("p", withCode(line))));

  function showAll() {
    most = Infinity;
    update(run);
    list.children[FIRST_ITEMS].tabIndex = -1;
    list.children[FIRST_ITEMS].focus({ preventScroll: true });
  }
  function update(newer) {
    run = newer;
    plot.update(run.scores);
    showItems(run.items.slice(0, most).map((item, at) => ({ ...item, key: `${at} ${item.id}` })));
    list.hidden = !run.items.length;
    more.hidden = run.items.length <= most;
    more.textContent = `Show ${count(run.items.length - FIRST_ITEMS)} more`;
    warnings.update(run.warnings);
    output.update(run.output);
    notes.update([...run.facts, ...caveats(run)]);
  }
  update(run);
  return Object.assign(h(".verdicts.stack", plot, list, more, warnings, output, notes), { update });
}

const row = (item) =>
  h("li", h("div", standing(item)), h(".verdict",
    h("h3", withCode(item.title)),
    item.lines.map((line) => h("p.muted", withCode(line))),
    item.output && ending("The end of the output", item.output)));

const ending = (name, text) => h("details", h("summary", name), h("pre", { tabindex: 0 }, text));

const warned = (lines) =>
  lines.length > 0 && [h("h3", "Worth a look"), lines.map((line) => h("p", withCode(line)))];

function* caveats(run) {
  if (run.kind === "fanout") yield "Done means that the model finished. Nothing has checked its answer.";
  if (itemsIn(run) > run.items.length) {
    yield `Of ${count(itemsIn(run))} tasks, ${count(run.items.length)} are listed, failures first.`;
  }
  if (run.fate && run.commit) {
    yield `This is as of \`${run.commit.slice(0, 8)}\` on ${run.branch}, ${FATES[run.fate]}.`;
  }
}
