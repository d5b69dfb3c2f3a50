"""The footer: where we are, which model, and how much is used."""

import os
from collections.abc import Sequence
from pathlib import Path

from dexter.frontends.tui.lines import Line, Span, packed
from dexter.guard.limits import Limits
from dexter.guard.spend import Spend, cost_text
from dexter.runtime.controls import Controls
from dexter.system.git import current_branch
from dexter.system.units import short_count

MAX_ROWS = 3
_WARN_SHARE, _ALARM_SHARE = 0.7, 0.9
_MAX_FOLDER_CHARS = 32


def facts(controls: Controls) -> list[Span]:
    """Read when something has changed, never on a timer."""
    session, model = controls.session, controls.model
    if remote_side := controls.remote_side:
        found = [
            (
                f"{remote_side.remote.host}:{_folder(remote_side.cwd, remote_side.machine.home)}",
                "accent",
            )
        ]
    else:
        branch, folder = current_branch(session.cwd), _folder(session.cwd, os.path.expanduser("~"))
        found = [(folder + (f" ({branch})" if branch else ""), "muted")]
    found += [(controls.name, "muted")] * bool(controls.name)
    thinking = f" {session.thinking}" * model.reasoning
    shown = f" → {lane} {controls.lanes[lane]}" if (lane := controls.lane) else thinking
    found.append((f"{session.model}{shown}", "muted"))
    found += [(f"fallback {name}", "warning") for name in sorted({*controls.stand_ins.values()})]
    loose = session.permissions == "unrestricted"
    found += [(session.permissions, "warning" if loose else "muted")] * (
        session.permissions != "auto"
    )
    found += [("sandbox", "muted")] * controls.sandboxed
    used = controls.context_tokens / controls.window
    found.append((f"context {used:.0%} of {short_count(controls.window)}", _urgency(used)))
    spend = session.usage
    if prompt := spend.input + spend.cache_read + spend.cache_write:
        found.append((f"cache {spend.cache_read / prompt:.0%}", "dim"))
    return found + _spending(spend, controls.limits, priced=model.cost is not None)


def footer_rows(parts: Sequence[Span], columns: int) -> list[Line]:
    """With too many rows the first go, since spend comes last."""
    return packed(parts, columns)[-MAX_ROWS:]


def _spending(spend: Spend, limits: Limits, priced: bool) -> list[Span]:
    cost = cost_text(spend) if priced or spend.known_cost else "cost unknown"
    parts = [(cost, "dim")]
    if (cap := limits.max_cost) is not None:
        dollars = f"{cap:,.2f}".removesuffix(".00") if round(cap, 2) == cap else f"{cap:g}"
        parts = [(f"{cost} of ${dollars}", _urgency(spend.known_cost / cap if cap else 1))]
    if (tokens := limits.max_tokens) is not None:
        share = spend.tokens / tokens if tokens else 1
        parts.append(
            (f"{short_count(spend.tokens)} of {short_count(tokens)} tokens", _urgency(share))
        )
    return parts


def _urgency(share: float) -> str:
    return "error" if share >= _ALARM_SHARE else "warning" if share >= _WARN_SHARE else "dim"


def _folder(path: Path, home: str | Path) -> str:
    text = str("~" / path.relative_to(home) if path.is_relative_to(home) else path)
    return text if len(text) <= _MAX_FOLDER_CHARS else f"…/{path.name}"
