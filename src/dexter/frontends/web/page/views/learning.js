// What Dexter has learnt in this project, and how the pieces bear on one another.

import { remember } from "../address.js";
import { get } from "../api.js";
import { h, put } from "../dom.js";
import { plural } from "../format.js";
import { KINDS, learningGraph, mark } from "../parts/charts/learning_graph.js";
import { badge, cautions, closer, empty, head } from "../parts/states.js";

export const title = "Learning";

const ABOUT = "What Dexter has learnt in this project, and how it fits together.";
const STATES = {
  proved: ["Has worked", "good"],
  unproved: ["Not yet seen to work", "warn"],
  retired: ["No longer offered"],
  untrusted: ["Changed outside Dexter", "warn"],
  learnt: ["Written by the agent"],
  bundled: ["Comes with Dexter"],
  user: ["Yours"],
  project: ["From this project"],
  package: ["From a package"],
};

export async function show(root, query, signal) {
  const { nodes, edges, unusedSkills, warnings } = await get("learning", {}, signal);
  const notice = cautions(warnings);
  if (!nodes.length) {
    const text = "When Dexter fixes a failing command, remembers something or uses a skill, it shows here.";
    return put(root, head(title, ABOUT), notice, empty("Nothing learnt yet", text));
  }
  const byId = new Map(nodes.map((node) => [node.id, Object.assign(node, { links: [] })]));
  for (const edge of edges) {
    byId.get(edge.source).links.push({ edge, other: byId.get(edge.target) });
    byId.get(edge.target).links.push({ edge, other: byId.get(edge.source) });
  }
  const panel = h("aside.card.stack.learning-detail", { "aria-label": "Details", "aria-live": "polite" });

  function select(node) {
    remember({ node: node?.id });
    graph.select(node);
    put(panel, node ? detail(node, visit, close) : guide()).toggleAttribute("data-chosen", Boolean(node));
  }
  function visit(node) {
    select(node);
    graph.focus(node);
  }
  function close(node) {
    select(null);
    graph.focus(node);
  }

  const graph = learningGraph(nodes, edges, select);
  const unused = unusedSkills > 0 &&
    h("p.muted.small", `Not shown: ${plural(unusedSkills, "skill")} not used yet.`);
  const onkeydown = (event) => event.key === "Escape" && graph.chosen && close(graph.chosen);
  put(root, head(title, ABOUT), notice,
    h(".learning", { onkeydown }, h(".card.stack", graph.element, unused), panel));
  select(byId.get(query.node));
}

const guide = () => [
  h("p", "Choose anything in the drawing to read it. A line joins two things that are about the same."),
  Object.entries(KINDS).map(([kind, { one, about }]) =>
    h("p.small", mark(kind), h("strong", one), `: ${about}`)),
];

function detail(node, visit, close) {
  const state = Object.hasOwn(STATES, node.state) && badge(...STATES[node.state]);
  const uses = node.kind === "skill" && `Used ${plural(node.weight, "time")}`;
  const joined = ({ edge, other }) => h("li",
    h("button", { type: "button", onclick: () => visit(other) }, mark(other.kind),
      h("span.clipped", other.label)),
    h("p.muted.small", edge.words.length ? `Both say: ${edge.words.join(", ")}` : "One names the other"));
  return [
    h(".heading", h("span.muted.small", mark(node.kind), KINDS[node.kind].one),
      closer(() => close(node))),
    h("h2", node.label),
    (state || uses) && h(".actions", state, h("span.muted.small", uses)),
    node.detail && h("p.learning-text", node.detail.replaceAll(/ (?=(Fix|Skill): )/g, "\n")),
    node.links.length > 0 && [h("h3", "Joined to"), h("ul", node.links.map(joined))],
  ];
}
