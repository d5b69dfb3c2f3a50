// The bar, and showing the view that the address names.

import { current, go, link } from "./address.js";
import { Refusal, get, imported } from "./api.js";
import { h, put } from "./dom.js";
import { keepFocusWithin } from "./focus.js";
import { empty, failed, head, loading } from "./parts/states.js";

// A view has `title` and `show(root, query, signal)`, which may go on until the signal aborts.
const VIEWS = ["report", "build", "run", "timeline", "sessions", "spend", "learning"];
const TABS = { report: "Report", build: "Build", timeline: "Timeline", sessions: "Sessions", spend: "Spend", learning: "Learning" };
const main = document.querySelector("main");
const chooser = h("select", { "aria-label": "Project", hidden: true, onchange: choose });
let showing;

async function show() {
  showing?.abort();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  const { signal } = (showing = new AbortController());
  const { view: name, query } = current();
  const title = Object.hasOwn(TABS, name) ? TABS[name] : name === "run" ? "Run" : "Not found";
  const root = h(".view", { "data-view": name }, h("h1.unseen", title), loading());
  put(main, root);
  drawTabs();
  document.title = "Dexter";
  if (!VIEWS.includes(name)) return put(root, head(title), empty("No such page", "Choose one from the bar above."));
  try {
    await Promise.all([drawProjects(query.project, signal), drawView(name, root, query, signal)]);
  } catch (error) {
    if (signal.aborted) return;
    showing.abort();
    put(root, head(title), failed(error, error instanceof Refusal ? show : () => location.reload()));
    if (!(error instanceof Refusal)) reportError(error);
  }
}

async function drawView(name, root, query, signal) {
  // Reading a long history takes as long as loading its view, so the two go side by side.
  const early = name === "timeline" && get("timeline", {}, signal);
  const [view, first] = await Promise.all([imported(import(`./views/${name}.js`), signal), early]);
  document.title = `${view.title} · Dexter`;
  await view.show(root, query, signal, first);
}

const tab = () => (Object.hasOwn(TABS, current().view) ? current().view : "report");

function drawTabs() {
  const draw = ([name, label]) => h("a", { href: link(name), "aria-current": name === tab() && "page" }, label);
  put(document.querySelector("nav"), Object.entries(TABS).map(draw));
  document.querySelector(".brand").href = link("report");
}

async function drawProjects(chosen, signal) {
  const { projects } = await get("projects", {}, signal);
  const option = ({ id, name, folder }) => h("option", { value: id, title: folder, selected: id === chosen }, name);
  put(chooser, projects.map(option)).hidden = projects.length < 2;
}

function choose() {
  go(tab(), { project: chooser.value });
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dataset.theme = dark ? "light" : "dark";
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
put(document.querySelector(".bar-end"), chooser,
  h("button.button.quiet", { onclick: switchTheme, "aria-label": "Switch between light and dark" }, h("span.theme-mark")));
document.getElementById("skip").addEventListener("click", () => main.focus());
keepFocusWithin(main);
addEventListener("hashchange", () => {
  show();
  main.focus();
  scrollTo(0, 0);
});
show();
