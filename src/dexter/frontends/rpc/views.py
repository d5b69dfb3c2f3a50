"""A session and its model, in the shapes that pi's clients expect."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from msgspec import Raw

from dexter.agent.session.entries import (
    BashExecutionMessage,
    BranchSummary,
    Compaction,
    CustomMessage,
    CustomMessageEntry,
    Entry,
    Label,
    MessageEntry,
    SystemMessage,
)
from dexter.agent.session.excerpts import as_written
from dexter.agent.session.log import SessionLog
from dexter.ai.messages import AssistantMessage, Message, ToolResultMessage, UserMessage
from dexter.ai.model import Model, Price
from dexter.frontends.rpc.records import present
from dexter.guard.spend import Spend, as_spend
from dexter.runtime.controls import Controls
from dexter.runtime.resources import KINDS, package_paths
from dexter.runtime.session_series import SessionSeries
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject
from dexter.system.paths import agent_dir
from dexter.system.text import bare_urls


def model(of: Model) -> JsonObject:
    """Only named fields, since headers and request parameters may hold a key."""
    price = of.cost or Price(input=0, output=0)
    cost = present(
        input=price.input,
        output=price.output,
        cacheRead=price.input if price.cache_read is None else price.cache_read,
        cacheWrite=price.cache_write or 0,
        tiers=price.tiers or None,
        unknown=of.cost is None or None,
    )
    return present(
        id=of.id,
        name=of.name or of.id,
        api=of.api,
        provider=of.provider,
        baseUrl=bare_urls(of.base_url),
        reasoning=of.reasoning,
        thinkingLevelMap=of.thinking_level_map or None,
        input=of.input,
        cost=cost,
        contextWindow=of.context_window,
        maxTokens=of.max_tokens,
    )


def session_file(log: SessionLog) -> str | None:
    """It is written with the first message."""
    return str(log.path) if log.path else None


def messages(log: SessionLog) -> list[object]:
    """Those since the last compaction, each in its own role and not as the model is told of it."""
    view, branch = log.view, log.branch()
    shown = dict(zip((source.id for source in view.sources), view.messages, strict=True))
    found: list[object] = []
    kept = patched = True
    last = next((entry for entry in reversed(branch) if isinstance(entry, Compaction)), None)
    if last:
        summary = {"summary": last.summary, "tokensBefore": last.tokens_before}
        found += filter(None, [last.system_message, _in_role("compactionSummary", last, summary)])
        kept = patched = False
    for entry in branch:
        kept |= last is not None and entry.id in (last.first_kept_entry_id, last.id)
        patched |= entry is last
        match entry:
            case MessageEntry(message=SystemMessage()):
                found += [entry.message] * patched
            case MessageEntry(message=BashExecutionMessage()):
                found += [entry.message] * kept
            case _ if entry.id in shown and entry is not last:
                found.append(_message(entry, shown[entry.id]))
            case _:
                pass
    return found


def _message(entry: Entry, shown: Message) -> object:
    match entry:
        case MessageEntry(message=CustomMessage()):
            return entry.message
        case CustomMessageEntry():
            fields = entry.custom_type, entry.content, entry.display, entry.details
            return CustomMessage(*fields, timestamp=_epoch_ms(entry))
        case BranchSummary():
            said = {"summary": entry.summary, "fromId": entry.from_id}
            return _in_role("branchSummary", entry, said)
        case _:
            return shown


def _in_role(role: str, entry: Entry, fields: JsonObject) -> JsonObject:
    return {"role": role, **fields, "timestamp": _epoch_ms(entry)}


def _epoch_ms(entry: Entry) -> int:
    try:
        return round(datetime.fromisoformat(entry.timestamp).timestamp() * 1000)
    except ValueError:
        return 0


def tree(controls: Controls) -> Raw:
    """Spelt out here, since it nests as deep as the session is long, which no encoder takes."""
    log, children = controls.log, defaultdict(list)
    labels = {entry.target_id: entry for entry in log.entries.values() if isinstance(entry, Label)}
    for fields in as_written(log, log.entries.values()):
        node = {"entry": fields}
        if (mark := labels.get(fields["id"])) and mark.label:
            node |= present(label=mark.label, labelTimestamp=mark.timestamp)
        opening = jsontext.encode(controls.masked(node))[:-1] + b',"children":['
        children[fields["parentId"]].append((fields["id"], opening))
    pieces, levels = [b'{"tree":['], [enumerate(children[None])]
    while levels:
        if step := next(levels[-1], None):
            place, (id, opening) = step
            pieces.append(b"," * bool(place) + opening)
            levels.append(enumerate(children[id]))
        else:
            levels.pop()
            pieces.append(b"]}" if levels else b'],"leafId":%b}' % jsontext.encode(log.leaf))
    return Raw(b"".join(pieces))


def recorded_spend(log: SessionLog) -> Spend:
    replies = (m for m in _all_messages(log) if isinstance(m, AssistantMessage))
    return sum((as_spend(reply.usage) for reply in replies), Spend())


def stats(controls: Controls, spend: Spend) -> JsonObject:
    log, tokens, window = controls.log, controls.context_tokens, controls.window
    said = list(_all_messages(log))
    kinds = Counter(map(type, said))
    return present(
        sessionFile=session_file(log),
        sessionId=log.header.id,
        userMessages=kinds[UserMessage],
        assistantMessages=kinds[AssistantMessage],
        toolCalls=sum(len(m.calls) for m in said if isinstance(m, AssistantMessage)),
        toolResults=kinds[ToolResultMessage],
        totalMessages=len(said),
        tokens={
            "input": spend.input,
            "output": spend.output,
            "cacheRead": spend.cache_read,
            "cacheWrite": spend.cache_write,
            "total": spend.tokens,
        },
        cost=spend.known_cost,
        costUnknown=spend.cost is None or None,
        contextUsage={"tokens": tokens, "contextWindow": window, "percent": 100 * tokens / window},
    )


def _all_messages(log: SessionLog) -> Iterator[object]:
    return (entry.message for entry in log.entries.values() if isinstance(entry, MessageEntry))


def commands(series: SessionSeries, controls: Controls) -> list[JsonObject]:
    """What `prompt` takes after a slash."""
    added, files, options = series.extensions.all.commands, controls.prompt_files(), series.options
    rows = [(name, one.description, "extension", one.owner) for name, one in added.items()]
    for name, about in controls.prompts().items():
        if name not in added:
            kind = "skill" if name.startswith("skill:") else "prompt"
            rows.append((name, about, kind, files.get(name, "")))
    flagged = (*options.extensions, *options.skills, *options.prompt_templates)
    given = [_real(source) for source in flagged if not callable(source)]
    folder = series.project.folder
    packaged = {_real(p) for kind in KINDS for p in package_paths(kind, series.settings, folder)}
    project = folder.parent if folder else controls.session.cwd

    def source_info(path: str) -> JsonObject:
        source, scope, origin = "builtin", "temporary", "top-level"
        if os.path.isabs(path):
            file, source, scope = _real(path), "local", "user"
            origin = "package" if file in packaged else origin
            if any(map(file.is_relative_to, given)):
                source, scope = "cli", "temporary"
            elif file.is_relative_to(project) and not _real(agent_dir()).is_relative_to(project):
                scope = "project"
        return {"path": path, "source": source, "scope": scope, "origin": origin}

    return [
        {"name": name, "description": about, "source": kind, "sourceInfo": source_info(path)}
        for name, about, kind, path in rows
    ]


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
