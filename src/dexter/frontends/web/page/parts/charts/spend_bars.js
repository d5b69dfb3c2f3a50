// A bar for each day, stacked by model. The legend shows the figures of the day that is pointed at.

import { h, put, s } from "../../dom.js";
import { compact, spent, sumOf, tokensOf } from "../../format.js";
import { fitted, margin, marks, rules, scale, ticks } from "./axes.js";

const DAY_MS = 86_400_000;
const [HEIGHT, TOP, BOTTOM] = [260, 16, 26];
const [MAX_BAR_PX, LABEL_PX, LEAST_DAYS] = [44, 84, 7];
const money = new Intl.NumberFormat("en-US",
  { style: "currency", currency: "USD", maximumFractionDigits: 6, trailingZeroDisplay: "stripIfInteger" });
const UNITS = {
  dollars: { value: (spend) => spend.knownCost, label: money.format, words: spent, least: 0 },
  tokens: { value: tokensOf, label: compact, words: (spend) => `${compact(tokensOf(spend))} tokens`, least: 1 },
};

const numberOf = (day) => Date.parse(day) / DAY_MS;
export const swatch = (colour) => h("span.swatch", { style: { background: colour } });
export const dayName = (day, withYear) =>
  new Date(day).toLocaleDateString(undefined, {
    month: "short", day: "numeric", year: withYear ? "numeric" : undefined, timeZone: "UTC",
  });

/** `series` are `{name, models, colour}`. */
export function spendBars(past, series, unitName) {
  const unit = UNITS[unitName];
  const split = (models) => series.map((one) => sumOf(one.models.map((model) => models[model] ?? {})));
  const days = Object.entries(past.days).map(([day, models]) =>
    ({ day, at: numberOf(day), parts: split(models) }));
  const last = Math.max(numberOf(past.today), days.at(-1).at);
  const span = [past.since ? numberOf(past.since) : Math.min(days[0].at, last - LEAST_DAYS + 1), last];
  const legend = h(".spend-legend", { "aria-live": "polite" });
  let chosen = null;

  function point(index) {
    chosen = index;
    plot.querySelectorAll(".day").forEach((bar, at) =>
      bar.classList.toggle("faint", index != null && at !== index));
    const parts = days[index]?.parts ?? split(past.models);
    const entry = ({ name, colour }, at) => parts[at].requests > 0 &&
      h("span", swatch(colour), name, " ", h("span.muted", unit.words(parts[at])));
    put(legend, index != null && h("strong", `${dayName(days[index].day)}: ${unit.words(sumOf(parts))}`),
      series.map(entry));
  }

  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    point(Math.min(Math.max((chosen ?? days.length) + step, 0), days.length - 1));
  }

  const plot = h(".spend-bars", {
    tabindex: 0, role: "group", "aria-label": `Chart of ${unitName} by day. The arrow keys choose a day.`,
    onkeydown, onblur: () => point(null), onmouseleave: () => point(null),
  });
  fitted(plot, (width) => put(plot, drawing({ days, span, series, unit, point }, width)));
  point(null);
  return [plot, legend];
}

function drawing({ days, span: [first, last], series, unit, point }, width) {
  const values = ticks(0, Math.max(...days.map(({ parts }) => unit.value(sumOf(parts)))), 5, unit.least);
  const left = margin(values.map((value) => unit.label(value)));
  const x = scale([first - 0.5, last + 0.5], [left, width]);
  const y = scale([0, values.at(-1)], [HEIGHT - BOTTOM, TOP]);
  const slot = x(1) - x(0);
  const thick = Math.max(Math.min(slot * 0.72, MAX_BAR_PX), 1);

  function bar({ at, parts }, index) {
    let top = y(0);
    const piece = (spend, place) => {
      const height = unit.value(spend) && Math.max(y(0) - y(unit.value(spend)), 1);
      const style = { fill: series[place].colour };
      return height > 0 && s("rect", { x: x(at) - thick / 2, y: (top -= height), width: thick, height, style });
    };
    return s("g.day", { onpointerenter: () => point(index) },
      s("rect.reach", { x: x(at) - slot / 2, y: 0, width: slot, height: y(0) }), parts.map(piece),
      unit === UNITS.dollars && sumOf(parts).unpriced > 0 && s("text.unpriced", { x: x(at), y: top - 4 }, "?"));
  }

  const every = Math.ceil(LABEL_PX / slot);
  const named = [];
  for (let at = last; at >= first; at -= every) if (x(at) < width - LABEL_PX / 4) named.push(at);
  return s("svg", { width, height: HEIGHT, "aria-hidden": "true" },
    rules(values, y, [left, width], unit.label), days.map(bar),
    marks(named, x, HEIGHT - 6, (at) => dayName(at * DAY_MS, last - first > 365)));
}
