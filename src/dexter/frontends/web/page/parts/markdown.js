// Markdown, from the tree that the server's `markdown.tree` makes of it.

import { h } from "../dom.js";

const TAGS = new Set("p strong em s code pre blockquote ul ol li br hr table thead tbody tr th td".split(" "));

export const markdown = (tree) => h(".markdown", tree.map(node));

function node(part) {
  if (typeof part === "string") return part;
  const [tag, { href, start, align }, ...rest] = part;
  const children = rest.map(node);
  if (tag === "a" && /^https?:\/\//i.test(href)) {
    return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
  }
  // A text's headings lie below those of the page that shows it.
  if (/^h[1-6]$/.test(tag)) return h(`h${Math.min(Number(tag[1]) + 2, 6)}`, children);
  if (!TAGS.has(tag)) return children;
  const element = h(tag, { start, "data-align": align }, children);
  return tag === "table" ? h(".markdown-table", element) : element;
}
