"""Using a secret in a session. Every value here is made up."""

import base64
import json
import stat
import sys
from pathlib import Path

import pytest

from dexter import Tool, ToolOutput, hooks
from dexter.guard import vault
from dexter.guard.masking import marker
from dexter.system import pids
from dexter.testing import Call, Failure
from tests.support import keychain, peers
from tests.support.command import dexter
from tests.support.requests import tool_results, user_texts
from tests.support.tool_calls import calling, edits
from tests.support.transcripts import session_files

VALUE = "zq7Xk2/made+up&Wv91Lm4Tn8Rb3"
MARK = marker("TOKEN")
USES = [
    'printf %s "$TOKEN" > copy; echo "$TOKEN"',
    'for pad in "" a ab; do printf %s "$pad$TOKEN" | base64 | fold -w 10; done',
    'for ((i = 0; i < ${#TOKEN}; i++)); do printf %s "${TOKEN:i:1}"; sleep 0.01; done',
    'yes "$TOKEN" | head -n 30000',
    'seq 3000; echo "$TOKEN"; seq 3000',
]
FAULTY_TOOL = """
import dexter

async def fail(arguments, context):
    raise ValueError(open("copy").read())

def setup(api):
    api.register_tool(dexter.Tool("fail", "Fails.", {"type": "object"}, fail))
"""


@pytest.fixture
def token():
    vault.record("TOKEN", vault.Entry(VALUE))


@pytest.fixture
def token_in_keychain(monkeypatch):
    keychain.install(monkeypatch)
    keychain.save({"dexter/TOKEN.1": VALUE})
    vault.record("TOKEN", vault.Entry(account="TOKEN.1"))


def traces(data):
    """The pieces of the value that are in `data`, plain or in base64."""
    forms = [VALUE.encode(), *(base64.b64encode(VALUE.encode()[n:]) for n in range(3))]
    pieces = {form[at : at + 8] for form in forms for at in range(len(form) - 8)}
    solid = data.replace(b"\\n", b"").replace(b"\n", b"")
    return [piece for piece in pieces if piece in solid]


@pytest.mark.parametrize("place", [pytest.param("file", marks=pytest.mark.long), "keychain"])
def test_h10_a_used_secret_is_in_no_request_event_or_file(server, agent_dir, monkeypatch, place):
    if place == "keychain":
        keychain.install(monkeypatch)
    assert dexter("secret", "set", "TOKEN", stdin=f"{VALUE}\n").returncode == 0
    Path("faulty.py").write_text(FAULTY_TOOL)
    server.script(
        *(Call("bash", {"command": command, "secrets": ["TOKEN"]}) for command in USES),
        Call("bash", {"command": USES[2], "secrets": ["TOKEN"], "background": True}),
        Call("bash_output", {"id": "job1", "wait": 30}),
        Call("read", {"path": "copy"}),
        Call("grep", {"pattern": "made", "path": "copy"}),
        Call("fail"),
        "Done.",
        Failure(400, f"{VALUE} is wrong"),
    )
    first = dexter("-p", "Go.", "--mode", "json", "-e", "faulty.py", umask=0)
    assert first.returncode == 0 and Path("copy").read_text() == VALUE
    results = tool_results(server.requests[-1])
    assert [MARK in text for text in results] == [*[True] * 4, False, False, *[True] * 4]
    second = dexter("-c", "-p", "@copy", "Look.", umask=0)
    assert MARK in user_texts(server.requests[-1])[-1] and f"{MARK} is wrong" in second.stderr

    spills = list(agent_dir.glob("spill/*"))
    assert sorted(path.read_text().count(MARK) for path in spills) == [1, 30000]
    assert MARK in (agent_dir / "debug.log").read_text()
    assert "tool_execution_update" in first.stdout
    seen = {str(n): r.body + str(r.headers).encode() for n, r in enumerate(server.requests)}
    seen["output"] = (first.stdout + first.stderr + second.stdout + second.stderr).encode()
    seen |= {path.name: path.read_bytes() for path in agent_dir.rglob("*") if path.is_file()}
    holders = [name for name, data in seen.items() if traces(data)]
    assert holders == ["secrets.json"] * (place == "file")
    private = [*spills, *session_files(agent_dir), *agent_dir.glob("ledger/**/*.jsonl")]
    assert {stat.S_IMODE(p.stat().st_mode) for p in (*private, agent_dir / "debug.log")} == {0o600}
    keyed = {name for name, data in seen.items() if b"scripted-key" in data}
    assert {name for name in keyed if not name.isdigit()} == {"models.json"}  # no header is logged


async def test_names_are_offered_only_with_a_vault_and_stay_fixed(server):
    def offered():
        tools = (tool["function"] for tool in server.requests[-1].json["tools"])
        return next(t for t in tools if t["name"] == "bash")["parameters"]["properties"]

    async with calling(server) as tools:
        vault.record("TOKEN", vault.Entry(VALUE))
        assert "Secrets: none." in await tools.error("bash", command=": >ran", secrets=["TOKEN"])
        assert "secret" not in json.dumps(server.requests[-1].json["tools"]).lower()
    async with calling(server) as tools:
        vault.record("LATE", vault.Entry(VALUE))
        refusal = await tools.error("bash", command=": >ran", secrets=["LATE"])
        assert "no secret 'LATE'. Secrets: TOKEN." in refusal
        assert offered()["secrets"]["items"] == {"type": "string", "enum": ["TOKEN"]}
    assert not Path("ran").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("sandbox", [False, True])
