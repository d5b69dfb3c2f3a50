// The rows of a transcript. Each comes in brief, and asks for the rest when that is wanted.

import { get } from "../../api.js";
import { h, put } from "../../dom.js";
import { markdown } from "../markdown.js";
import { toast } from "../states.js";
import { Call, folded, output, pictures } from "./calls.js";

const FOLDED = { chars: 500, lines: 7 };
const BLOCK_ROWS = 60;
const SIGHT = { rootMargin: "600px", scrollMargin: "600px" };

export class Rows {
  /** `source` is `{id, signal, transcript, isLive}`. */
  constructor(source) {
    this.source = { ...source, whole: (item) => this.whole(item) };
    this.element = h(".rows");
    this.calls = new Map();
    this.all = [];
    this.sight = new IntersectionObserver((seen) => this.complete(seen), SIGHT);
  }

  add(items) {
    let previous;
    for (const item of items) {
      item.index = previous?.at === item.at ? previous.index + 1 : 0;
      item.text ??= "";
      previous = item;
      const row = this[item.kind](item);
      if (row) this.place(Object.assign(row, { at: item.at }));
    }
  }

  /** The browser lays out only the blocks that are near the screen. */
  place(row) {
    if (this.all.length % BLOCK_ROWS === 0) this.element.append((this.block = h(".block")));
    this.all.push(row);
    this.block.append(row);
    if (row.completion) this.sight.observe(this.block);
  }

  async whole({ at, index }) {
    const { id, signal } = this.source;
    return (await get("transcript/entry", { id, at }, signal?.aborted ? null : signal)).items[index];
  }

  /** Go to the entry that holds this offset. */
  reveal(at, { quietly = false } = {}) {
    const { all } = this;
    const own = all.filter((row) => row.at === at || row.resultAt === at);
    const row = own[0] ?? all.findLast((row) => row.at <= at) ?? all[0];
    for (const one of quietly ? [] : own) {
      one.classList.add("found");
      if (one.matches("details")) one.open = true;
      one.querySelector(":scope > [aria-expanded=false]")?.click();
    }
    if (!row) return;
    // Blocks that took their true height only afterwards would move the row out of sight.
    const block = row.parentNode;
    for (const near of [block.previousSibling, block, block.nextSibling]) {
      near?.style.setProperty("content-visibility", "visible");
    }
    row.tabIndex = -1;
    row.focus({ preventScroll: true });
    row.scrollIntoView({ block: "center" });
  }

  inSight(row, item, draw) {
    row.completion = async () => draw(await this.whole(item));
  }

  complete(seen) {
    for (const { target } of seen.filter((one) => one.isIntersecting)) {
      this.sight.unobserve(target);
      const rows = target.matches(".block") ? [...target.children] : [];
      for (const row of rows) if (row.completion) this.sight.observe(row);
      target.completion?.().catch((error) => error.name === "AbortError" || toast(error.message, "bad"));
      target.completion = null;
    }
  }

  user(item) {
    const [text, images] = [h("p.said", item.text), h(".pictures")];
    const row = h(".prompt", h("span.unseen", "Prompt: "), text, images);
    const long = item.text.length > FOLDED.chars || item.text.split("\n").length > FOLDED.lines;
    if (long) images.before(unfolder());
    if (item.cut) {
      this.inSight(row, item, (whole) => {
        put(text, whole.text, whole.cut && "…");
        put(images, pictures(whole));
      });
    }
    return row;
  }

  reply(item) {
    this.lastReply = item;
    const row = h(".reply", item.tree ? markdown(item.tree) : h("p.said", item.text));
    const draw = (whole) => {
      Object.assign(item, { text: whole.text ?? "", cut: whole.cut });
      put(row, markdown(whole.tree ?? []), whole.cut && "…");
    };
    if (!item.tree) this.inSight(row, item, draw);
    return row;
  }

  aside(item) {
    return folded("aside", h("span.clipped", item.title), async (body) =>
      put(body, output(await this.whole(item))));
  }

  mark(item) {
    const row = item.cut ? this.aside(item) : h("p", item.title);
    row.classList.add("mark");
    return row;
  }

  failure(item) {
    return h(".notice", { "data-tone": "bad" }, h("strong", item.title),
      h("p.said", item.text, item.cut && "…"));
  }

  call(item) {
    const call = new Call(this.source, item);
    this.calls.set(item.call, call);
    return call.element;
  }

  /** Its call may lie in an earlier stretch. */
  result(item) {
    const known = this.calls.get(item.call);
    this.calls.delete(item.call);
    const call = known ?? new Call(this.source, null, item.title);
    call.settle(item);
    return known ? null : call.element;
  }
}

function unfolder() {
  function onclick() {
    const open = button.ariaExpanded !== "true";
    Object.assign(button, { ariaExpanded: String(open), textContent: open ? "Show less" : "Show all" });
  }
  const button = h("button.unfold", { type: "button", "aria-expanded": "false", onclick }, "Show all");
  return button;
}
