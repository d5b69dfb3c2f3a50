// A run in a list: its name as a link, where it stands, and what it cost.

import { link } from "../../address.js";
import { h } from "../../dom.js";
import { ago, compact, count, moment, spent, tokensOf } from "../../format.js";
import { redrawn } from "../keyed.js";
import { badge } from "../states.js";
import { itemsIn, standing } from "./verdicts.js";
import { withCode } from "../wording.js";

export const KINDS = { build: "Build", keepalive: "Keepalive", vortex: "Vortex", fanout: "Fanout" };
const STATUSES = {
  running: ["Running", "busy"],
  waiting: ["Waiting for you", "warn"],
  paused: ["Paused", "warn"],
  interrupted: ["Interrupted", "warn"],
  failed: ["Failed", "bad"],
  finished: ["Finished"],
};
const FATES = { merged: "Merged", removed: "Removed", moved: "Changed since" };
const OUTCOMES = ["proven", "kept", "unproven", "failed", "reverted", "open"];

export const keyOf = (run) => `${run.project} ${run.id}`;
export const statusOf = (run) => badge(...STATUSES[run.status]);

/** The link outlasts `.update(run)`, so that it keeps the focus. `elsewhere` names the project. */
export function heading(run, elsewhere) {
  const href = link("run", { id: run.id, ...(run.project && { project: run.project }) });
  const name = redrawn(h("a", { href }), withCode);
  const badges = redrawn(h(".run-badges"), ([status, fate]) =>
    [statusOf({ status }), fate && badge(FATES[fate])]);
  const about = redrawn(h("p.run-about.small.muted"), ({ parts, when, updated }) =>
    [parts.map((part) => h("span", part)), h("time", { title: moment(updated) }, when)]);
  function update(run) {
    name.update(run.title);
    badges.update([run.status, run.fate]);
    const project = elsewhere && run.folder.split("/").at(-1);
    const parts = [KINDS[run.kind], project, run.branch].filter(Boolean);
    about.update({ parts, when: ago(run.updated), updated: run.updated });
  }
  update(run);
  return Object.assign(h(".run-heading", h("h3", name), h(".run-line", badges, about)), { update });
}

export function runRow(run, elsewhere) {
  const head = heading(run, elsewhere);
  const result = redrawn(h(".run-result"), resultOf);
  const cost = redrawn(h(".run-cost"), costOf);
  const trouble = redrawn(h(".run-trouble"), troubleOf);
  function update(run) {
    const { headline, counts, spend, cap, items, warnings, versions } = run;
    head.update(run);
    result.update({ headline, counts });
    cost.update({ spend, cap, versions });
    const reason = run.status !== "finished" && run.reason;
    trouble.update({ reason, items, warnings, more: (counts.failed ?? 0) - items.length });
  }
  update(run);
  return Object.assign(h("li.run-row", head, result, cost, trouble), { update });
}

const resultOf = (run) => [
  h("p", run.headline),
  itemsIn(run) > 0 && h(".run-bar", { "aria-hidden": "true" }, OUTCOMES.map((outcome) =>
    run.counts[outcome] > 0 &&
      h("span", { "data-outcome": outcome, style: { "flex-grow": run.counts[outcome] } }))),
];

function costOf({ spend, cap, versions }) {
  if (!spend) return null;
  const own = cap ? `cap ${cap}` : `${compact(tokensOf(spend))} tokens`;
  const under = versions > 1 ? `for ${versions} versions` : own;
  return [h("p", h("span.unseen", "Cost: "), spent(spend)), h("p.small.muted", under)];
}

const troubleOf = ({ reason, items, warnings, more }) => [
  reason && h("p.muted", withCode(reason)),
  items.map((item) =>
    h("p", standing(item), " ", item.title, h("span.muted", " · ", withCode(item.lines[0] ?? "")))),
  more > 0 && h("p.muted", `And ${count(more)} more that failed.`),
  warningsOf(warnings),
];

export const warningsOf = (lines) => lines.map((line) => h("p.run-warning", withCode(line)));
