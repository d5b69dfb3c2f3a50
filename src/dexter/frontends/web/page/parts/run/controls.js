// Pausing and stopping a run that is at work, and raising its cap.

import { get, post, sleep } from "../../api.js";
import { h } from "../../dom.js";
import { askCap } from "./cap.js";
import { ask } from "../dialog.js";
import { action, toast } from "../states.js";
import { isRunning, resume } from "./steering.js";
import { POLL_MS } from "./trail.js";

const PAUSED = 3;
const STOPPING = "The step that is under way is undone, and a resume pays for it again. " +
  "Pause finishes it first, so that nothing is lost.";
const RESUMING = "The run goes on under the new cap.";
const RAISING = "A run takes a new cap only when it starts. So it is paused after this step, and then resumed. " +
  "If you close this page before that, it stays paused.";

/** An element with `.update(run, trail)`. A fanout has no trail, and a trail may have no run. */
export function controls(changed = () => {}) {
  let run, trail;
  const raise = action("Raise the cap", async () => {
    const running = isRunning(run);
    const [text, verb] = running ? [RAISING, "Pause, raise and resume"] : [RESUMING, "Raise and resume"];
    const caps = await askCap(run, { text }, verb);
    if (caps) await (running ? raiseMeanwhile(run, trail.id, caps) : resume(run, { caps })).finally(changed);
  });
  const pause = action("Pause", () => post("trail/pause", { id: trail.id }).then(changed));
  const stop = action("Stop now", async () => {
    const text = trail ? STOPPING : "The tasks that are under way are ended, and a resume does them again.";
    if (!(await ask("Stop now?", h("p", text), [{ value: true, label: "Stop now", kind: "danger" }]))) return;
    await (trail ? post("trail/stop", { id: trail.id }) : post("run/stop", { id: run.id })).then(changed);
  }, "danger");
  pause.title = "After this step, so that nothing is lost";
  const element = h(".actions", { hidden: true }, raise, pause, stop);
  function update(...newer) {
    [run, trail] = newer;
    const running = trail ? !trail.ending : isRunning(run);
    const resumable = run?.decisions.some(({ kind }) => kind === "resume");
    raise.hidden = !run?.cap || !(running ? trail && !trail.hosted : resumable);
    pause.hidden = !running || !trail || trail.askedTo === "stop";
    stop.hidden = !running;
    element.hidden = raise.hidden && stop.hidden;
    label(pause, trail?.askedTo ? "Pausing…" : "Pause");
    label(stop, trail?.askedTo === "stop" ? "Stopping…" : "Stop now");
  }
  return Object.assign(element, { update });
}

function label(button, text) {
  if (button.textContent !== text) button.textContent = text;
  button.ariaDisabled = text.endsWith("…") ? "true" : null;
}

/** It goes on in whatever view the user turns to. */
async function raiseMeanwhile(run, id, caps) {
  let trail = await get("trail", { id });
  if (!trail.ending) await post("trail/pause", { id });
  for (let stopped = false; !trail.ending; trail = await get("trail", { id })) {
    if ((stopped ||= trail.askedTo === "stop")) return;
    await sleep(POLL_MS);
  }
  if (trail.ending.code !== PAUSED) return toast("The run has ended, so its cap stays as it was.", "warn");
  await resume(run, { caps });
}
