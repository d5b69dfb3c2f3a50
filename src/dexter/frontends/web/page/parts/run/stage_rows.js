// A build's features, each with its row of stages.

import { h, put } from "../../dom.js";
import { stageName } from "../wording.js";

const TONES = { done: "good", failed: "bad", current: "busy" };
const MOVES = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

/** An element with `.update(rows, running)`. `choose` gets the cell that the user presses. */
export function stageRows(choose) {
  const element = h("ol.stage-rows.card", { "aria-label": "Stages", hidden: true, onkeydown: move,
    "aria-description": "The arrow keys move", onfocusin: ({ target }) => rove(target) });
  const enabled = () => [...element.querySelectorAll(".stage:enabled")];
  let stop;
  /** A night's build has hundreds of stages, so Tab stops at only one. */
  function rove(wanted) {
    const all = enabled();
    stop = all.includes(wanted) ? wanted : all[0];
    for (const button of all) button.tabIndex = button === stop ? 0 : -1;
  }
  function move(event) {
    if (!Object.hasOwn(MOVES, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const all = enabled();
    all[all.indexOf(stop) + MOVES[event.key]]?.focus();
  }
  function update(rows, running) {
    element.hidden = !rows.length;
    while (element.childElementCount > rows.length) element.lastChild.remove();
    rows.forEach((row, n) => draw(element.children[n] ?? element.appendChild(blank(row)), row, running));
    rove(stop);
  }
  function blank({ cells }) {
    const cell = () => h("button.stage", { onclick: ({ currentTarget }) => choose(currentTarget.cell) });
    return h("li", h("p"), h(".stages", { role: "group" }, cells.map(cell)));
  }
  function revealCurrent() {
    const row = element.querySelector("li:has([data-state=current], [data-state=next])");
    element.scrollTop = row ? row.offsetTop - element.clientHeight / 2 : 0;
  }
  return Object.assign(element, { update, revealCurrent });
}

/** The buttons stay, so that none loses the focus. */
function draw(item, row, running) {
  if (item.drawn === (item.drawn = JSON.stringify([row, running]))) return;
  const [name, stages] = item.children;
  put(name, row.title, row.note && h("span.muted.small", row.note));
  stages.ariaLabel = row.title;
  row.cells.forEach((cell, n) => {
    const button = stages.children[n];
    const state = cell.state === "current" && !running ? "next" : cell.state;
    const note = state === "failed" || state === "next" ? cell.note || state : cell.note;
    button.cell = { ...cell, item: row.id };
    button.disabled = !cell.commit && state !== "current";
    button.ariaLabel = [stageName(cell.stage), state, cell.note].filter(Boolean).join(", ");
    Object.assign(button.dataset, { state, tone: TONES[state] ?? "" });
    put(button, h("span.clipped", stageName(cell.stage),
      note && h("span.muted", ` · ${note.replaceAll(" ", "\u00a0")}`)));
  });
}
