// Importing an extension. pi's packages come from the user's own pi, once they are asked for.

import { existsSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const SUPPLIED = /^(@(earendil-works|mariozechner)\/pi-|(@sinclair\/)?typebox(\/|$))/;
// These would reach a model around Dexter's ledger, or read keys.
const UNMETERED = new RegExp(
  "^(stream.*|generate(.*Images.*|.*Summary.*)|compact|create(AgentSession.*|Models)|getEnvApiKey|" +
    "Agent(Session.*)?|(runA|a)gentLoop.*|Model(Registry|Runtime)|readStoredCredential|RpcClient|" +
    "(?!has)[a-z].*Api|get(Images)?ApiProviders?|builtin(Models|Providers)|" +
    "(googleAiUltra|radius)Provider|main|run(Print|Rpc)Mode|InteractiveMode)$",
);

export class Lacking extends Error {
  constructor(thing) {
    super(`it needs ${thing}, which Dexter lacks`);
  }
}

export function lacking(thing) {
  return function () {
    throw new Lacking(thing);
  };
}

/** A function from a path to its default export. `ours` take the place of pi's exports. */
export function importer({ pi, cache }, ours) {
  if (!pi) return importPlainly;
  const require = createRequire(join(pi, "package.json"));
  let packages;
  const all = () => (packages ??= require(packagesFile(pi)).VIRTUAL_MODULES);
  const virtualModules = new Proxy(
    {},
    {
      has: (_, name) => SUPPLIED.test(name) && name in all(),
      get: (_, name) => (name.includes("/pi-") ? metered(all()[name], ours) : all()[name]),
    },
  );
  const options = { virtualModules, fsCache: join(cache, "compiled"), tryNative: false };
  const jiti = require("jiti").createJiti(join(pi, "package.json"), options);
  return (path) => jiti.import(path, { default: true });
}

/** pi's bundle loads in about a third of the time that its loose files take. */
function packagesFile(pi) {
  const chunks = join(pi, "dist/bundle/chunks");
  const names = existsSync(chunks) ? readdirSync(chunks) : [];
  const bundled = names.find((name) => name.startsWith("virtual-modules-"));
  return bundled ? join(chunks, bundled) : join(pi, "dist/core/extensions/virtual-modules.js");
}

function metered(exports, ours) {
  const choose = ([name, value]) => [
    name,
    ours[name] ?? (UNMETERED.test(name) ? lacking(name) : value),
  ];
  return Object.fromEntries(Object.entries(exports).map(choose));
}

/** Without pi, Node strips the types itself. */
async function importPlainly(path) {
  try {
    return (await import(pathToFileURL(path))).default;
  } catch (error) {
    const missing = /^Cannot find (?:package|module) '([^']+)'/.exec(error?.message)?.[1] ?? "";
    const needsPi = SUPPLIED.test(missing) && `it imports ${missing}, which comes with pi`;
    const syntax = error?.code === "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX" && "it needs pi's compiler";
    if (!needsPi && !syntax) throw error;
    throw new Error(`${needsPi || syntax}; run \`npm install -g @earendil-works/pi-coding-agent\``);
  }
}
