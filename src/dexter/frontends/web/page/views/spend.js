// What was spent, by day and by model.

import { remember } from "../address.js";
import { get } from "../api.js";
import { h, put } from "../dom.js";
import { compact, count, plural, spent, tokensOf } from "../format.js";
import { choice } from "../parts/choice.js";
import { dayName, spendBars, swatch } from "../parts/charts/spend_bars.js";
import { cautions, empty, failed, head } from "../parts/states.js";

export const title = "Spend";

const RANGES = [["7", "7 days"], ["30", "30 days"], ["90", "90 days"], ["all", "All"]];
const UNITS = [["dollars", "Dollars"], ["tokens", "Tokens"]];
const COLOURS = 6;

export async function show(root, query, signal) {
  const among = (options, value) => options.find(([known]) => known === value)?.[0];
  const state = { range: among(RANGES, query.range) ?? "30", unit: among(UNITS, query.unit) };
  const ask = (range) => get("spend", { days: range === "all" ? null : range }, signal);
  let [past, loaded] = [await ask(state.range), state.range];
  // Where no price is known, a chart of dollars would be empty.
  state.unit ??= past.total.requests && !past.total.knownCost ? "tokens" : "dollars";
  const body = h(".spend", report(past, state.unit));

  async function choose(change) {
    remember(Object.assign(state, change));
    const { range } = state;
    try {
      const fresh = range === loaded ? past : await ask(range);
      if (range !== state.range) return;
      [past, loaded] = [fresh, range];
      put(body, report(past, state.unit));
    } catch (error) {
      if (!signal.aborted && range === state.range) put(body, failed(error, () => choose(change)));
    }
  }

  put(root, head(title, "What the models have cost, in all projects.",
    choice("Range", RANGES, state.range, (range) => choose({ range })),
    choice("Unit", UNITS, state.unit, (unit) => choose({ unit }))), body);
}

function report(past, unit) {
  const { total, warnings } = past;
  const notice = cautions(warnings);
  if (!total.requests) {
    return [notice, empty("Nothing was spent", `No model was asked${past.since ? " in these days" : " yet"}.`)];
  }
  const series = seriesOf(past.models);
  const colourOf = (model) => series.find(({ models }) => models.includes(model)).colour;
  const byModel = series.flatMap(({ models }) => models)
    .map((model) => [[swatch(colourOf(model)), model], past.models[model]]);
  return [
    notice,
    h("section.card.stack", { "aria-label": "By day" },
      h(".spend-total", h("p.figure", unit === "tokens" ? `${compact(tokensOf(total))} tokens` : spent(total)),
        h("span.muted", plural(total.requests, "request"))),
      spendBars(past, series, unit), notes(total)),
    h("section.card.stack", h("h2", "By model"), table("Model", byModel, total)),
    h("details.card", h("summary", "Each day"), table("Day", byDay(past.days), total)),
  ];
}

/** The dearest first. Those that get no colour of their own share the last. */
function seriesOf(models) {
  const names = Object.keys(models)
    .sort((a, b) => models[b].knownCost - models[a].knownCost || tokensOf(models[b]) - tokensOf(models[a]));
  const own = names.slice(0, names.length > COLOURS ? COLOURS - 1 : COLOURS);
  const series = own.map((name, index) => ({ name, models: [name], colour: `var(--series-${index})` }));
  const rest = names.slice(own.length);
  if (rest.length) series.push({ name: `${rest.length} others`, models: rest, colour: "var(--line-strong)" });
  return series;
}

const byDay = (days) => Object.entries(days).reverse().flatMap(([day, models]) =>
  Object.entries(models).map(([model, spend]) =>
    [[dayName(day, true), h("span.muted", ` · ${model}`)], spend]));

function notes({ unpriced, estimated }) {
  return h(".muted.small.spend-notes",
    unpriced > 0 && h("p", `? marks unknown prices: the dollars leave out ${plural(unpriced, "request")}.`),
    estimated > 0 && h("p", `~ includes ${plural(estimated, "request")} whose usage had to be estimated.`));
}

function table(heading, rows, total) {
  const row = ([label, spend]) => h("tr", h("th", { scope: "row" }, label),
    [spend.requests, spend.input + spend.cacheWrite, spend.cacheRead, spend.output]
      .map((number) => h("td.number.wide", count(number))),
    h("td.number.narrow", compact(tokensOf(spend))), h("td.number", spent(spend)));
  return h("table",
    h("thead", h("tr", h("th", heading),
      ["Requests", "Input", "Cached", "Output"].map((t) => h("th.number.wide", t)),
      h("th.number.narrow", "Tokens"), h("th.number", "Cost"))),
    h("tbody", rows.map(row)), h("tfoot", row(["Total", total])));
}
