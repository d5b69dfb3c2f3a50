// What a click on this element, or a key in it, would operate: the fields of `consent.Control`.
(element, pointed) => {
  const CONTROLS = "a[href], button, input, select, option, textarea, summary, label, " +
    "[role=button], [role=link], [role^=menuitem], [role=option], [role=tab], [role=checkbox], " +
    "[role=switch]";
  const BUTTONS = ["submit", "image", "button", "reset"];
  const UNTYPED = [...BUTTONS, "checkbox", "radio", "file", "range", "color"];
  const SEARCHES = "search, [role=search], [role=searchbox], [type=search]";

  // A click lands in the middle, where a button may lie inside the element that was named.
  let hit = element;
  if (pointed) {
    const box = [...element.getClientRects()].find((one) => one.width && one.height);
    const x = box && (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2;
    const y = box && (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
    for (let root = box && element.getRootNode(); root; ) {
      const inner = root.elementFromPoint(x, y);
      if (!inner || (inner === hit && root === hit.shadowRoot)) break;
      hit = inner;
      root = inner.shadowRoot;
    }
  }
  let control = hit;
  for (let at = hit; at; at = at.assignedSlot ?? at.parentElement ?? at.getRootNode().host) {
    if (at.matches(CONTROLS)) {
      control = at.control ?? at;
      break;
    }
  }

  const input = control.localName === "input";
  const typed = control.isContentEditable || control.localName === "textarea" ||
    (input && !UNTYPED.includes(control.type));
  const whole = control === control.ownerDocument.body && !typed;
  const named = (control.getAttribute("aria-labelledby") ?? "").split(/\s+/);
  const words = [
    control.getAttribute("aria-label"),
    ...named.map((id) => control.getRootNode().getElementById(id)?.innerText),
    ...[...(control.labels ?? [])].map((label) => label.innerText),
    typed || whole || control.localName === "select" ? "" : control.innerText,
    ...[...control.querySelectorAll("slot")].flatMap((slot) => slot.assignedNodes())
      .map((node) => node.textContent),
    input && BUTTONS.includes(control.type) ? control.value || control.alt : "",
    control.getAttribute("title"),
    control.getAttribute("placeholder"),
    whole ? "" : control.querySelector("img[alt]")?.alt,
    whole ? "" : control.querySelector("svg title")?.textContent,
  ].map((text) => text?.trim()).filter(Boolean);
  const searches = Boolean(control.closest(SEARCHES));
  // Enter on a checkbox submits its form as well.
  const submitter = ["submit", "image"].includes(control.type) ||
    (!pointed && input && !BUTTONS.includes(control.type));
  return {
    label: [...new Set(words)].join(" ").slice(0, 300),
    kind: !typed ? "other" : searches ? "search" : "text",
    href: /^https?:/.test(control.href) && !/^#?$/.test(control.getAttribute("href"))
      ? control.href : "",
    submits: Boolean(control.form) && submitter && !searches,
    downloads: control.hasAttribute("download"),
  };
}
