// Two sockets to Dexter, with one JSON line for each message. On the first, either side makes
// requests. On the second we ask and block, which is how pi's synchronous calls get their answers.

import { readSync, writeSync } from "node:fs";
import { Socket } from "node:net";

const NEWLINE = 10;
const stringify = JSON.stringify; // an extension may patch what is global
const exit = process.exit;

export class Link {
  #awaited = new Map();
  #running = new Map();
  #count = 0;
  #chunk = Buffer.alloc(1 << 16);
  #questions;
  #socket;

  constructor({ requests, questions }, methods) {
    this.open = false;
    this.#questions = questions;
    this.#socket = new Socket({ fd: requests }).setEncoding("utf8");
    this.#socket.on("close", () => exit(0)).on("error", () => exit(0));
    let rest = "";
    this.#socket.on("data", (text) => {
      const lines = text.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const whole of lines) this.#receive(JSON.parse(whole), methods);
    });
  }

  report(value) {
    const data = Buffer.from(line(value));
    for (let sent = 0; sent < data.length;) sent += writeSync(this.#questions, data, sent);
  }

  ask(method, params = {}) {
    this.#requireOpen();
    this.report({ id: 0, method, params });
    const chunks = [];
    do {
      const size = readSync(this.#questions, this.#chunk);
      if (!size) exit(0);
      chunks.push(Buffer.from(this.#chunk.subarray(0, size)));
    } while (chunks.at(-1).at(-1) !== NEWLINE);
    return outcome(JSON.parse(Buffer.concat(chunks)));
  }

  /** Gives undefined if one of the signals aborts it. */
  async request(method, params, ...signals) {
    this.#requireOpen();
    const id = ++this.#count;
    const signal = AbortSignal.any(signals.filter(Boolean));
    if (signal.aborted) return undefined;
    const { promise, resolve } = Promise.withResolvers();
    const cancel = () => (this.#socket.write(line({ cancel: id })), resolve({}));
    this.#socket.write(line({ id, method, params }));
    this.#awaited.set(id, resolve);
    signal.addEventListener("abort", cancel);
    const reply = await promise;
    signal.removeEventListener("abort", cancel);
    this.#awaited.delete(id);
    return outcome(reply);
  }

  #requireOpen() {
    if (!this.open) throw new Error("the session exists from session_start on, not during loading");
  }

  async #receive(message, methods) {
    this.open = true;
    if (message.cancel) return this.#running.get(message.cancel)?.abort();
    if (!message.method) return this.#awaited.get(message.id)?.(message);
    const { id, method, params } = message;
    this.#running.set(id, new AbortController());
    try {
      const result = await methods[method](params, this.#running.get(id).signal);
      this.#socket.write(line({ id, result }));
    } catch (error) {
      const stack = String(error?.stack ?? "");
      this.#socket.write(line({ id, error: String(error?.message ?? error), stack }));
    } finally {
      this.#running.delete(id);
    }
  }
}

function line(value) {
  return `${stringify(value)}\n`;
}

function outcome({ result, error }) {
  if (error != null) throw new Error(error);
  return result ?? undefined;
}
