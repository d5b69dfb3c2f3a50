// A run's spend against its cap, and asking for a higher one.

import { h } from "../../dom.js";
import { compact, dollars, spent, tokensOf } from "../../format.js";
import { ask } from "../dialog.js";

const NEARLY = 0.85;
const UNITS = [[/cost/, "dollars"], [/tokens/, "tokens"], [/time/, "seconds"], [/cycles/, "cycles"],
  [/agents/, "agents"], [/iterations/, "iterations"]];

/** One for each of its caps. */
export function meters({ spend, maxCost, maxTokens }) {
  if (!spend) return h("p.muted", "What it spent is not known on this machine.");
  const tokens = tokensOf(spend);
  return [
    maxCost != null && meter(spend.knownCost, maxCost, spent(spend), dollars(maxCost)),
    maxTokens != null && meter(tokens, maxTokens, compact(tokens), `${compact(maxTokens)} tokens`),
    maxCost == null && h("p", h("span.muted", "Cost: "), h("strong", spent(spend))),
  ];
}

function meter(used, most, usedText, mostText) {
  const share = most ? Math.min(used / most, 1) : 1;
  return h(".meter", { role: "meter", "aria-label": "Spend against the cap", "aria-valuemin": 0,
    "aria-valuemax": most, "aria-valuenow": Math.min(used, most), "aria-valuetext": `${usedText} of ${mostText}`,
    "data-tone": share >= NEARLY ? "warn" : "busy" },
  h("p", h("strong", usedText), h("span.muted", ` of ${mostText}`)),
  h(".track", h("div", { style: { width: `${100 * share}%` } })));
}

/** Gives the caps for `resume`, or null. The number is always one that the user has typed. */
export async function askCap(run, { cap, higher, text }, verb) {
  cap ??= run.maxCost == null ? "maxTokens" : "maxCost";
  const present = run[cap];
  const unit = UNITS.find(([name]) => name.test(cap.toLowerCase()))?.[1];
  const suggested = higher ?? (present && 2 * present);
  const input = h("input", { type: "number", required: true, autofocus: true, min: 0,
    step: unit === "dollars" ? "any" : 1, placeholder: suggested ? `Such as ${suggested}` : null });
  const asking = ask("Raise the cap", [
    h("p", text.replaceAll("`", "")),
    h("label.field", h("span", `New cap, in ${unit}`), input,
      present != null && h("span.muted.small", `It is ${run.cap} now, and counts what has been spent so far.`)),
  ], [{ value: true, label: verb, kind: "primary" }]);
  const confirm = input.closest("dialog").querySelector(".primary");
  confirm.addEventListener("click", (event) => {
    input.setCustomValidity(input.valueAsNumber <= (present ?? 0) ? `Name a number above ${present ?? 0}.` : "");
    if (!input.reportValidity()) event.stopImmediatePropagation();
  }, { capture: true });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter") confirm.click(event.preventDefault());
  });
  return (await asking) && { [cap]: input.valueAsNumber };
}
