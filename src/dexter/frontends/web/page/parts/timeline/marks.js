// What the timeline calls a place, and the mark that it has. Shape tells the kinds apart.

import { h, s } from "../../dom.js";
import { plural } from "../../format.js";

const SHAPES = {
  stage: ["Stage", () => s("circle", { r: 6 })],
  small: ["Small step", () => s("path", { d: "M0-5 5 0 0 5-5 0z" })],
  failure: ["Failure", () => s("path", { d: "M-4.5-4.5l9 9m0-9-9 9" })],
  commit: ["Ordinary commit", () => s("circle", { r: 5 })],
  bare: ["No new steps", () => s("circle", { r: 6, pathLength: 12 })],
};

export const shapeOf = ({ bare, node: { kind } }) => (bare ? "bare" : kind in SHAPES ? kind : "small");
export const kindOf = (place) => SHAPES[shapeOf(place)][0];

export const mark = (shape) =>
  s("svg.dag-mark", { "data-shape": shape, viewBox: "-10 -10 20 20", "aria-hidden": "true" },
    s("circle.dag-ground", { r: 9 }), SHAPES[shape][1]());

export const legend = () =>
  h("ul.dag-legend", { "aria-label": "Marks" },
    ["stage", "small", "failure", "commit"].map((shape) => h("li", mark(shape), SHAPES[shape][0])));

/** The node's name, apart from the cycle and the feature. */
export function titleOf({ name, cycle, feature }) {
  const title = name.slice(cycle ? `Cycle ${cycle}: `.length : 0, feature ? -`, ${feature}`.length : undefined);
  return title || "No message";
}

export const contextOf = ({ cycle, feature }) => [cycle && `Cycle ${cycle}`, feature].filter(Boolean);
export const foldedOf = ({ folded }) => (folded ? [`after ${plural(folded, "other commit")}`] : []);

/** What a jump to it is called, or null if the checkout is there already. */
export function jumpOf(place, timeline) {
  if (place.isHere || (!place.isTip && place.node.commit === timeline.head)) return null;
  if (place.isTip) return { long: "Switch to this version", short: "Switch" };
  return { long: "Go back to here", short: "Go back" };
}
