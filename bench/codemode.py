"""The bytes that codemode saves on a job of 50 calls: adding up one field of 50 records.

The baseline is the best that a model can do with the same tool: all 50 calls in one reply.
Codemode's side pays for the search that finds it, and for a first look at one record.
"""

import json
from collections.abc import Iterator

from bench.contenders import Contender
from bench.report import Row
from dexter.testing import Call, Reply, Request, ScriptedServer, Step

CALLS = 50
_PATHS = [f"orders/{number}.json" for number in range(CALLS)]
_PROGRAM = f"""texts = await asyncio.gather(*[read(f"orders/{{n}}.json") for n in range({CALLS})])
sum(json.loads(text)["total"] for text in texts)"""
_ORDERS = [
    {
        "id": number,
        "customer": {"name": f"Customer {number}", "city": "Lisbon"},
        "lines": [{"sku": f"A-{number}-{n}", "count": n, "price": 7} for n in range(1, 11)],
        "total": 385 + number,
    }
    for number in range(CALLS)
]


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    direct = _job(server, dexter, Reply(calls=[Call("read", {"path": path}) for path in _PATHS]))
    scripted = _job(
        server,
        dexter,
        Reply(
            calls=[Call("tool_search", {"query": "codemode"}), Call("read", {"path": _PATHS[0]})]
        ),
        Call("use_tool", {"name": "codemode", "arguments": {"code": _PROGRAM}}),
    )
    assert _results(direct) == [json.dumps(order, indent=2) for order in _ORDERS]
    assert _results(scripted)[-1] == str(sum(385 + number for number in range(CALLS)))
    against = "all calls in one reply"
    ours, theirs = (len(sent[-1].body) - len(sent[0].body) for sent in (scripted, direct))
    yield Row(f"Added to the context by {CALLS} calls in codemode", "B", ours, theirs, against, 0.2)
    ours, theirs = (sum(len(request.body) for request in sent) for sent in (scripted, direct))
    yield Row("Sent in all requests of that job", "B", ours, theirs, against, None)


def _job(server: ScriptedServer, dexter: Contender, *steps: Step) -> list[Request]:
    with dexter.home(server) as home:
        (home.project / "orders").mkdir()
        for path, order in zip(_PATHS, _ORDERS, strict=True):
            (home.project / path).write_text(json.dumps(order, indent=2))
        server.requests.clear()
        server.script(*steps, "done")
        home.run()
    return list(server.requests)


def _results(sent: list[Request]) -> list[str]:
    return [m["content"] for m in sent[-1].json["messages"] if m["role"] == "tool"]
