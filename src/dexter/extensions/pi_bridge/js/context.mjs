// The `ctx` object that handlers, commands and tools are given.

import { dirname } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { lacking } from "./modules.mjs";

const COLUMNS = 80;
const LACKING = ["newSession", "fork", "navigateTree", "switchSession"];
const DECORATION = [
  ...["setHeader", "setFooter", "setEditorComponent", "addAutocompleteProvider"],
  ...["setWorkingMessage", "setWorkingVisible", "setWorkingIndicator", "setHiddenThinkingLabel"],
  "setToolsExpanded",
];

/** Dexter shows extensions' text plainly, so every style leaves its text as it is. */
export const THEME = {
  ...each(["fg", "bg"], () => (_, text) => text),
  ...each(["bold", "dim", "italic", "underline", "inverse", "strikethrough"], () => (text) => text),
  ...each(["getFgAnsi", "getBgAnsi"], () => () => ""),
};

/** The text of the component that `make` gives. As in pi, a faulty one leaves the usual view. */
export function plainText(make) {
  try {
    const lines = make()?.render(COLUMNS);
    return lines
      ?.map((line) => stripVTControlCharacters(line).trimEnd())
      .join("\n")
      .trim();
  } catch {
    return undefined;
  }
}

/** A call that only concerns pi's terminal. It does nothing, and Dexter says so once. */
export function decoration(link, path, thing, result) {
  return () => (link.ask("ignored", { path, thing }), result);
}

export async function complete(link, model, { systemPrompt, messages, tools }, options = {}) {
  if (tools?.length) lacking("tools in a request of its own")();
  const { maxTokens, reasoning, signal } = options;
  const asked = {
    name: `${model.provider}/${model.id}`,
    systemPrompt,
    messages,
    maxTokens,
    reasoning,
  };
  const reply = await link.request("complete", asked, signal);
  return reply ?? { role: "assistant", content: [], stopReason: "aborted" };
}

export function contextFor({ link, facts }, { path }, signal, callId) {
  const state = () => link.ask("state");
  const frontEnd = (name, thing) =>
    void (link.ask("queue_command", { name }) || lacking(`${thing} here`)());
  const find = (provider, id) => link.ask("find_model", { name: `${provider}/${id}` });
  return {
    ...each(LACKING, (name) => lacking(`ctx.${name}`)),
    shutdown: () => void (facts.interactive && frontEnd("quit", "ctx.shutdown")),
    reload: async () => frontEnd("reload", "ctx.reload"),
    signal,
    cwd: facts.cwd,
    hasUI: facts.interactive,
    // pi's name for a user who can answer dialogs, but has no terminal to draw on.
    mode: facts.interactive ? "rpc" : "print",
    ui: ui(link, path, signal),
    sessionManager: sessionManager(link, facts),
    modelRegistry: {
      ...each(["getApiKey", "getApiKeyAndHeaders", "getApiKeyForProvider"], () =>
        lacking("a provider's key"),
      ),
      find,
      getAvailable: () => link.ask("models"),
      hasConfiguredAuth: (model) =>
        link.ask("models").some((one) => one.provider === model.provider),
      complete: (...given) => complete(link, ...given),
    },
    scopedModels: [],
    get model() {
      return state().model;
    },
    get thinkingLevel() {
      return state().thinking;
    },
    isIdle: () => state().idle,
    hasPendingMessages: () => state().pending,
    isProjectTrusted: () => facts.trusted,
    abort: () => link.ask("abort"),
    getContextUsage: () => link.ask("context_usage"),
    getSystemPrompt: () => link.ask("system_prompt"),
    compact({ customInstructions: focus, onComplete, onError } = {}) {
      link.request("compact", { focus }).then(onComplete, (error) => onError?.(error));
    },
    executeTool: (name, args, options) =>
      link.request("call_tool", { callId, name, args }, signal, options?.signal),
  };
}

function ui(link, path, signal) {
  const dialog = (method, params, { signal: own, timeout } = {}) =>
    link.request(method, { ...params, timeout }, signal, own);
  const ignored = (name, result) => decoration(link, path, `ctx.ui.${name}`, result);
  const draft = (text) => link.ask("set_draft", { text });
  return {
    ...each(DECORATION, (name) => ignored(name)),
    custom: async () => ignored("custom")(),
    onTerminalInput: ignored("onTerminalInput", () => {}),
    setTheme: ignored("setTheme", { success: false, error: "Dexter keeps its own theme" }),
    getEditorText: ignored("getEditorText", ""),
    ...each(["getEditorComponent", "getTheme"], () => () => undefined),
    getAllThemes: () => [],
    getToolsExpanded: () => false,
    theme: THEME,
    select: (title, options, how) => dialog("select", { title, options }, how),
    confirm: async (title, message, how) =>
      Boolean(await dialog("confirm", { title, message }, how)),
    input: (title, _, how) => dialog("input", { title }, how),
    editor: (title, text) => dialog("input", { title, text }),
    notify: (message, type = "info") =>
      link.ask("notify", { message: String(message), warning: type !== "info" }),
    setStatus: (key, text) => link.ask("set_status", { key, text }),
    setTitle: (title) => link.ask("set_title", { title }),
    setWidget(key, lines, options) {
      const below = options?.placement === "belowEditor";
      if (typeof lines !== "function") return link.ask("set_widget", { key, lines, below });
      ignored("setWidget with a component")();
    },
    setEditorText: draft,
    pasteToEditor: draft,
  };
}

function sessionManager(link, { cwd }) {
  const session = () => link.ask("session");
  const getEntry = (id) => link.ask("entries", { id })[0];
  return {
    getEntry,
    getEntries: () => link.ask("entries"),
    getBranch: () => link.ask("entries", { branch: true }),
    getLeafId: () => session().leaf,
    getLeafEntry: () => getEntry(session().leaf ?? ""),
    getLabel: (id) => session().labels[id],
    getHeader: () => session().header,
    getSessionId: () => session().header.id,
    getSessionName: () => session().name || undefined,
    getSessionFile: () => session().file ?? undefined,
    getSessionDir: () => dirname(session().file ?? ""),
    getCwd: () => cwd,
  };
}

function each(names, make) {
  return Object.fromEntries(names.map((name) => [name, make(name)]));
}
