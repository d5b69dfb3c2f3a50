// When the control that has the focus goes away, the nearest thing around it takes over.

export function keepFocusWithin(main) {
  let path = [];
  main.addEventListener("focusin", (event) => {
    const all = event.composedPath();
    path = all.slice(0, all.indexOf(main) + 1);
  });
  function rescue() {
    const [last] = path;
    if (!last || ![last, document.body].includes(document.activeElement) || last.checkVisibility()) return;
    const heir = path.find((element) => element.checkVisibility());
    if (!heir.hasAttribute("tabindex") && heir.tabIndex < 0) {
      heir.tabIndex = -1;
      heir.classList.add("heir");
    }
    heir.focus({ preventScroll: true });
  }
  new MutationObserver(rescue).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden"] });
}
