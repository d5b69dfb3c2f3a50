// The `pi` object that an extension's default export is given.

import { decoration, plainText, THEME } from "./context.mjs";
import { Lacking, lacking } from "./modules.mjs";

const LACKING = [
  ...["registerProvider", "unregisterProvider", "registerVirtualModel", "unregisterVirtualModel"],
  ...["registerMcpServer", "unregisterMcpServer", "getMcpServers", "getSettings", "appendUsage"],
  ...["registerPendingNamespace", "getPendingNamespaces"],
];
const DECORATION = ["registerShortcut", "registerMarkdownTransformer", "registerToolRenderer"];
const VIEW = { expanded: false, outputPad: 0, keyText: () => "", keyHint: (_, words) => words };

/** `offer()` gives what was registered during loading. Later additions go to Dexter one by one. */
export function apiFor(host, extension) {
  const { link, events } = host;
  const { path } = extension;
  const [handlers, tools, commands] = [new Map(), new Map(), new Map()];
  const [flags, messageViews, entryViews] = [new Map(), new Map(), new Map()];
  Object.assign(extension, { handlers, tools, commands, unsubscribes: [] });
  let early = { tools: [], commands: [], flags: [], events: [], ignored: [] };
  const add = (kind, item) => {
    if (early) early[kind].push(item);
    else link.ask("register", { path, offer: { [kind]: [item] } });
  };
  const ask = (method, params) => link.ask(method, params);
  const send = (message, { deliverAs }, triggers) => ask("send", { message, deliverAs, triggers });
  const ignore = (name) => (early ? add("ignored", name) : decoration(link, path, name)());

  const pi = {
    ...Object.fromEntries(LACKING.map((name) => [name, lacking(`pi.${name}`)])),
    ...Object.fromEntries(DECORATION.map((name) => [name, () => void ignore(`pi.${name}`)])),
    on(name, handler) {
      if (!host.known.includes(name)) throw new Lacking(`the event ${name}`);
      if (!handlers.has(name)) add("events", name);
      const own = (...given) => handler(...given);
      handlers.set(name, [...(handlers.get(name) ?? []), own]);
      return () =>
        void handlers.set(
          name,
          handlers.get(name).filter((one) => one !== own),
        );
    },
    registerTool(tool) {
      const { name, parameters, exposure = "direct" } = tool;
      if (exposure === "hidden") return;
      tools.set(name, tool);
      const description = [tool.description, ...(tool.promptGuidelines ?? [])].join("\n");
      const listed = ["direct", "model-only"].includes(exposure) && tool.defaultActive !== false;
      const readOnly = tool.annotations?.readOnlyHint === true;
      add("tools", { name, description, parameters, listed, readOnly });
    },
    registerCommand(name, command) {
      commands.set(name, command);
      add("commands", { name, description: command.description });
    },
    registerFlag(name, { description, type, default: given }) {
      flags.set(name, given);
      add("flags", { name, description, default: given ?? (type === "boolean" ? false : "") });
    },
    getFlag(name) {
      const value = flags.has(name) ? host.facts.flags?.[name] : undefined;
      return value || flags.get(name);
    },
    registerMessageRenderer: (type, render) => void messageViews.set(type, render),
    registerEntryRenderer: (type, render) => void entryViews.set(type, render),

    sendMessage({ customType, content, display, details }, options = {}) {
      const message = { role: "custom", customType, content, display: Boolean(display), details };
      const shown =
        display && plainText(() => messageViews.get(customType)?.(message, VIEW, THEME));
      if (shown) ask("notify", { message: shown });
      const triggers = options.triggerTurn === true && options.deliverAs !== "nextTurn";
      send({ ...message, display: message.display && !shown }, options, triggers);
    },
    sendUserMessage(content, options = {}) {
      const isCommand = options.expandPromptTemplates && String(content).startsWith("/");
      if (isCommand) ask("prompt", { text: content });
      else send({ role: "user", content }, options, true);
    },
    appendEntry(customType, data) {
      const entry = ask("append_entry", { customType, data });
      const shown = plainText(() => entryViews.get(customType)?.(entry, VIEW, THEME));
      if (shown) ask("notify", { message: shown });
    },
    setSessionName: (name) => ask("rename", { name }),
    getSessionName: () => ask("session").name || undefined,
    setLabel: (entry, label) => ask("set_label", { entry, label }),
    async exec(command, args = [], { cwd, timeout, signal } = {}) {
      const done = await link.request("exec", { argv: [command, ...args], cwd, timeout }, signal);
      return done ?? { stdout: "", stderr: "", code: 1, killed: true };
    },
    getAllTools: () => ask("tools"),
    getActiveTools: () => ask("tools").flatMap((tool) => (tool.active ? [tool.name] : [])),
    setActiveTools: (names) => ask("set_active_tools", { names }),
    getCommands: () => ask("commands"),
    setModel: ({ provider, id }) => link.request("set_model", { name: `${provider}/${id}` }),
    getThinkingLevel: () => ask("state").thinking,
    setThinkingLevel: (level) => ask("set_thinking", { level }),
    events: {
      emit: (channel, data) => void events.emit(`on ${channel}`, data),
      on(channel, handler) {
        const listener = async (data) => handler(data); // so its fault is not the sender's
        const unsubscribe = () => void events.off(`on ${channel}`, listener);
        events.on(`on ${channel}`, listener);
        extension.unsubscribes.push(unsubscribe);
        return unsubscribe;
      },
    },
  };

  function offer() {
    const whole = { ...early, listens: extension.unsubscribes.length > 0 };
    early = undefined;
    return whole;
  }
  return { pi, offer };
}
