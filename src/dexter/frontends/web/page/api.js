// Asking the server, and waiting for it while it cannot be reached.

import { current, queryText } from "./address.js";

const TOKEN = new URLSearchParams(location.search).get("token");
const RETRY_MS = 1000;
const LOST = document.documentElement.dataset.demo
  ? "The demo has ended, and its runs with it."
  : "Dexter cannot be reached. Runs go on, and this page keeps trying.";
const EXPIRED = "Dexter was started anew. Open the address that it printed, and this tab will follow.";
let wasAway = false;

// Only one server has this port, so the tab that was opened last has the token that holds.
const tabs = new BroadcastChannel("token");
tabs.onmessage = ({ data: token }) => token === TOKEN || location.replace(`/?${queryText({ token })}${location.hash}`);
tabs.postMessage(TOKEN);

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** It is asked again until the server answers. Throws a `Refusal`, or the signal's reason. */
export async function get(path, query = {}, signal = null) {
  for (;;) {
    try {
      return await ask(path, query, { signal });
    } catch (error) {
      if (error.status !== 0) throw error;
      await sleep(RETRY_MS, signal);
    }
  }
}

/** It is never sent twice. */
export function post(path, body = {}, query = {}) {
  return ask(path, query, { method: "POST", body: JSON.stringify(body) });
}

/** Takes an `import()`. A browser never asks again for a module that it missed, so that takes a reload. */
export async function imported(loading, signal) {
  const module = await loading.catch(async (error) => {
    await get("projects", {}, signal);
    if (!wasAway) throw error;
    return new Promise(() => location.reload());
  });
  signal.throwIfAborted();
  return module;
}

async function ask(path, query, options) {
  const address = `/api/${path}?${queryText({ project: current().query.project, ...query })}`;
  let response, text;
  try {
    response = await fetch(address, { ...options, headers: { authorization: `Bearer ${TOKEN}` } });
    text = await response.text();
  } catch {
    options.signal?.throwIfAborted();
    throw new Refusal(trouble(LOST), 0);
  }
  if (response.status === 401) throw new Refusal(trouble(EXPIRED), 0);
  trouble("");
  const isJson = response.headers.get("content-type") === "application/json";
  const value = isJson ? JSON.parse(text) : { error: text };
  if (!response.ok) throw new Refusal(value.error, response.status);
  return value;
}

function trouble(text) {
  wasAway ||= Boolean(text);
  const banner = document.getElementById("connection");
  if (banner.textContent !== text) Object.assign(banner, { textContent: text, hidden: !text });
  return text;
}

export function sleep(ms, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stop = () => reject(signal.reason);
    signal?.addEventListener("abort", stop, { once: true });
    setTimeout(() => resolve(signal?.removeEventListener("abort", stop)), ms);
  });
}

/** Repeat `step`, more slowly in a hidden tab, until it gives false or the signal aborts. */
export async function every(ms, signal, step) {
  while ((await step()) !== false) await sleep(document.hidden ? 5 * ms : ms, signal);
}
