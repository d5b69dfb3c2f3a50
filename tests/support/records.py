"""What sessions, ledgers and learning leave on disk, for the page to show."""

import asyncio
import json
from pathlib import Path

import msgspec

from dexter.frontends.web.routing import Where
from dexter.system.paths import session_folder
from tests.support.transcripts import assistant, write_session


def ask(handler, arguments):
    """A route's answer, with no server."""
    answer = asyncio.run(handler(Where(Path.cwd(), "here"), arguments))
    return json.loads(msgspec.json.encode(answer))


def saved(name, *lines, cwd=None, **header):
    cwd = cwd or Path.cwd()
    return write_session(session_folder(cwd) / f"{name}.jsonl", *lines, cwd=str(cwd), **header)


def reply(*blocks, **fields):
    line = assistant("")
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    line["message"] |= {"content": content, **fields}
    return line


def call(tool, id="c", /, **arguments):
    return {"type": "toolCall", "id": id, "name": tool, "arguments": arguments}


def result(text, id="c", **fields):
    message = {"role": "toolResult", "toolCallId": id, "toolName": "tool", "isError": False}
    message |= {"content": [{"type": "text", "text": text}], **fields}
    return {"type": "message", "message": message}


def line(entry, id="later"):
    return json.dumps({"id": id, "parentId": None, **entry}).encode() + b"\n"


def write_ledger(path, *requests):
    """Each is (epoch milliseconds, model, the fields of its spend)."""
    lines = [{"type": "ledger", "version": 1, "project": "/app"}]
    for id, (time, model, spend) in enumerate(requests):
        held = {"id": str(id), "time": int(time), "pid": 1, "birth": "", "model": model}
        held |= {"purpose": "turn", "input": 9, "output": 9, "inputRate": 0, "outputRate": 0}
        settled = {"spend": {"requests": 1, **spend}, "chargedTokens": 0, "chargedCost": 0}
        lines += [{"type": "reserve", **held}, {"type": "settle", "id": str(id), **settled}]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
