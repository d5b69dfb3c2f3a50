// Loads the extensions, reports what each offers, and then does what Dexter asks.

import { subscribe } from "node:diagnostics_channel";
import { EventEmitter } from "node:events";
import { enableCompileCache } from "node:module";
import { dirname, join } from "node:path";
import { apiFor } from "./api.mjs";
import { complete, contextFor, plainText, THEME } from "./context.mjs";
import { Link } from "./link.mjs";
import { importer } from "./modules.mjs";

export async function serve(setup) {
  enableCompileCache(join(setup.cache, "code"));
  const extensions = new Map();
  const host = { events: new EventEmitter().setMaxListeners(0), known: setup.events, facts: {} };
  const on = (act) => (params, signal) => {
    const extension = extensions.get(params.path);
    return act(extension, params, contextFor(host, extension, signal, params.callId));
  };
  host.link = new Link(setup, {
    open: (facts) => void (host.facts = facts),
    ping: () => {},
    emit: on(emit),
    execute: on((extension, params, ctx) => execute(host.link, extension, params, ctx)),
    command: on(async (extension, { name, rest }, ctx) => {
      // As in pi, only here: a handler or a tool would wait for the run that waits for it.
      ctx.waitForIdle = () => host.link.request("wait_for_idle", {}, ctx.signal);
      await extension.commands.get(name).handler(rest, ctx);
    }),
  });
  // pi's bash tool detaches its commands, which would then outlive us.
  subscribe("child_process", ({ process: child }) => {
    const tell = () => host.link.open && child.pid && host.link.ask("spawned", { pid: child.pid });
    child.once("spawn", tell).once("exit", tell);
  });
  process.on("uncaughtException", (error) => {
    const inside = (path) => String(error?.stack).includes(path);
    const path = setup.paths.find(inside) ?? setup.paths.find((one) => inside(dirname(one)));
    const said = `${path ? `The extension ${path}` : "One of pi's extensions"} failed: ${error}`;
    if (host.link.open) host.link.ask("notify", { message: said, warning: true });
    else console.error(said);
  });

  const asking = (...given) => complete(host.link, ...given);
  const ours = { complete: asking, completeSimple: asking, getAgentDir: () => setup.piFolder };
  let load;
  for (const path of setup.paths) {
    const extension = { path };
    try {
      const factory = await (load ??= importer(setup, ours))(path);
      if (typeof factory !== "function") throw new Error("its default export is not a function");
      const { pi, offer } = apiFor(host, extension);
      await factory(pi);
      host.link.report(offer());
      extensions.set(path, extension);
    } catch (error) {
      extension.unsubscribes?.forEach((unsubscribe) => unsubscribe());
      const [fault] = String(error?.message ?? error).split("\nRequire stack");
      const missing = /^Cannot find (module|package) '[^./]/.test(fault);
      host.link.report({ fault: missing ? `${fault}; run \`npm install\` in its folder` : fault });
    }
  }
}

/** Each handler sees what the last made of the event. Gives the fields that Dexter `wants`. */
async function emit(extension, { event, wants }, ctx) {
  if (event.type === "session_before_compact") event.signal = ctx.signal;
  for (const handler of [...(extension.handlers.get(event.type) ?? [])]) {
    const result = await handler(event, ctx);
    if (result == null || !wants.length) continue;
    if (event.type === "before_provider_request") event.payload = result;
    else if (event.type === "user_bash") return result.result ?? runShell(result, event, ctx);
    else {
      for (const name of wants) {
        const value = result[name];
        if (value !== undefined)
          event[name] = ADDS_UP.has(name) ? [event[name] ?? [], value].flat() : value;
      }
    }
    if (event.block || event.cancel || event.action === "handled") break;
  }
  return Object.fromEntries(wants.map((name) => [name, event[name]]));
}

const ADDS_UP = new Set(["message", "skillPaths", "promptPaths", "themePaths"]);

async function runShell({ operations }, { command, cwd }, { signal }) {
  const chunks = [];
  const onData = (data) => chunks.push(Buffer.from(data));
  const { exitCode } = await operations.exec(command, cwd, { onData, signal });
  return { output: Buffer.concat(chunks).toString(), exitCode };
}

async function execute(link, extension, { name, callId, args }, ctx) {
  const tool = extension.tools.get(name);
  const update = ({ content, details }) => link.ask("update", { callId, content, details });
  const result = await tool.execute(callId, args, ctx.signal, update, ctx);
  const view = { expanded: false, isPartial: false };
  const around = { ...view, args, toolCallId: callId, state: {}, cwd: ctx.cwd, invalidate() {} };
  const { content, details, isError, terminate } = result;
  const shown = plainText(() => tool.renderResult?.(result, view, THEME, around));
  return { content, details, isError, terminate, shown };
}
