// Reading what one process of a loop has done.

import { get, sleep } from "../../api.js";

export const POLL_MS = 400;
export const INVALID = 2;

/** A function that hands `hear` all that is new, and gives how the trail stands. */
export function reader(id, signal, hear) {
  let offset = 0;
  return async () => {
    for (;;) {
      const trail = await get("trail", { id, offset }, signal);
      offset = trail.offset;
      hear(trail);
      if (!trail.more) return trail;
    }
  };
}

/** Waits until it is at work. Throws the command's own words if it ends before that. */
export async function underWay(id, signal) {
  for (; ; await sleep(POLL_MS / 2, signal)) {
    const { placed, ending } = await get("trail", { id }, signal);
    if (ending && (ending.code === INVALID || (!placed && ending.code !== 0))) throw new Error(lastWords(ending));
    if (placed || ending) return;
  }
}

export const lastWords = ({ code, error }) =>
  error ?? (code == null ? "Its process was ended from outside." : `It exited with code ${code}.`);
