// One process as it works: its lines, checks and agents.

import { every } from "../../api.js";
import { h, put } from "../../dom.js";
import { Activity } from "./activity.js";
import { questions } from "./questions.js";
import { POLL_MS, reader } from "./trail.js";

/** Fills `element` until the process ends. Gives `{code, error}`: its exit code, or null if it was
 * killed, and its own words if it failed. `heard` gets each look at the trail, and may give false
 * to stop following. */
export async function follow(element, trailId, signal, heard = () => {}) {
  const [activity, asked] = [new Activity(signal), questions()];
  const read = reader(trailId, signal, (page) => activity.hear(page));
  let trail;
  put(element, h(".stack", asked, activity.lines, activity.element));
  await every(POLL_MS, signal, async () => {
    asked.update((trail = await read()));
    activity.settle();
    return (await heard(trail)) !== false && !trail.ending;
  });
  return trail.ending;
}
