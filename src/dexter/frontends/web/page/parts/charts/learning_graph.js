// Nodes in two columns, or in one on a phone. No line passes behind a node: within a column it is an arc.

import { h, s } from "../../dom.js";
import { fitted } from "./axes.js";

export const KINDS = {
  heal: { one: "Fix", many: "Fixes", about: "a command failed, and passed after this change." },
  memory: { one: "Project note", many: "Notes on this project",
    about: "something to remember in this repository." },
  user: { one: "Note about you", many: "Notes about you", about: "something to remember everywhere." },
  skill: { one: "Skill", many: "Skills", about: "instructions for one kind of task." },
};
const [LEAST_BOW_PX, MOST_BOW_PX] = [14, 62];

export const mark = (kind) => h("span.kind-mark", { "data-kind": kind });

/** Each node has `links`, of `{edge, other}`. */
export function learningGraph(nodes, edges, choose) {
  const others = nodes.filter((node) => node.kind !== "skill");
  const skills = facing(nodes.filter((node) => node.kind === "skill"), others);
  const order = [...Object.keys(KINDS).flatMap((kind) => others.filter((node) => node.kind === kind)),
    ...skills];
  const buttons = new Map(order.map((node) => [node.id, button(node, choose)]));
  const group = (kind) => {
    const own = order.filter((node) => node.kind === kind).map((node) => buttons.get(node.id));
    return own.length > 0 && h("section", h("h2", KINDS[kind].many), own);
  };
  const lines = edges.map((edge) => s("path", { "stroke-width": Math.min(0.5 + edge.weight * 0.35, 3) }));
  const columns = [["heal", "memory", "user"], ["skill"]].map((kinds) => kinds.map(group).filter(Boolean));
  const element = h(".learning-graph", { role: "group", "aria-label": "What was learnt", onkeydown },
    s("svg", { "aria-hidden": "true" }, lines),
    columns.map((groups) => groups.length > 0 && h(".column", groups)));
  const graph = { element, select, focus: (node) => buttons.get(node.id).focus() };

  function onkeydown(event) {
    const at = order.findIndex((node) => buttons.get(node.id) === event.target);
    const across = order[at]?.links.find(({ other }) =>
      (other.kind === "skill") !== (order[at].kind === "skill"));
    const [ArrowLeft, ArrowRight] =
      order[at]?.kind === "skill" ? [across?.other ?? order[0]] : [null, across?.other];
    const moves = { ArrowUp: order[at - 1], ArrowDown: order[at + 1], Home: order[0], End: order.at(-1) };
    const next = { ...moves, ArrowLeft, ArrowRight }[event.key];
    if (!next || event.altKey) return;
    event.preventDefault();
    choose(next);
    graph.focus(next);
  }

  function select(chosen) {
    const near = new Set([chosen?.id, ...(chosen?.links.map(({ other }) => other.id) ?? [])]);
    const stop = chosen ?? graph.chosen ?? order[0];
    graph.chosen = chosen;
    element.toggleAttribute("data-chosen", Boolean(chosen));
    for (const [id, one] of buttons) {
      Object.assign(one, { ariaPressed: String(id === chosen?.id), tabIndex: id === stop.id ? 0 : -1 });
      one.classList.toggle("near", near.has(id));
    }
    edges.forEach((edge, at) =>
      lines[at].classList.toggle("near", [edge.source, edge.target].includes(chosen?.id)));
  }

  fitted(element, () => {
    const paths = edges.map(({ source, target }) => curve(box(buttons.get(source)), box(buttons.get(target))));
    paths.forEach((path, at) => lines[at].setAttribute("d", path));
  });
  return graph;
}

function button(node, choose) {
  const attributes = { type: "button", "data-state": node.state, onclick: () => choose(node) };
  return h("button.node", attributes, mark(node.kind), h("span.clipped", node.label));
}

/** Each skill about level with what it is joined to, so that few lines cross. */
function facing(skills, others) {
  const ranks = Object.keys(KINDS);
  const place = (node) => ranks.indexOf(node.kind) * others.length + others.indexOf(node);
  const levels = new Map(skills.map((skill) => {
    const places = skill.links.filter(({ other }) => other.kind !== "skill").map(({ other }) => place(other));
    return [skill, places.length ? places.reduce((a, b) => a + b) / places.length : Number.MAX_VALUE];
  }));
  return skills.sort((a, b) => levels.get(a) - levels.get(b) || b.weight - a.weight);
}

const box = ({ offsetLeft, offsetTop, offsetWidth, offsetHeight }) =>
  ({ left: offsetLeft, right: offsetLeft + offsetWidth, y: offsetTop + offsetHeight / 2 });

function curve(a, b) {
  if (a.left !== b.left) {
    const middle = (a.right + b.left) / 2;
    return `M${a.right} ${a.y}C${middle} ${a.y} ${middle} ${b.y} ${b.left} ${b.y}`;
  }
  const bow = Math.min(LEAST_BOW_PX + Math.sqrt(Math.abs(a.y - b.y)) * 1.8, MOST_BOW_PX);
  const [edge, far] = a.left > 2 * MOST_BOW_PX ? [a.right, a.right + bow] : [a.left, a.left - bow];
  return `M${edge} ${a.y}C${far} ${a.y} ${far} ${b.y} ${edge} ${b.y}`;
}
