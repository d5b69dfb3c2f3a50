// Every version of the project, and going back to any step of one.

import { link, remember } from "../address.js";
import { every, get } from "../api.js";
import { h, put } from "../dom.js";
import { count } from "../format.js";
import { closer, empty, head, toast } from "../parts/states.js";
import { Graph } from "../parts/timeline/graph.js";
import { layOut } from "../parts/timeline/layout.js";
import { legend } from "../parts/timeline/marks.js";
import { Panel } from "../parts/timeline/panel.js";
import { outcomeOf, propose, watch } from "../parts/timeline/promotion.js";
import { explain, jump, linkToWork, remove, sentence } from "../parts/timeline/verbs.js";
import { withCode } from "../parts/wording.js";

export const title = "Timeline";
const POLL_MS = 1500;
const REMEMBER_MS = 300; // browsers refuse to change the address as fast as a key repeats
const ROWS_AROUND = 5;
const LANES_WITHOUT_LIST = 3;

export async function show(root, query, signal, first) {
  const view = new View(root, signal);
  view.draw(first);
  view.open(query);
  await every(POLL_MS, signal, () => view.refresh());
}

class View {
  #about = h("span");
  #versions = h("select", { "aria-label": "Show a version", onchange: () => this.#showVersion() });
  #working = h(".timeline-news");
  #news = h(".timeline-news", { role: "status" });
  #foot = h("footer");
  #asked = Promise.resolve();
  #acting = false;
  #unwatched = null; // the trail of a promotion whose dialog was closed before its end
  #root; #signal; #graph; #panel; #page; #seen; #busy; #timeline; #layout; #chosen;

