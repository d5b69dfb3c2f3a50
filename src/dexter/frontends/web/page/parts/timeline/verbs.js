// Jumping and removing, with the questions that each may ask. Each gives what happened, or null.

import { link } from "../../address.js";
import { get, post } from "../../api.js";
import { h } from "../../dom.js";
import { plural } from "../../format.js";
import { ask } from "../dialog.js";
import { action, toast } from "../states.js";
import { withCode } from "../wording.js";

const BUSY = 409;
const NAMED_AT_MOST = 200;

export async function jump(target, signal) {
  let answer = await post("timeline/jump", { target });
  if (answer.dirty) {
    signal.throwIfAborted(); // the page may show another project by now
    const changes = await ask("Save your changes first?", [
      h("p", `${plural(answer.dirty.length, "file has", "files have")} changes that are in no step yet:`),
      list(answer.dirty, "Changed files", "code"),
      h("p.muted", "Save keeps them as a new step of the version that you are leaving. ",
        "Discard sets them aside, and says how to get them back."),
    ], [{ value: "discard", label: "Discard", kind: "danger" }, { value: "save", label: "Save", kind: "primary" }]);
    if (!changes) return null;
    answer = await post("timeline/jump", { target, changes });
  }
  const { branch, name, forked, inABuild, notes } = answer;
  return {
    title: forked ? `You went back to ${name}` : `You are now on ${branch}`,
    lines: [
      forked
        ? `Your files are as they were then. What you do next goes on the new version ${branch}, and the other stays.`
        : `Your files are those of its newest step, ${name}.`,
      ...notes,
    ],
    next: (forked || inABuild) && h("a.button.primary", { href: link("build") }, "Build on from here"),
  };
}

export async function remove(branch, signal) {
  const { commits, named, checkedOut } = await get("timeline/removal", { branch }, signal);
  const rest = commits.length - named.length;
  const loss = commits.length > 0
    ? [h("p", "Only ", h("strong", branch), " has:"), list(named, "What only it has", "span"),
      rest > 0 && h("p", `And ${plural(rest, "smaller step")}.`)]
    : h("p", "Nothing is lost: other versions have every step of ", h("strong", branch), ".");
  const sure = await ask("Remove this version?", [
    loss,
    h("p.muted", checkedOut && "You are on it, so your files become those of another version. ",
      "You will be told how to get it back."),
  ], [{ value: true, label: "Remove", kind: "danger" }]);
  if (!sure) return null;
  const { said, notes } = await post("timeline/remove", { branch, commits });
  const [title, ...lines] = said.split("\n");
  return { title, lines: [...notes, ...lines] };
}

function list(names, label, tag) {
  const rest = names.length - NAMED_AT_MOST;
  return h("ul.timeline-names", { tabindex: 0, "aria-label": label },
    names.slice(0, NAMED_AT_MOST).map((name) => h("li", h(tag, name))),
    rest > 0 && h("li.muted", `and ${plural(rest, "other")}`));
}

/** One sentence of a verb. A command that undoes it can be copied. */
export function sentence(text) {
  const [, words, command] = /^(.*To get \w+ back:) (git .*)$/s.exec(text) ?? [];
  if (!command) return h("p", text);
  const copy = () => navigator.clipboard.writeText(command).then(() => toast("Copied. Run it in the project."));
  return h("p", `${words} `, h("code", command), " ", action("Copy", copy, "quiet"));
}

export const linkToWork = ({ run, trail }) =>
  run || trail ? link("run", run ? { id: run } : { trail }) : link("report");

/** Why a verb was refused. */
export async function explain(error) {
  if (error.name === "AbortError") return;
  if (error.status !== BUSY) return ask("That did not work", h("p", withCode(error.message)), [], "Close");
  const { busy } = await get("timeline");
  return ask("Dexter is at work here", [
    h("p", "Nothing was changed. Versions can be switched, removed and merged once the run has ended or is paused."),
    h("p", h("a", { href: linkToWork(busy ?? {}) }, "See the run")),
  ], [], "Close");
}
