// The morning's view: what was proven, what failed, what it cost, and what needs a decision.

import { link, remember } from "../address.js";
import { every, get } from "../api.js";
import { h, put } from "../dom.js";
import { compact, count, plural, spent, tokensOf } from "../format.js";
import { choice } from "../parts/choice.js";
import { keyed, redrawn } from "../parts/keyed.js";
import { heading, keyOf, runRow, warningsOf } from "../parts/run/row.js";
import { action, empty, head } from "../parts/states.js";
import { decisions } from "../parts/run/steering.js";

export const title = "Report";

const ABOUT = "What unattended runs have proven, what failed, and what needs you.";
const POLL_MS = 2000;
const MORE_RUNS = 25;
const MAX_RUNS = 1000;
const PERIODS = { 1: "24 hours", 7: "7 days", 30: "30 days" };

export async function show(root, query, signal) {
  const wanted = { days: Object.hasOwn(PERIODS, query.days) ? query.days : "1", open: 10, own: 10, others: 5 };
  const elsewhere = (run) => run.project !== query.project;
  const more = (name) => () => refresh({ [name]: Math.min(wanted[name] + MORE_RUNS, MAX_RUNS) });
  const quietly = (change) => refresh(change).catch(() => {}); // the next poll shows what is wrong
  const sections = {
    open: section("Needs your decision", more("open"), (run) =>
      decisionRow(run, elsewhere(run), () => quietly(), signal)),
    own: section("Runs", more("own"), (run) => runRow(run, false)),
    others: section("In other projects", more("others"), (run) => runRow(run, true)),
  };
  const figures = redrawn(h(".stack"), figuresOf);
  const period = choice("Period", Object.entries(PERIODS), wanted.days, (days) => {
    remember({ ...query, days });
    quietly({ days });
  });
  const start = () => h("a.button.primary", { href: link("build") }, "Start a build");
  const none = h(".card.heading", h("p.muted", "Nothing has run in this project yet."), start());
  const { open, own, others } = sections;
  const content = [head(title, ABOUT, period), figures, open, own, none, others];
  const nothing = [head(title, ABOUT), empty("Nothing has run yet",
    "Describe a goal and leave it. The results will be here when you come back.", start())];
  let asked = 0;

  async function refresh(change) {
    const turn = ++asked;
    const report = await get("report", Object.assign(wanted, change), signal);
    if (turn !== asked) return;
    figures.update({ ...report.figures, days: wanted.days });
    for (const [name, each] of Object.entries(sections)) each.update(report[name]);
    none.hidden = report.own.total > 0;
    const shown = report.own.total + report.others.total ? content : nothing;
    if (root.firstChild !== shown[0]) put(root, shown);
  }
  await every(POLL_MS, signal, refresh);
}

function section(name, more, row) {
  const list = h("ul.list.card");
  const showRuns = keyed(list, keyOf, row);
  const number = h("span.muted");
  const button = action("Show more", async () => {
    const before = list.children.length;
    await more();
    if (button.hidden) list.children[before]?.querySelector("a").focus();
  }, "quiet");
  const element = h("section.stack", { "aria-label": name }, h("h2", name, number), list, button);
  function update({ total, runs }) {
    const minute = Math.floor(Date.now() / 60_000); // so that "5 minutes ago" ages
    showRuns(runs.map((run) => ({ ...run, minute })));
    if (number.textContent !== count(total)) put(number, count(total));
    element.hidden = !total;
    button.hidden = runs.length >= Math.min(total, MAX_RUNS);
  }
  return Object.assign(element, { update });
}

function decisionRow(run, elsewhere, changed, signal) {
  const [name, offers] = [heading(run, elsewhere), decisions(run, changed, signal)];
  const warnings = redrawn(h("div"), warningsOf);
  const warn = (run) => warnings.update(run.decisions.some((d) => d.kind === "merge") ? run.warnings : []);
  function update(newer) {
    [name, offers].forEach((part) => part.update(newer));
    warn(newer);
  }
  warn(run);
  return Object.assign(h("li.decision-row", name, h(".stack", offers, warnings)), { update });
}

function figuresOf({ runs, counts, failedRuns, spend, unmetered, days }) {
  const { proven = 0, unproven = 0, failed = 0, kept = 0 } = counts;
  const figure = (name, value, note, tone) =>
    h("div", { "data-tone": tone }, h("dt", name), h("dd.figure", value), h("dd.small.muted", note));
  const when = `in the last ${PERIODS[days]}`;
  const known = unmetered < runs || !runs;
  return [
    h("dl.figures.card",
      figure("Proven", count(proven),
        kept ? `and ${plural(kept, "measured gain")}` : "by a check that failed before", proven > 0 && "good"),
      figure("Done, not proven", count(unproven), "worth reading yourself"),
      figure("Failed", count(failed),
        failedRuns ? `and ${plural(failedRuns, "run")} hit an error` : "or set aside, or blocked",
        failed > 0 && "bad"),
      figure("Cost", known ? spent(spend) : "unknown",
        unmetered ? `without ${plural(unmetered, "run")} from elsewhere` : `${compact(tokensOf(spend))} tokens`)),
    h("p.small.muted", runs
      ? `Totals of the ${plural(runs, "run")} at work ${when} in all projects, each from its start. A build's versions count as one.`
      : `No run was at work ${when}.`),
  ];
}
