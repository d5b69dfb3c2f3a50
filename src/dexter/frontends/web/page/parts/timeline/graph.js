// The timeline's picture. Only what is in view is drawn.

import { h, put, s } from "../../dom.js";
import { plural } from "../../format.js";
import { neighbour } from "./layout.js";
import { contextOf, foldedOf, jumpOf, kindOf, mark, shapeOf, titleOf } from "./marks.js";

// In pixels. The stylesheet takes the first two from here.
const ROW = 46;
const MARK_X = 26;
const MARGIN = 10;
const BEND = 14;
const [NARROWEST, WIDEST] = [172, 340];
const SPARE_ROWS = 8;

export class Graph {
  #lines = s("svg.dag-lines", { "aria-hidden": "true" });
  #heads = h(".dag-heads");
  #canvas = h(".dag-canvas", {
    role: "listbox",
    tabindex: 0,
    "aria-label": "Steps. The arrow keys move, and Enter goes there.",
    onkeydown: (event) => this.#press(event),
  }, this.#lines);
  #drawn = new Map();
  #width = NARROWEST;
  #timeline; #layout; #chosen; #on;

  element = h(".dag", {
    onscroll: () => this.#draw(),
    style: { "--row": `${ROW}px`, "--mark-x": `${MARK_X}px` },
  }, this.#heads, this.#canvas);

  /** `on` has `choose(place)` and `jump(place)`. */
  constructor(on, signal) {
    this.#on = on;
    const sizes = new ResizeObserver(() => this.#layout && this.#fit());
    sizes.observe(this.element);
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  /** What is in view stays where it is, unless that is the top, where new steps come in. */
  update(timeline, layout) {
    const { scrollTop } = this.element;
    const grown = layout.rows - (this.#layout?.rows ?? 0);
    [this.#timeline, this.#layout] = [timeline, layout];
    this.#drawHeads();
    this.#canvas.style.height = `${layout.rows * ROW + 2 * MARGIN}px`;
    if (scrollTop) this.element.scrollTop = scrollTop + grown * ROW;
    this.#forget(() => true);
    this.#fit();
  }

  choose(place) {
    this.#chosen = place.id;
    this.#draw();
  }

  /** `room` is how many rows should show around it. */
  reveal(place, room = 1) {
    const { scrollTop, scrollLeft, clientWidth } = this.element;
    const [top, left, height] = [MARGIN + place.row * ROW, place.lane * this.#width, this.#height];
    const spare = Math.min(room * ROW, (height - ROW) / 2);
    this.element.scrollTo(
      Math.min(left, Math.max(scrollLeft, left + this.#width - clientWidth)),
      Math.min(top - spare, Math.max(scrollTop, top + ROW + spare - height)));
    this.#draw();
  }

  focus() {
    this.#canvas.focus({ preventScroll: true });
  }

  get #height() {
    return this.element.clientHeight - this.#heads.offsetHeight;
  }

  #fit() {
    const lanes = this.#layout.lanes.length;
    this.#width = Math.max(NARROWEST, Math.min(WIDEST, Math.floor(this.element.clientWidth / lanes)));
    this.element.style.setProperty("--lane", `${this.#width}px`);
    this.element.style.setProperty("--lanes", lanes);
    this.#draw();
  }

  #drawHeads() {
    const focused = this.#heads.contains(document.activeElement) && document.activeElement.title;
    put(this.#heads, this.#layout.lanes.map((lane) => this.#head(lane)));
    [...this.#heads.children].find(({ title }) => title === focused)?.focus({ preventScroll: true });
  }

  #head({ branch, tip, colour, places }) {
    const name = branch?.name ?? (tip.isHere ? "On no branch" : "Merged earlier");
    const stages = places.filter((place) => shapeOf(place) === "stage").length;
    const facts = [
      branch?.name === this.#timeline.main && "Main line",
      stages > 0 && plural(stages, "stage"),
      branch?.remote && "only at origin",
      branch?.name === this.#timeline.branch && "checked out",
    ];
    const onclick = () => {
      this.#on.choose(tip);
      this.reveal(tip, 3);
    };
    return h("button.dag-head", { type: "button", title: name, onclick, style: { "--colour": colour } },
      h("strong", name), h("span.clipped", facts.filter(Boolean).join(" · ") || "No stages"));
  }

  #draw() {
    const { scrollTop, scrollLeft, clientWidth } = this.element;
    const { lanes, links, places } = this.#layout;
    const first = Math.floor(scrollTop / ROW) - SPARE_ROWS;
    const last = Math.ceil((scrollTop + this.#height) / ROW) + SPARE_ROWS;
    const from = Math.max(0, Math.floor(scrollLeft / this.#width) - 1);
    const near = lanes.slice(from, from + Math.ceil(clientWidth / this.#width) + 3);
    const wanted = new Set(near.flatMap((lane) => lane.places.filter(({ row }) => row >= first && row <= last)));
    if (places.has(this.#chosen)) wanted.add(places.get(this.#chosen));
    this.#forget((place) => !wanted.has(place));
    for (const place of wanted) {
      if (!this.#drawn.has(place)) this.#drawn.set(place, this.#canvas.appendChild(this.#node(place)));
      const element = this.#drawn.get(place);
      element.ariaSelected = String(place.id === this.#chosen);
      if (place.id === this.#chosen) this.#canvas.setAttribute("aria-activedescendant", element.id);
    }
    put(this.#lines,
      near.filter(({ branch, tip }) => branch && tip.row > first).map(({ tip }) => this.#guide(tip, first, last)),
      links.filter(({ from, to }) => to.row <= last && from.row >= first).map((link) => this.#line(link)));
  }

  #forget(isStale) {
    for (const [place, element] of this.#drawn) {
      if (isStale(place) && this.#drawn.delete(place)) element.remove();
    }
  }

  #node(place) {
    const { node, bare, isHere } = place;
    const jump = jumpOf(place, this.#timeline);
    const go = () => jump && this.#on.jump(place);
    const caption = bare ? [] : [...contextOf(node), ...(isHere ? [] : foldedOf(node))];
    const owner = place.branch && `on ${place.branch.name}`;
    const label = [bare ? kindOf(place) : node.name, owner, isHere && "you are here"];
    return h(".dag-node", {
      id: `step-${place.lane}-${place.row}`,
      role: "option",
      "aria-label": label.filter(Boolean).join(", "),
      "aria-description": [kindOf(place), ...foldedOf(node)].join(", "),
      "aria-current": isHere && "step",
      "aria-setsize": this.#layout.places.size,
      "data-shape": shapeOf(place),
      style: { "--colour": place.colour, "--at": place.lane, top: `${MARGIN + place.row * ROW}px` },
      onclick: ({ target, detail }) => (target.closest(".dag-go") ? detail < 2 && go() : this.#on.choose(place)),
      ondblclick: ({ target }) => target.closest(".dag-go") || go(),
    },
    mark(shapeOf(place)),
    h(".dag-words", { title: node.name },
      h("span.clipped", bare ? kindOf(place) : titleOf(node)),
      h("small.clipped", isHere && h("span.dag-here", "You are here"), caption.join(" · "))),
    jump && h("span.dag-go", { title: jump.long }, jump.short));
  }

  #point({ lane, row }) {
    return [lane * this.#width + MARK_X, MARGIN + (row + 0.5) * ROW];
  }

  /** From a column's name down to its newest step. */
  #guide(tip, first, last) {
    const [[x, top], [, bottom]] = [first, Math.min(last, tip.row)].map((row) => this.#point({ ...tip, row }));
    return s("path.dag-guide", { d: `M${x} ${top}V${bottom}`, style: { "--colour": tip.colour } });
  }

  /** It changes column between two rows, where it crosses no words. */
  #line({ from, to, merges }) {
    const [[x1, y1], [x2, y2]] = [this.#point(from), this.#point(to)];
    const [y, side] = [merges ? y2 + ROW / 2 : y1 - ROW / 2, Math.sign(x2 - x1) * BEND];
    const across = `V${y + BEND}Q${x1} ${y} ${x1 + side} ${y}H${x2 - side}Q${x2} ${y} ${x2} ${y - BEND}`;
    const isDashed = !merges && (to.bare || to.node.folded > 0);
    return s(isDashed ? "path.dag-dashed" : "path", {
      d: `M${x1} ${y1}${side ? across : ""}V${y2}`,
      style: { "--colour": (merges ? from : to).colour },
    });
  }

  #press(event) {
    const place = this.#layout.places.get(this.#chosen);
    if (!place || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter" && !event.repeat && jumpOf(place, this.#timeline)) this.#on.jump(place);
    const next = neighbour(this.#layout, place, event.key, Math.floor(this.#height / ROW));
    if (next || event.key === "Enter") event.preventDefault();
    if (!next) return;
    this.#on.choose(next);
    this.reveal(next);
  }
}
