// A unified diff: git's, with its files, or the bare hunks of an edit.

import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { badge } from "./states.js";

const LINES_AT_ONCE = 400;
const FILES_AT_ONCE = 100;
const MAX_LINE_CHARS = 2000;
const FILE = "diff --git ";
const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)/s;
const HEADERS = [
  [/^new file mode/, () => ({ change: "new" })],
  [/^deleted file mode/, () => ({ change: "deleted" })],
  [/^new mode (.*)/, (mode) => ({ note: `Its mode is now ${mode}.` })],
  [/^rename from (.*)/s, (name) => ({ change: "renamed", note: `It was ${unquoted(name)}.` })],
  [/^(?:rename|copy) to (.*)/s, (name) => ({ name: unquoted(name) })],
  [/^(Binary files |GIT binary patch)/, () => ({ change: "not shown", note: "It is binary, or too large to show." })],
];

/** Files that do not fit among the first lines are folded, and drawn when they are opened. */
export function diff(text) {
  const files = parse(text);
  if (!files.length) return h("p.muted", "Nothing changed.");
  let room = LINES_AT_ONCE;
  const draw = (file) => {
    if (file.name == null) return h(".diff-file", lines(file));
    const open = file.lines.length <= room || files.length === 1;
    room -= open ? file.lines.length : 0;
    return folding(file, open);
  };
  return inPortions(h(".diff"), files, FILES_AT_ONCE, "file", draw);
}

function parse(text) {
  const files = [];
  const begin = (name) => files.push({ name, lines: [], added: 0, removed: 0 });
  let before, after;
  for (const line of text ? text.replace(/\n$/, "").split("\n") : []) {
    if (line.startsWith(FILE)) begin(nameIn(line.slice(FILE.length)));
    else if (!files.length) begin(null);
    const file = files.at(-1);
    const hunk = HUNK.exec(line);
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      if (file.lines.length || before > 1) file.lines.push({ kind: "gap", text: hunk[3] });
      file.begun = true;
    } else if (!file.begun && file.name != null) {
      const [form, read] = HEADERS.find(([form]) => form.test(line)) ?? [];
      Object.assign(file, read?.(form.exec(line)[1]));
    } else if (!file.begun || !/^([-+ ]|$)/.test(line)) {
      file.lines.push({ kind: "note", text: line.replace(/^\\ /, "") });
    } else {
      const kind = { "+": "added", "-": "removed" }[line[0]] ?? "same";
      if (kind !== "same") file[kind] += 1;
      const numbers = [kind !== "added" && before++, kind !== "removed" && after++];
      file.lines.push({ kind, numbers, text: line.slice(1) });
    }
  }
  return files;
}

/** `a/NAME b/NAME`, where a name may hold spaces. A later header names a renamed file. */
const nameIn = (both) => unquoted(both.slice((both.length + 1) / 2)).slice(2);
const unquoted = (name) => name.replace(/^"(.*)"$/s, (_, inner) => inner.replace(/\\(["\\])/g, "$1"));

function folding(file, open) {
  const { name, change, note, added, removed } = file;
  const fill = () => {
    if (details.childElementCount > 1) return;
    const words = note ?? (!file.lines.length && "It is empty.");
    details.append(...[words && h("p.muted.small", words), lines(file)].filter(Boolean));
  };
  const details = h("details.diff-file", { open, ontoggle: fill },
    h("summary", h("span.diff-name", name), change && badge(change),
      added > 0 && h("span.diff-count", { "data-tone": "good" }, `+${count(added)}`),
      removed > 0 && h("span.diff-count", { "data-tone": "bad" }, `−${count(removed)}`)));
  if (open) fill();
  return details;
}

function lines(file) {
  const last = file.lines.findLast((line) => line.numbers)?.numbers ?? [0];
  const style = { "--digits": String(Math.max(...last) + 1).length };
  return inPortions(h(".diff-lines", { style }), file.lines, LINES_AT_ONCE, "line", row);
}

function row({ kind, numbers: [before, after] = [], text }) {
  const shown = text.length > MAX_LINE_CHARS ? `${text.slice(0, MAX_LINE_CHARS)}…` : text;
  return h(".diff-line", { "data-line": kind, "data-before": before, "data-after": after },
    h({ added: "ins", removed: "del" }[kind] ?? "span", shown));
}

function inPortions(element, items, size, noun, draw, from = 0) {
  element.append(...items.slice(from, from + size).map(draw));
  const left = items.length - from - size;
  if (left <= 0) return element;
  const more = h("button.button.quiet.diff-more", {
    type: "button",
    onclick() {
      const first = element.childElementCount - 1;
      more.remove();
      const next = inPortions(element, items, size, noun, draw, from + size).children[first];
      Object.assign(next, { tabIndex: -1 }).focus({ preventScroll: true });
    },
  }, `Show more (${plural(left, noun)} left)`);
  element.append(more);
  return element;
}
