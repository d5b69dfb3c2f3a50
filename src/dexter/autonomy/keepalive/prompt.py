"""What a worker is told: its item, and nothing of the others."""

from pathlib import Path

from dexter.autonomy.keepalive.events import Failed
from dexter.autonomy.keepalive.roadmap import Item
from dexter.autonomy.keepalive.run import Run
from dexter.system.text import listed

_INSTRUCTIONS = Path(__file__).with_name("worker.md").read_text("utf-8").strip()
_WHOLE = "They are done. Do what is left of the item. If nothing is, change nothing."
_CONFINED = "Changes outside the folder that you are in are undone."


def for_worker(run: Run, item: Item, failed: Failed | None, carried: bool) -> str:
    checks = [*item.checks, *filter(None, [run.terms.check])]
    parts = listed((part.name for part in run.roadmap.children(item)), 20)
    facts = {
        "It is a part of": "\n".join(whole.title for whole in run.roadmap.parents(item)),
        "Its parts": parts and f"{parts}. {_WHOLE}",
        "These must exit 0": "\n".join(checks),
        "You may not change": listed(run.terms.protect + run.terms.scripts, 20),
        "Your folder": run.found.folder and _CONFINED,
        "Why the last try failed": _explained(run, failed, carried) if failed else "",
    }
    sections = (f"## {title}\n{text}" for title, text in facts.items() if text)
    return "\n\n".join([f"Item: {item.title}\n{item.body}".strip(), _INSTRUCTIONS, *sections])


def _explained(run: Run, failed: Failed, carried: bool) -> str:
    lines = [f"{failed.reason}."]
    if carried:
        lines.append("Go on from its changes, which `git show HEAD` shows.")
    if failed.restored:
        lines.append(f"It changed {listed(failed.restored)}, which the harness put back.")
    if detail := run.memory.run_state.detail(failed.signatures[-1]).strip():
        lines.append(f"<output>\n{detail}\n</output>")
    return "\n".join(lines)
