// A tool call as one line, which opens to its arguments and result, or to its subagents.

import { every } from "../../api.js";
import { h, put } from "../../dom.js";
import { dollars, duration } from "../../format.js";
import { diff } from "../diff.js";
import { badge } from "../states.js";
import { agentEnding } from "../wording.js";

const CHILDREN_POLL_MS = 1500;

/** `fill(body)` is called when it is first opened, and again at the next opening if it failed. */
export function folded(kind, summary, fill) {
  let body;
  async function ontoggle() {
    if (!element.open || (body && !body.failed)) return;
    body?.remove();
    element.append((body = h(".opened.stack", h("p.muted", { role: "status" }, "Loading…"))));
    try {
      await fill(body);
    } catch (error) {
      put(body, h("p.muted", { role: "alert" }, error.message)).failed = true;
    }
  }
  const element = h(`details.line.${kind}`, { ontoggle }, h("summary", summary));
  return element;
}

export const pictures = ({ images = [] }) =>
  images.map((src) => h("img", { src, alt: "An image in the session" }));

export const output = (item) => [
  item.text && h("pre", { tabindex: 0, "data-tone": item.failed && "bad" }, item.text),
  item.cut && h("p.muted.small", "The rest is too long to show here."),
  item.images && h(".pictures", pictures(item)),
];

export class Call {
  constructor(source, call, name = call.title) {
    Object.assign(this, { source, call, children: [] });
    this.state = h("span.pending", h("span", "no result"));
    const summary = [h("span.tool", name), h("span.asked.clipped", call?.text), this.state];
    this.element = folded("call", summary, (body) => this.open(body));
  }

  settle(result) {
    this.result = result;
    this.element.resultAt = result.at;
    this.state.replaceWith(result.failed ? badge("Failed", "bad") : "");
  }

  async open(body) {
    const { whole, isLive, signal } = this.source;
    const [given, children, outcome] = [h(".stack"), h(".children"), h(".stack")];
    let call = this.call && (await whole(this.call));
    put(given, parameters(call));
    put(body, given, children, outcome);
    await every(CHILDREN_POLL_MS, signal?.aborted ? null : signal, async () => {
      if (this.result) return false;
      if (this.element.open && call.children?.some((child) => !child.transcript)) call = await whole(this.call);
      this.drawChildren(children, call.children);
      return isLive() && this.element.isConnected;
    });
    if (!this.result) return;
    const result = await whole(this.result);
    this.drawChildren(children, result.children);
    const changed = !result.failed && (result.diff || call?.diff);
    if (changed) put(given);
    put(outcome, changed ? diff(changed) : !result.children && output({ text: "(no output)", ...result }));
  }

  drawChildren(into, children = []) {
    children.forEach((child, index) => {
      this.children[index] ??= new Child(this.source);
      if (this.children[index].element.parentNode !== into) into.append(this.children[index].element);
      this.children[index].update(child);
    });
  }
}

function parameters(call) {
  if (!call?.arguments || call.children) return null;
  const pair = ([name, value]) => [h("dt", name), h("dd", h("pre", value))];
  return [h("dl", call.arguments.map(pair)),
    call.cut && h("p.muted.small", "It has too many arguments to show.")];
}

class Child {
  constructor(source) {
    Object.assign(this, { source, summary: h("span.child-line"), error: h("p.muted"), place: h(".stack") });
    this.element = folded("child", this.summary, (body) => {
      this.opened = put(body, this.error, this.place);
      this.drawTranscript();
    });
  }

  update(child) {
    if (JSON.stringify(child) === JSON.stringify(this.child)) return;
    this.child = child;
    const waiting = this.source.isLive() ? [child.transcript ? "Started" : "Waiting", "busy"] : ["No result"];
    const cost = child.cost == null ? "price unknown" : `${child.estimated ? "~" : ""}${dollars(child.cost)}`;
    put(this.summary, h("span.tool", child.name), h("span.clipped", child.task),
      child.status && h("span.facts", `${duration(child.durationMs)} · ${cost}`),
      badge(...(child.status ? agentEnding(child.status) : waiting)));
    put(this.error, child.error).hidden = !child.error;
    if (this.opened) this.drawTranscript();
  }

  drawTranscript() {
    const { transcript: id, status } = this.child;
    const { transcript, signal, isLive } = this.source;
    if (!id) return put(this.place,
      h("p.muted", status ? "It left no transcript." : "It has no transcript yet."));
    if (id !== this.id) put(this.place, (this.shown = transcript(id, { signal, live: !status && isLive() })));
    this.id = id;
    if (status) this.shown.finish();
  }
}
