// What the charts share: round ticks, scales, the frame, and drawing at the width that there is.

import { s } from "../../dom.js";

/** Round values, the first at most `low` and the last at least `high`. None is less than `least` apart. */
export function ticks(low, high, most = 5, least = 0) {
  if (low === high) [low, high] = low ? [low - Math.abs(low) / 10, high + Math.abs(high) / 10] : [0, 1];
  const rough = Math.max(high / most - low / most, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough * 0.999);
  const [first, last] = [Math.floor(low / step + 1e-9), Math.ceil(high / step - 1e-9)];
  return Array.from({ length: last - first + 1 }, (_, at) => Number(((first + at) * step).toPrecision(15)));
}

/** A function from values to pixels. */
export const scale = ([low, high], [from, to]) => (value) =>
  high === low ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from);

/** A rule across the chart at each of `values`, with its label to the left. */
export const rules = (values, y, [left, right], label) =>
  s("g.axis", { "aria-hidden": "true" }, values.map((value) => [
    s("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    s("text", { x: left - 8, y: y(value), "text-anchor": "end", "dominant-baseline": "middle" }, label(value)),
  ]));

/** Labels along the bottom. */
export const marks = (values, x, y, label) =>
  s("g.axis", { "aria-hidden": "true" },
    values.map((value) => s("text", { x: x(value), y, "text-anchor": "middle" }, label(value))));

/** The pixels that `rules` needs to the left for these labels. */
export const margin = (labels) => 12 + 7 * Math.max(...labels.map((label) => label.length));

/** Calls `draw(width)` once `element` is laid out and at each new width, so text keeps its size. */
export function fitted(element, draw) {
  let last = 0;
  new ResizeObserver(() => {
    const width = element.clientWidth;
    if (width && width !== last) requestAnimationFrame(() => draw((last = width)));
  }).observe(element);
  return element;
}
