// A view's head, what it shows in place of its content, and passing news.

import { h, put } from "../dom.js";
import { withCode } from "./wording.js";

const TOAST_MS = 6000;

export const head = (title, about, ...controls) =>
  h("header.heading", h(".titles", h("h1", title), about && h("p.muted", about)),
    controls.length > 0 && h(".actions", controls));

export const closer = (onclick, name = "Close") =>
  h("button.button.quiet.close", { type: "button", "aria-label": name, onclick }, "×");

export const loading = (what = "Loading") =>
  h(".state", { role: "status" }, h("span.spinner", { "aria-hidden": "true" }), h("p", `${what}…`));

export const empty = (title, text, ...actions) =>
  h(".state", h("h2", title), h("p", text), actions.length > 0 && h(".actions", actions));

export const failed = (error, retry) =>
  h(".state", { role: "alert" }, h("h2", "That did not work"), h("p", withCode(error.message)),
    retry && h(".actions", h("button.button", { onclick: retry }, "Try again")));

/** Where a form says why it was refused. `.say(error)` shows that, and `.say()` nothing. */
export function complaint() {
  const element = h("p.notice", { role: "alert", "data-tone": "bad", hidden: true });
  const say = (error) => void (put(element, error && withCode(error.message)).hidden = !error);
  return Object.assign(element, { say });
}

export const cautions = (lines) =>
  lines.length > 0 && h(".notice", { "data-tone": "warn" }, lines.map((line) => h("p", withCode(line))));

/** `tone` is good, bad, warn or busy. */
export const badge = (text, tone) => h("span.badge", { "data-tone": tone }, text);

/** An error stays until it is closed. */
export function toast(text, tone = "good") {
  const note = h(".toast", { "data-tone": tone }, h("p", withCode(text)), closer(() => note.remove()));
  document.getElementById("toasts").append(note);
  if (tone !== "bad") setTimeout(() => note.remove(), TOAST_MS);
}

/** A button that cannot be pressed again while its work goes on, and that shows a failure. */
export function action(label, work, kind) {
  async function onclick() {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "bad");
    } finally {
      button.ariaBusy = null;
    }
  }
  const button = h(kind ? `button.button.${kind}` : "button.button", { type: "button", onclick }, label);
  return button;
}
