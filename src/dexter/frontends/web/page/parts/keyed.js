// A list that a poll can draw again without disturbing what has not changed.

import { put } from "../dom.js";

/** Gives `show(values)`. A row stays while its value does, or for good if it has `update(value)`. */
export function keyed(list, keyOf, make) {
  let rows = new Map();
  return (values) => {
    const next = new Map();
    for (const value of values) {
      const [key, text] = [keyOf(value), JSON.stringify(value)];
      const old = rows.get(key);
      if (old && old.text !== text) old.element.update?.(value);
      const stays = old && (old.text === text || old.element.update);
      next.set(key, { text, element: stays ? old.element : make(value) });
    }
    const wanted = new Set([...next.values()].map((row) => row.element));
    for (const child of [...list.children]) if (!wanted.has(child)) child.remove();
    let place = list.firstElementChild;
    for (const element of wanted) {
      // The row that has the focus is never moved, since that would take it away.
      if (element.contains(document.activeElement)) place = element;
      if (element === place) place = place.nextElementSibling;
      else list.insertBefore(element, place);
    }
    rows = next;
  };
}

/** An element whose `update(value)` fills it anew with `draw(value)`, if that value is another. */
export function redrawn(element, draw) {
  let last;
  element.update = (value) => {
    const text = JSON.stringify(value);
    if (text !== last) put(element, draw(value)).hidden = !element.firstChild;
    last = text;
  };
  return element;
}
