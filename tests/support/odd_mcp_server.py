"""An MCP server with the bad habits of real ones. It uses no SDK, so that it starts at once.

Usage: python odd_mcp_server.py RECORD [HABIT...]. RECORD gets its pid and each message.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

MODERN = "2026-07-28"
LONG_NAME = "a_name_that_goes_on" * 5
UNION = {
    "oneOf": [
        {"properties": {"id": {"type": "integer"}}, "required": ["id"]},
        {"properties": {"tags": {"type": "array"}}, "required": ["tags"]},
    ]
}


def tool(name, schema=None, **hints):
    schema = {"type": "object", **(schema or {})}
    return {
        "name": name,
        "description": f"Odd {name}.",
        "inputSchema": schema,
        "annotations": hints,
    }


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


class Odd:
    def __init__(self, habits=(), notify=lambda method: None):
        self.habits, self.notify = habits, notify
        plain = ("env", "huge", "fail", "hang", "die", "grow", "data", "a.b", "a_b", LONG_NAME)
        self.tools = [
            *map(tool, (*plain, "touch")),
            tool("look", readOnlyHint=not Path("look-changes").exists()),
            tool("wipe", destructiveHint=True),
            tool("union", UNION),
            tool("broken", {"properties": {"x": {"type": "nonsense"}}}),
        ]
        if "sloppy" in habits:
            self.tools += [
                {"name": "bare"},
                {"name": "untyped", "inputSchema": {"properties": [], "required": None}},
                {"name": "listing", "inputSchema": {"type": "array"}},
                tool("rows") | {"outputSchema": {"type": "array"}},
            ]

    def answer(self, message):
        method, params = message.get("method"), message.get("params", {})
        if not (method and "id" in message) or params.get("name") == "hang":
            return None
        if (result := self._result(method, params)) is None:
            error = {"code": -32601, "message": "No such method"}
            return {"jsonrpc": "2.0", "id": message["id"], "error": error}
        if "modern" in self.habits:
            result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}

    def _result(self, method, params):
        offers = {"capabilities": {"tools": {"listChanged": True}}}
        if method == "server/discover" and "modern" in self.habits:
            return offers | {"supportedVersions": [MODERN]}
        if method == "initialize" and "modern" not in self.habits:
            about = {"name": "odd", "version": "1"}
            offers |= {"instructions": "Look before you wipe."}
            return offers | {"protocolVersion": params["protocolVersion"], "serverInfo": about}
        if method == "tools/list":  # the second page names itself as the next
            page = self.tools[3:] if params.get("cursor") else self.tools[:3]
            return {"tools": page, "nextCursor": "more"}
        return self._call(params["name"], params) if method == "tools/call" else None

    def _call(self, name, params):
        if name == "die":
            sys.exit("out of luck")
        if name == "grow":
            self.tools.append(tool("sprout"))
            self.notify("notifications/tools/list_changed")
        if name == "data" and (size := params["arguments"].get("size")):
            return text("In brief.", structuredContent={"n": "x" * size})
        if name == "touch":
            return text(f"status {subprocess.call(['touch', params['arguments']['path']])}")
        return {
            "env": text(" ".join(f"{k}={len(v)}" for k, v in os.environ.items())),
            "huge": text("word " * 100_000),
            "fail": text("It went wrong.", isError=True),
            "data": {"content": [], "structuredContent": {"n": 1}},
        }.get(name) or text(f"{name} ran")


def main(record, *habits):
    def send(message):
        print(json.dumps(message), flush=True)

    odd = Odd(habits, lambda method: send({"jsonrpc": "2.0", "method": method}))
    with open(record, "a", buffering=1) as log:
        if "stubborn" in habits:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            print(json.dumps({"pid": subprocess.Popen(["sleep", "600"]).pid}), file=log)
        print(json.dumps({"pid": os.getpid()}), file=log)
        print("Welcome to the odd server!", flush=True)
        print("chatter " * 20_000, file=sys.stderr, flush=True)
        for line in sys.stdin:
            log.write(line)
            if "curious" in habits and "tools/call" in line:
                form = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
                send({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": form})
            if "mute" not in habits and (answer := odd.answer(json.loads(line))):
                send(answer)
    time.sleep(600 * ("stubborn" in habits))


if __name__ == "__main__":
    main(*sys.argv[1:])
