// How a build is to run. Each field is a flag of `dexter build`.

import { h, put } from "../../dom.js";
import { compact, spent, tokensOf } from "../../format.js";
import { withCode } from "../wording.js";

const MODES = [["", "As in your settings"], ["ask", "Ask: also before each edit"],
  ["auto", "Auto: ask only about what is risky"], ["unrestricted", "Unrestricted: never ask"]];
const NO_MODEL = "No model has a key. Run `dexter login` in a terminal, and load this page again.";

const hint = (...text) => h("span.muted.small", text);
const option = (value, name, selected) => h("option", { value, selected }, name);

function field(name, control, about) {
  control.id = `field-${name.toLowerCase().replaceAll(" ", "-")}`;
  control.setAttribute("aria-describedby", (about.id = `${control.id}-hint`));
  return h(".field", h("label", { for: control.id }, name), control, about);
}

const command = (value, placeholder) =>
  h("input.command", { value, placeholder, spellcheck: "false", autocapitalize: "off", autocomplete: "off" });

/** An element with `.values()`, `.offer(models)` and `.earlierSpend(spend)`. */
export function fields(given, defaults) {
  const [check, setup] = [command(given.check, "Such as pytest -q"), command(given.setup, "Such as npm ci")];
  const permissions = h("select", MODES.map(([mode, name]) => option(mode, name, mode === given.permissions)));
  const boxes = {};
  const box = (key, name, about, checked = given[key]) => h("label.tick",
    (boxes[key] = h("input", { type: "checkbox", checked: Boolean(checked) })), h("span", name, hint(about)));
  const money = spending(given, defaults);
  const unusual = given.setup || given.permissions || given.worktree || given.step || given.noSandbox;
  const element = h(".build-fields",
    field("Check", check, hint("A command that succeeds when all is well. With none, the build chooses one.")),
    money.element,
    box("asks", "Ask me questions and approvals",
      "Otherwise it notes what it assumes, and refuses what needs approval.", !given.auto),
    h("details", { open: Boolean(unusual) }, h("summary", "More"), h(".build-fields",
      h(".pair", field("Set-up command", setup, hint("Installs what the check needs.")),
        field("Permissions", permissions, hint("What an agent may do without approval."))),
      box("worktree", "Work in a copy", "In a git worktree, so that you can go on using this folder."),
      box("step", "Pause after each stage", "To read what each stage wrote before the next begins."),
      box("noSandbox", "Turn the sandbox off", "Agents and checks can then read and change all that you can."))));
  const values = () => ({
    check: check.value, setup: setup.value, permissions: permissions.value || null, ...money.values(),
    auto: !boxes.asks.checked, worktree: boxes.worktree.checked, step: boxes.step.checked,
    noSandbox: boxes.noSandbox.checked,
  });
  return Object.assign(element, { values, offer: money.offer, earlierSpend: money.earlierSpend });
}

/** The model, and a cap in the unit that suits it. A number typed in one unit never moves to the other. */
function spending(given, defaults) {
  const typed = { maxCost: given.maxCost ?? "", maxTokens: given.maxTokens ?? "" };
  const model = h("select", { oninput: draw }, option(given.model ?? "", given.model || "The default"));
  const cap = h("input", { inputmode: "decimal", autocomplete: "off", oninput: () => (typed[unit] = cap.value) });
  const [aboutModel, aboutCap] = [hint(), hint()];
  const capField = field("Cap", cap, aboutCap);
  let [priced, spend, unit] = [{}, null, null];

  function draw() {
    const dollars = (priced[model.value] ?? true) && Boolean(typed.maxCost || !given.maxTokens);
    const used = spend && ` It has used ${dollars ? spent(spend) : `${compact(tokensOf(spend))} tokens`} so far.`;
    unit = dollars ? "maxCost" : "maxTokens";
    Object.assign(cap, { value: typed[unit], placeholder: dollars ? defaults.maxCost : compact(defaults.maxTokens) });
    put(capField.firstChild, dollars ? "Cap, in dollars" : "Cap, in tokens");
    const unpriced = priced[model.value] === false;
    const why = unpriced ? "This model is free, or its price is unknown." : "The build pauses at this amount.";
    put(aboutCap, why, used);
  }

  function offer({ priced: known = {}, default: usual, warnings }) {
    const chosen = model.value || usual || "";
    const names = [...new Set([chosen, ...Object.keys((priced = known))])];
    put(model, names.map((name) => option(name, name || "The default", name === chosen)));
    put(aboutModel, withCode(warnings[0] ?? (names.some(Boolean) ? "Those for which you have a key." : NO_MODEL)));
    draw();
  }

  return {
    element: h(".pair", field("Model", model, aboutModel), capField),
    offer,
    values: () => ({ model: model.value, [unit]: typed[unit] }),
    earlierSpend: (earlier) => draw((spend = earlier || null)),
  };
}
