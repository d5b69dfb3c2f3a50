// Making elements. A string always becomes a text node; the policy forbids parsing one as markup.

const SVG = "http://www.w3.org/2000/svg";

/** `h("a.button.quiet", {href, onclick}, child, [child], …)`. Null and false are left out. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return fill(document.createElement(tag || "div"), classes, rest);
}

/** The same for SVG. */
export function s(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return fill(document.createElementNS(SVG, tag), classes, rest);
}

function fill(element, classes, rest) {
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((p) => element.style.setProperty(...p));
    else element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of present(rest)) element.append(child);
  return element;
}

const present = (children) => children.flat(Infinity).filter((c) => c != null && c !== false);

/** Replace what an element holds. */
export function put(element, ...children) {
  element.replaceChildren();
  return fill(element, [], [children]);
}

/** Set a text that may only have grown. Appending keeps a selection. */
export function write(element, text) {
  const shown = element.textContent;
  if (!text.startsWith(shown)) put(element, text);
  else if (text !== shown) element.append(text.slice(shown.length));
  return element;
}
