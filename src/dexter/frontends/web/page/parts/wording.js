// A run's words, as the page shows them.

import { h } from "../dom.js";

const STAGES = { manifest_extraction: "List features", gap_analysis: "Gap analysis", item: "Attempt",
  iteration: "Attempt" };
export const ENDINGS = { done: ["done"], failed: ["failed", "bad"], limit: ["stopped by a cap", "warn"],
  aborted: ["stopped", "warn"] };

export const stageName = (stage) =>
  Object.hasOwn(STAGES, stage) ? STAGES[stage] : stage.charAt(0).toUpperCase() + stage.slice(1);

/** How an agent ended, as `[words, tone]`. */
export const agentEnding = (status) => (Object.hasOwn(ENDINGS, status) ? ENDINGS[status] : [status, "warn"]);

/** How a check ended, as `[words, tone]`. */
export function checkEnding(code, shouldFail) {
  if (code == null) return ["cut short", "warn"];
  if (shouldFail) return code ? ["fails, as it should", null] : ["passes without the work", "warn"];
  return code ? [`failed, exit ${code}`, "bad"] : ["passed", "good"];
}

/** One of the command line's sentences, whose commands are in backticks. */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? h("code", part) : part));
