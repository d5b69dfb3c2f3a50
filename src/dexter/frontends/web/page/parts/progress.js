// One process as it works: its lines, checks and agents.

import { every, get } from "../api.js";
import { h, put } from "../dom.js";

const POLL_MS = 500;

/** Fills `element` until the process ends. Gives `{code, error}`: its exit code, or null if it was
 * killed, and its own words if it failed. */
export async function follow(element, trailId, signal) {
  let ending;
  await every(POLL_MS, signal, async () => {
    const trail = await get("trail", { id: trailId }, signal);
    put(element, trail.lines.map((line) => h("p", line)));
    return !(ending = trail.ending);
  });
  return ending;
}