  constructor(root, signal) {
    [this.#root, this.#signal] = [root, signal];
    const on = {
      choose: (place) => this.#choose(place),
      jump: ({ isTip, branch, node }) => this.#act(() => jump(isTip ? branch.name : node.commit, signal)),
      remove: (branch) => this.#act(() => remove(branch, signal)),
      promote: (branch) => this.#promote(branch),
    };
    [this.#graph, this.#panel] = [new Graph(on, signal), new Panel(on, signal)];
    const here = h("button.button", { onclick: () => this.#show(this.#layout.here) }, "Where am I?");
    this.#page = [
      head(title, this.#about, this.#versions, here),
      this.#working,
      this.#news,
      h(".timeline-stage", h(".card.timeline-picture", this.#graph.element, this.#foot), this.#panel.element),
    ];
  }

  /** One at a time, so that no older answer is drawn over a newer. */
  refresh() {
    const ask = async () => this.draw(await get("timeline", { seen: this.#seen }, this.#signal));
    return (this.#asked = this.#asked.then(ask, ask));
  }

  open({ commit, branch, promote }) {
    if (!this.#layout) return;
    const name = branch ?? promote;
    const place = commit
      ? this.#layout.places.values().find(({ id }) => id.startsWith(commit))
      : this.#layout.lanes.find((lane) => name && lane.branch?.name === name)?.tip;
    if (!place && (commit || name)) toast("That step or version is not in the timeline now.", "warn");
    if (place) this.#show(place);
    if (this.#busy?.promoting) this.#watch(this.#busy.trail);
    else if (promote && place) this.#promote(promote);
  }

  draw({ seen, timeline, busy, problem, mostCommits }) {
    if (JSON.stringify(busy) !== JSON.stringify(this.#busy)) this.#drawBusy((this.#busy = busy));
    if (this.#unwatched && busy?.trail !== this.#unwatched) this.#tellOutcome(this.#unwatched);
    if (seen === this.#seen) return;
    this.#seen = seen;
    if (!timeline?.nodes.length) return this.#drawNothing(problem);
    const isFirst = !this.#chosen;
    [this.#timeline, this.#layout] = [timeline, layOut(timeline)];
    const { places, lanes, here } = this.#layout;
    if (!this.#page[0].isConnected) put(this.#root, this.#page);
    put(this.#about, timeline.nodes.some(({ kind }) => kind !== "commit")
      ? h("span.timeline-hint", "Each column is a version. Choose any step to see what it did, or to go back to it.")
      : ["No run has worked here yet. Each stage of ", h("a", { href: link("build") }, "a build"),
        " will show here."]);
    const older = timeline.truncated && h("span", `Only the newest ${count(mostCommits)} commits are read.`);
    put(this.#foot, legend(), older);
    this.#drawVersions(lanes);
    this.#graph.update(timeline, this.#layout);
    this.#select(places.get(this.#chosen?.id) ?? here ?? lanes[0].tip);
    if (isFirst) this.#graph.reveal(this.#chosen, ROWS_AROUND);
  }

  #drawNothing(problem) {
    this.#layout = this.#chosen = null;
    const start = h("a.button.primary", { href: link("build") }, "Start a build");
    put(this.#root, head(title, "Every version of this project, step by step."), problem
      ? empty("No repository here", withCode(`${problem} Or start a build, which makes one.`), start)
      : empty("Nothing is saved yet", "A build saves each stage, and you can go back to any of them here.", start));
  }

  #drawVersions(lanes) {
    const names = lanes.flatMap(({ branch }) => branch?.name ?? []);
    if (String(names) === String([...this.#versions.options].slice(1).map(({ value }) => value))) return;
    const options = names.map((value) => h("option", { value }, value));
    put(this.#versions, h("option", { value: "", disabled: true }, "Show a version"), options);
    this.#versions.hidden = names.length <= LANES_WITHOUT_LIST;
  }

  #drawBusy(busy) {
    const [words, more] = busy?.promoting
      ? ["A version is being merged into the main line.",
        h("button.button", { onclick: () => this.#watch(busy.trail) }, "Show progress")]
      : ["A run is at work, and its steps appear as they are saved. Pause it to go back.",
        h("a.button", { href: linkToWork(busy ?? {}) }, "See the run")];
    put(this.#working, busy && h(".notice", { "data-tone": "busy" }, h("span.spinner"), h("p", words), more));
  }

  #select(place) {
    this.#graph.choose((this.#chosen = place));
    this.#panel.show(place, this.#timeline);
    this.#versions.value = place.branch?.name ?? "";
  }

  #choose(place) {
    this.#select(place);
    const query = place.bare ? { branch: place.branch.name } : { commit: place.id };
    setTimeout(() => this.#signal.aborted || this.#chosen?.id !== place.id || remember(query), REMEMBER_MS);
  }

  #show(place) {
    if (!place) return;
    this.#choose(place);
    this.#graph.reveal(place, ROWS_AROUND);
  }

  #showVersion() {
    this.#show(this.#layout.lanes.find(({ branch }) => branch?.name === this.#versions.value)?.tip);
  }

  /** Runs a verb, and says what it did. A second click meanwhile would fork twice. */
  async #act(verb) {
    if (this.#acting) return;
    this.#acting = true;
    try {
      const done = await verb();
      if (!done) return;
      await this.refresh();
      this.#tell(done);
      this.#show(this.#layout?.here);
      this.#graph.focus();
    } catch (error) {
      if (!this.#signal.aborted) explain(error);
    } finally {
      this.#acting = false;
    }
  }

  #tell({ title, lines, next, tone = "good" }) {
    const onclick = () => {
      put(this.#news);
      this.#graph.focus();
    };
    const close = closer(onclick, "Dismiss");
    put(this.#news, h(".notice", { "data-tone": tone }, h("", h("h2", title), lines.map(sentence)), next, close));
    this.#news.scrollIntoView({ block: "nearest" });
  }

  #promote(branch) {
    return this.#act(async () => {
      const trail = await propose(branch, this.#signal);
      if (trail) this.#watch(trail);
    });
  }

  async #watch(trail) {
    const goTo = (branch) => this.#act(() => jump(branch, this.#signal));
    this.#unwatched = null;
    put(this.#news);
    try {
      await watch(trail, this.#signal, goTo);
      await this.refresh();
    } catch (error) {
      if (error.name === "AbortError") this.#unwatched = trail;
      else explain(error);
    }
  }

  #tellOutcome(trail) {
    this.#unwatched = null;
    outcomeOf(trail, this.#signal).then((outcome) => this.#tell(outcome), explain);
  }
}