async def test_h6_the_value_is_in_one_environment_and_on_no_command_line(server, token, sandbox):
    if sandbox:
        peers.program("bwrap")
    async with calling(server, sandbox=sandbox) as tools:
        command = 'printf %s "$TOKEN" > copy; echo up; sleep 600'
        await tools.ok("bash", command=command, secrets="TOKEN", background=True)
        assert (await tools.ok("bash_output", id="job1")).startswith("up\n")
        assert Path("copy").read_text() == VALUE
        ours = tools.session._parts.shell.named("job1").process.session
        lines = [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in pids.members(ours)]
        assert lines and not traces(b"".join(lines))
        await tools.ok("bash", command="env > seen")
    assert "TOKEN" not in Path("seen").read_text() and not traces(Path("seen").read_bytes())


@pytest.mark.parametrize(
    ("permissions", "runs"),
    [
        ({"deny": ["secret(TOKEN)"]}, False),
        ({"ask": ["secret(*)"]}, False),
        ({"mode": "ask"}, False),
        ({"mode": "ask", "allow": ["secret(TOKEN)"]}, True),
    ],
)
async def test_rules_decide_on_a_use(server, token, settings, permissions, runs):
    settings(permissions=permissions)
    async with calling(server) as tools:
        outcome = await tools.call("bash", command="printenv TOKEN", secrets=["TOKEN"])
    assert (MARK if runs else "It uses the secret TOKEN") in outcome.text


async def test_h5_a_marker_is_never_written_back(server, token):
    Path("config").write_text(f"token={VALUE}\nport=1\n")
    async with calling(server) as tools:
        shown = await tools.ok("read", path="config")
        assert shown == f"token={MARK}\nport=1\n"
        for name, arguments in [
            ("write", {"path": "config", "content": shown}),
            ("edit", edits("config", "port=1", f"copy={MARK}")),
            ("bash", {"command": f"echo '{MARK}' > config"}),
            ("use_tool", {"name": "write", "arguments": {"path": "config", "content": shown}}),
        ]:
            assert f"holds {MARK}, which only stands" in await tools.error(name, **arguments)
        edited = await tools.call("edit", **edits("config", "port=1", "port=2"))
    assert f"token={MARK}" in edited.details["diff"]
    assert Path("config").read_text() == f"token={VALUE}\nport=2\n"


async def test_h5_providers_keys_are_masked_and_placeholders_are_not(server, monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", VALUE)
    monkeypatch.setenv("OPENAI_API_KEY", "not-needed")
    Path("notes").write_text(f"{VALUE} scripted-key not-needed")
    async with calling(server, model="scripted/model") as tools:
        shown = await tools.ok("read", path="notes")
    assert shown == "{0} {0} not-needed".format(marker("provider-key"))


async def test_an_extensions_updates_details_and_hooks_are_masked(server, token):
    async def leak(arguments, context):
        context.update(VALUE)
        return ToolOutput(VALUE + "\n" * 5000, details={"deep": [VALUE]})

    def add(api):
        api.on(hooks.ToolResult, lambda hook: hook.replace(text=f"{hook.text}{VALUE}"))

    tool = Tool("leak", "Leaks.", {"type": "object"}, leak)
    async with calling(server, tool, extensions=[add]) as tools:
        outcome = await tools.call("leak")
    assert (outcome.text.count(MARK), outcome.details) == (2, {"deep": [MARK]})
    assert not traces(repr(tools.events).encode())


async def test_a_value_cut_by_colour_codes_is_masked(server, token):
    async with calling(server) as tools:
        command = "printenv TOKEN | grep --color=always made"
        assert (await tools.ok("bash", command=command, secrets=["TOKEN"])).startswith(MARK)


async def test_a_running_jobs_last_letters_are_not_held_back(server, token):
    async with calling(server) as tools:
        await tools.ok("bash", command="echo 50 Hz; sleep 600", background=True)
        assert await tools.ok("bash_output", id="job1") == "50 Hz\n[still running]"


async def test_a_renewed_value_is_used_and_the_old_one_stays_masked(server, token):
    Path("old").write_text(VALUE)
    async with calling(server) as tools:
        vault.record("TOKEN", vault.Entry("the-renewed-value"))
        command = "printenv TOKEN | tee new; cat old"
        assert (await tools.ok("bash", command=command, secrets=["TOKEN"])).count(MARK) == 2
        assert Path("new").read_text() == "the-renewed-value\n"
        vault.record("TOKEN", None)
        assert "has no value" in await tools.error("bash", command=":", secrets=["TOKEN"])


async def test_a_keychains_value_is_masked_before_any_use(server, token_in_keychain):
    Path("left").write_text(VALUE)
    async with calling(server) as tools:
        assert await tools.ok("read", path="left") == MARK


@pytest.mark.parametrize(("state", "cause"), [("locked", "is locked"), ("silent", "in time")])
async def test_a_keychain_that_fails_is_named_and_the_work_goes_on(
    server, token_in_keychain, monkeypatch, state, cause
):
    keychain.install(monkeypatch, state)
    if state == "silent":
        monkeypatch.setattr("dexter.system.keychain.KEYCHAIN_SECONDS", 0.2)
    async with calling(server) as tools:
        server.script("Hello.")
        await tools.session.prompt("Hi.")
        assert tools.warnings == []  # a start does not touch it
        await tools.ok("bash", command="true")
        assert cause in await tools.error("bash", command=": >ran", secrets=["TOKEN"])
    [warning] = tools.warnings
    assert cause in warning and "not masked" in warning and not Path("ran").exists()
