// A vortex's scores: each measurement with its noise, the best so far, and the target.

import { h, put, s } from "../../dom.js";
import { fitted, margin, marks, rules, scale, ticks } from "./axes.js";
import { redrawn } from "../keyed.js";

const [HEIGHT, TOP, BOTTOM, INSET] = [240, 12, 26, 14];
const [NO_SCORE_ROW, NONE] = [30, "none"];
const LABEL_WIDTH = 36;
const ROOMY_STEP = 12;
const SHAPES = {
  baseline: "M0-6 6 0 0 6-6 0Z",
  kept: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
  reverted: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  "no score": "M-4-4 4 4M4-4-4 4",
  best: "M-8 0H8",
  target: "M-8 0H8",
  noise: "M0-7V7",
};

const kindOf = ({ score, verdict }) =>
  score == null ? "no score" : verdict === "baseline" || verdict === "kept" ? verdict : "reverted";
const shape = (kind, more) => s("path", { d: SHAPES[kind], "data-mark": kind, ...more });

/** An element whose `.update(scores)` draws a run's `scores`, or hides it if there are none. */
export function scorePlot() {
  let scores, picture, chosen = null;
  const canvas = h(".plot-canvas", {
    tabindex: 0, role: "slider", "aria-label": "Scores, one measurement at a time", "aria-valuemin": 1,
    onkeydown, onpointermove: point, onpointerdown: point,
  });
  const readout = redrawn(h("p.plot-readout"), described);
  const legend = redrawn(h(".plot-legend.small.muted", { "aria-hidden": "true" }), legendOf);
  const figure = h("figure.score-plot", { hidden: true }, fitted(canvas, draw), legend, readout);

  const at = () => Math.min(chosen ?? Infinity, scores.points.length - 1);
  function draw() {
    if (!scores) return;
    picture = drawn(scores, canvas.clientWidth || 600);
    put(canvas, picture.svg);
    choose(chosen);
  }
  function choose(place) {
    chosen = place == null ? null : Math.max(0, Math.min(place, scores.points.length - 1));
    picture.cursor.setAttribute("transform", `translate(${picture.x(at())})`);
    readout.update(scores.points[at()]);
    canvas.ariaValueMax = scores.points.length;
    canvas.ariaValueNow = at() + 1;
    canvas.ariaValueText = readout.textContent;
  }
  function onkeydown(event) {
    const [before, after] = [at() - 1, at() + 1];
    const keys = { ArrowLeft: before, ArrowDown: before, ArrowRight: after, ArrowUp: after, Home: 0, End: null };
    if (!Object.hasOwn(keys, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(keys[event.key]);
  }
  function point({ clientX }) {
    const [first, second] = [picture.x(0), picture.x(1)];
    choose(Math.round((clientX - canvas.getBoundingClientRect().left - first) / (second - first || 1)));
  }
  function update(newer) {
    if (JSON.stringify(newer) === JSON.stringify(scores)) return;
    figure.hidden = !(scores = newer);
    if (scores) legend.update(keysOf(scores));
    draw();
  }
  return Object.assign(figure, { update });
}

function described({ verdict, iteration, text, score, change }) {
  const name = verdict === "baseline" ? "Baseline" : `Iteration ${iteration}, ${verdict}`;
  return [h("strong", score == null && verdict !== "baseline" ? name : `${name}: ${text}`),
    change && h("span.muted", ` · ${change}`)];
}

function keysOf({ points, target, minimize, passOrFail }) {
  const used = new Set(points.map(kindOf));
  if (points.length > 1 && points.some((point) => point.best != null)) used.add("best");
  if (target != null) used.add("target");
  if (!passOrFail && points.some((point) => point.noise)) used.add("noise");
  const hint = passOrFail ? "It must pass" : `${minimize ? "Lower" : "Higher"} is better`;
  return { kinds: Object.keys(SHAPES).filter((kind) => used.has(kind)), hint };
}

const legendOf = ({ kinds, hint }) => [
  kinds.map((kind) => h("span", s("svg", { viewBox: "-8 -8 16 16" }, shape(kind)), kind)),
  h("span.plot-hint", hint),
];

function levelsOf({ points, target, passOrFail, unit }) {
  if (passOrFail) return { levels: [0, 1], label: (value) => (value ? "passes" : "fails") };
  const values = points.flatMap(({ score, noise }) => (score == null ? [] : [score - noise, score + noise]));
  if (target != null) values.push(target);
  const most = points.length < 2 ? 2 : 5;
  const levels = values.length ? ticks(Math.min(...values), Math.max(...values), most) : [];
  const [largest, step] = [Math.max(...levels.map(Math.abs)), levels[1] - levels[0]];
  const extreme = largest >= 1e15 || largest < 1e-4;
  const notation = extreme ? "scientific" : step >= 1e4 ? "compact" : "standard";
  const { format } = new Intl.NumberFormat("en-US", { notation, maximumSignificantDigits: 12 });
  return { levels, label: (value) => format(value || 0) + unit };
}

function drawn(scores, width) {
  const { points, target, passOrFail } = scores;
  const { levels, label } = levelsOf(scores);
  const height = levels.length < 3 || points.length < 2 ? HEIGHT * 0.6 : HEIGHT;
  const unscored = points.some((point) => point.score == null);
  const [left, base] = [margin([unscored ? NONE : "", ...levels.map(label)]), height - BOTTOM];
  const floor = base - (unscored ? NO_SCORE_ROW : 0);
  const x = scale([0, points.length - 1], [left + INSET, width - INSET]);
  const y = scale([levels[0], levels.at(-1)], [floor, TOP]);
  const step = points.length > 1 ? x(1) - x(0) : width;
  const every = ticks(0, Math.ceil(LABEL_WIDTH / step), 1, 1)[1];
  const places = points.map((_, at) => at);
  const labelled = places.filter((at) =>
    !at || (points[at].verdict !== "baseline" && points[at].iteration % every === 0));
  const cursor = s("line.plot-cursor", { y1: TOP - 6, y2: base + 4 });

  function mark(at) {
    const { score, noise } = points[at];
    const kind = kindOf(points[at]);
    const size = kind === "reverted" || score == null ? Math.max(0.45, Math.min(1, step / ROOMY_STEP)) : 1;
    return [
      noise > 0 && !passOrFail && line("noise", `M${x(at)} ${y(score - noise)}V${y(score + noise)}`),
      shape(kind, { transform: `translate(${x(at)} ${score == null ? base - 4 : y(score)}) scale(${size})` }),
    ];
  }
  const gainsLast = (one, other) => (kindOf(points[one]) === "kept") - (kindOf(points[other]) === "kept");
  const svg = s("svg", { width, height, "aria-hidden": "true" },
    rules(levels, y, [left, width], label),
    unscored && rules([0], () => base - 4, [left, left], () => NONE),
    marks(labelled, x, height - 4, (at) => points[at].iteration),
    cursor,
    target != null && line("target", `M${left} ${y(target)}H${width}`),
    line("best", stairs(points, x, y)),
    places.sort(gainsLast).map(mark));
  return { svg, x, cursor };
}

const line = (kind, d) => s("path", { d, "data-mark": kind });

/** It holds each score until the next gain, or the next baseline. */
const stairs = (points, x, y) =>
  points.map(({ best }, at) => {
    const held = points[at - 1]?.best != null;
    return (held ? `H${x(at)}` : "") + (best == null ? "" : held ? `V${y(best)}` : `M${x(at)} ${y(best)}`);
  }).join("");
