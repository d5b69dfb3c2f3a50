// An agent's transcript. A very long one is shown one stretch at a time.

import { every, get } from "../../api.js";
import { h, put, write } from "../../dom.js";
import { compact, plural, spent, sumOf, tokensOf } from "../../format.js";
import { action, failed, loading } from "../states.js";
import { Rows } from "./rows.js";

const POLL_MS = 700;
const END = Number.MAX_SAFE_INTEGER;
const NEAR_BOTTOM_PX = 40;

/**
 * With `live` it scrolls by itself, and follows the file until `signal` aborts or `.finish()` is called.
 * `.writing(text)` shows the reply that is being streamed. `at` is the offset of an entry to open at.
 */
export function transcript(id, options = {}) {
  const view = new Transcript(id, options);
  view.open();
  return Object.assign(view.element, {
    writing: (text) => view.writing(text),
    finish: () => void (view.live = false),
  });
}

class Transcript {
  constructor(id, { signal, live = false, at = null }) {
    Object.assign(this, { id, signal, live, at, pinned: live && at == null, drafted: "" });
    this.draft = h("p.said.draft", { hidden: true });
    this.content = h(".stack");
    this.scroller = h(".transcript-body", live ? { tabindex: 0, role: "group", "aria-label": "Messages" } : {},
      this.content);
    this.totals = h("p.muted.small");
    this.element = h(".transcript", { "data-scrolls": live }, this.scroller, this.totals);
    if (live) this.keepToBottom();
  }

  keepToBottom() {
    const { scroller } = this;
    let last = 0;
    // Growth can come between our own scrolling and its event, so only a move upwards lets go.
    scroller.addEventListener("scroll", () => {
      const near = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_BOTTOM_PX;
      this.pinned = near || (this.pinned && scroller.scrollTop >= last);
      last = scroller.scrollTop;
    });
    scroller.addEventListener("click", ({ target }) => {
      if (target.closest("summary, button")) this.pinned = false;
    });
    new ResizeObserver(() => this.pinned && (scroller.scrollTop = scroller.scrollHeight)).observe(this.content);
  }

  async open() {
    put(this.content, loading());
    try {
      const where = this.at != null ? { around: this.at } : this.live ? { before: END } : {};
      const following = this.live;
      this.show(await this.ask(where));
      if (this.at != null) this.rows.reveal(this.at);
      if (following) await every(POLL_MS, this.signal, () => this.follow());
    } catch (error) {
      if (error.name !== "AbortError") put(this.content, failed(error, () => this.open()));
    }
  }

  ask(where) {
    return get("transcript", { id: this.id, ...where }, this.signal?.aborted ? null : this.signal);
  }

  async follow() {
    const { live, rows, stretch } = this;
    if (!stretch.later) {
      const more = await this.ask({ after: stretch.end });
      if (rows !== this.rows) return true;
      if (more.later) this.show(await this.ask({ before: END }));
      else if (more.end !== stretch.end) this.add(more);
    }
    if (!live) this.drafted = "";
    this.element.toggleAttribute("data-live", live && !this.stretch.later);
    this.drawDraft();
    return live;
  }

  show(stretch) {
    const { id, signal } = this;
    // It is live until the last poll after `finish`, which may still bring a result.
    const isLive = () => this.element.hasAttribute("data-live") && !signal?.aborted;
    this.rows = new Rows({ id, signal, transcript, isLive });
    this.stretch = { ...stretch, spend: {}, models: [] };
    this.element.toggleAttribute("data-live", this.live && !stretch.later);
    this.nothing = h("p.muted", this.live ? "Waiting for the first message…" : "Nothing is on record.");
    put(this.content,
      stretch.earlier &&
        action("Show earlier messages", () => this.turn({ before: stretch.start }, stretch.start - 1)),
      this.nothing, this.rows.element, this.draft,
      stretch.later && action("Show later messages", () => this.turn({ after: stretch.end }, stretch.end)));
    this.add(stretch);
  }

  async turn(where, at) {
    this.pinned = false;
    this.show(await this.ask(where));
    this.rows.reveal(at, { quietly: true });
  }

  add({ items, end, spend, models }) {
    const { stretch } = this;
    this.rows.add(items);
    if (items.length) this.nothing.remove();
    if (items.some((item) => item.kind === "reply")) this.landed = this.drafted;
    stretch.end = end;
    stretch.delegates ||= items.some((item) => item.title === "subagent");
    stretch.models = [...new Set([...stretch.models, ...models])];
    stretch.spend = sumOf([stretch.spend, spend]);
    put(this.totals, totals(stretch)).hidden = !stretch.spend.requests;
    this.drawDraft();
  }

  /** An emptied draft stays until the next poll, which brings the whole message. */
  writing(text) {
    this.drafted = text?.trim() ?? "";
    if (this.drafted) this.drawDraft();
  }

  drawDraft() {
    const { drafted, draft } = this;
    const last = this.rows?.lastReply;
    const said = last && (last.text.includes(drafted) || (last.cut && drafted.startsWith(last.text.trim())));
    draft.hidden = !drafted || drafted === this.landed || Boolean(said || this.stretch?.later);
    write(draft, drafted);
  }
}

function totals({ spend, models, earlier, later, delegates }) {
  const tokens = `${compact(tokensOf(spend))} tokens`;
  const parts = [models.join(", "), plural(spend.requests, "request"), tokens, spent(spend)];
  const scope = earlier || later ? "In this part: " : "";
  return scope + parts.join(" · ") + (delegates ? ", without subagents" : "");
}
