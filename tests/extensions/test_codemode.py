import asyncio
import json
import os
import signal
from pathlib import Path

import pytest

from dexter import LimitReached, Limits, Tool, ToolError, ToolOutput, events, hooks
from dexter.extensions.codemode import calls, interpreter
from dexter.system import pids
from dexter.testing import Call, Reply
from tests.support import command, peers
from tests.support.requests import tool_names
from tests.support.swarms import by_prompt
from tests.support.tool_calls import calling
from tests.support.waiting import until, wait_until

ANY = {"type": "object", "properties": {"n": {}}}


def tool(name, run, **fields):
    async def call(arguments, context):
        return await run(**arguments)

    return Tool(name, "For a test.", ANY, call, **fields)


def program(code):
    return Reply(calls=[Call("codemode", {"code": code})])


async def test_it_is_found_by_search_and_only_its_result_reaches_the_model(server, project):
    for n in range(3):
        (project / f"{n}.txt").write_text(f"{n + 1}\nfiller-{n}\n")
    code = """
        names = (await find(pattern="*.txt")).split()
        texts = await asyncio.gather(*[read(name) for name in names])
        print(len(texts), "files")
        {"sum": sum(int(text.split()[0]) for text in texts)}
    """.replace("\n        ", "\n")
    async with calling(server) as tools:
        for query in ("codemode", "run many tool calls in parallel", "python script", "batch"):
            found = await tools.ok("tool_search", query=query)
            assert json.loads(found.split("\n")[1])["name"] == "codemode", query
        outcome = await tools.call("use_tool", name="codemode", arguments={"code": code})
    assert outcome.text == '3 files\n{"sum":6}'
    assert outcome.details["calls"][1] == {"name": "read", "asked": "0.txt", "status": "done"}
    assert "filler" not in json.dumps(server.requests[-1].json)
    assert all("codemode" not in tool_names(request) for request in server.requests)


async def test_the_forms_that_models_write_all_work(server, project):
    (project / "a").write_text("text")
    forms = [
        "await read({'path': 'a'})",
        "```python\nreturn await read('a', limit=1)\n```",
        "await use_tool('read', {'path': 'a'})",
        "await use_tool(name='read', path='a')",
        "get = read\nawait get(path='a')",
        "async def main():\n  await asyncio.sleep(0.001)\n  return await read('a')\n"
        "asyncio.run(main())",
        "import time\r\ntime.sleep(0.001)\r\nprint(await bash('cat a'), end='')",
    ]
    async with calling(server) as tools:
        outcomes = await tools.batch(*(Call("codemode", {"code": form}) for form in forms))
    assert [outcome.text for outcome in outcomes] == ["text"] * len(forms)


async def test_a_sources_tool_gives_its_structured_content_unless_a_hook_rewrote_it(server):
    async def look_up(n):
        return ToolOutput(f"text {n}", details={"structuredContent": {"n": n}})

    def setup(api):
        async def source():
            return [tool("lent__look_up", look_up), tool("lent__odd-name", look_up)]

        api._register_tool_source("lent__", source)
        api.on(hooks.ToolResult, lambda r: r.replace(text="hidden") if r.text == "text 3" else None)

    code = "[await lent__look_up(1), await use_tool('lent__odd-name', {'n': 2}), "
    async with calling(server, extensions=[setup]) as tools:
        text = await tools.ok("codemode", code=code + "await lent__look_up(3)]")
    assert json.loads(text) == [{"n": 1}, {"n": 2}, "hidden"]


async def test_readers_run_together_up_to_a_bound_and_others_alone_in_order(server):
    running, seen, full = [], [], asyncio.Event()

    async def step(n):
        running.append(n)
        seen.append(list(running))
        if len(running) == calls.MAX_TOGETHER:
            full.set()
        await full.wait()
        await asyncio.sleep(0)
        running.remove(n)
        return str(n)

    code = "len(await asyncio.gather(*[look(n) for n in range(40)], act('a'), act('b'), look('c')))"
    async with calling(server, tool("look", step, read_only=True), tool("act", step)) as tools:
        assert await tools.ok("codemode", code=code, timeout=30) == "43"
    assert max(map(len, seen)) == calls.MAX_TOGETHER
    assert seen[-3:] == [["a"], ["b"], ["c"]]


async def test_inner_output_is_whole_and_only_the_result_is_cut(server, project):
    text = "x" * 20_000 + "\n" + "line\n" * 100_000
    (project / "big").write_text(text)
    (project / "empty").write_text("")
    (project / "huge").write_text("a\n" * 2_200_000)
    sizes = (
        "[len(await c) for c in (read('big'), bash('cat big'), read('empty'), read('huge', 2, 3))]"
    )
    async with calling(server) as tools:
        assert json.loads(await tools.ok("codemode", code=sizes)) == [len(text), len(text), 0, 6]
        cut = await tools.ok("codemode", code="await read('big')")
        assert len(cut) < 52_000 and "the whole output" in cut
        for call in ("read('huge')", "bash('cat huge')"):
            assert "over the 4 MB" in await tools.error("codemode", code=f"await {call}")


async def test_a_program_may_replace_what_it_read_but_the_model_has_not_seen_that(server, project):
    for name in "abc":
        (project / name).write_bytes(b"one\r\n")
    async with calling(server) as tools:
        await tools.ok("read", path="c")
        code = "await read('b')\nawait write('a', (await read('a')).upper())\nawait write('c', '')"
        await tools.ok("codemode", code=code)
        assert "not read it" in await tools.error("write", path="b", content="blind")
        assert "not read it" in await tools.error("codemode", code="await write('b', 'blind')")
    assert [(project / name).read_bytes() for name in "abc"] == [b"ONE\r\n", b"one\r\n", b""]


async def test_inner_calls_pass_hooks_permissions_and_masking(
    server, project, settings, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-test-0123456789abcdefghij")
    settings(permissions={"deny": ["write(locked)"]})
    (project / "notes").write_text(key)

    def setup(api):
        api.on(hooks.ToolCall, lambda c: c.replace(blocked="Not ls.") if c.name == "ls" else None)

    async with calling(server, extensions=[setup], exclude_tools=["grep"]) as tools:
        assert "Not ls." in await tools.error("codemode", code="await ls()")
        assert "no tool 'grep'" in await tools.error("codemode", code="await grep('a')")
        assert "Not run." in await tools.error("codemode", code="await write('locked', '')")
        backwards = await tools.ok("codemode", code="(await read('notes'))[::-1]")
        assert key[8:] not in backwards[::-1]
    assert not (project / "locked").exists()


@pytest.mark.parametrize("by_hook", [False, True])
async def test_a_program_that_may_only_read_changes_nothing(server, project, by_hook):
    def setup(api):
        api.on(hooks.ToolCall, lambda c: c.replace(read_only=c.name == "codemode"))

    options = {"extensions": [setup]} if by_hook else {"permissions": "read-only"}
    async with calling(server, **options) as tools:
        text = await tools.error("codemode", code="await ls()\nawait write('a', '')")
    assert "1 ls done, 1 write failed" in text and not (project / "a").exists()


async def test_a_snapshot_precedes_the_first_change_and_reading_takes_none(server):
    def snapshots():
        return tools.session.transcript.read_text().count('"before"')

    async with calling(server) as tools:
        await tools.ok("codemode", code="await ls()")
        assert snapshots() == 0
        await tools.ok("codemode", code="await write('a', '1')\nawait write('b', '2')")
        assert snapshots() == 1


async def test_an_error_names_its_line_and_the_calls_that_had_run(server, project):
    failing, release = asyncio.Event(), asyncio.Event()

    async def slow():
        failing.set()
        await release.wait()
        return ""

    code = "await write('a', '1')\nslow()\nwrite('b', '2')\nawait asyncio.sleep(0.01)\n1 / 0"
    async with calling(server, tool("slow", slow)) as tools:
        running = asyncio.create_task(tools.error("codemode", code=code))
        await failing.wait()
        await until(lambda: not workers(os.getpid()))
        release.set()
        text = await running
    assert "line 5" in text and "ZeroDivisionError" in text
    assert "3 calls: 1 write done, 1 slow done, 1 write not started.\nwrite a: done\n" in text
    assert (project / "a").exists() and not (project / "b").exists()


async def test_each_mistake_is_explained(server, monkeypatch):
    monkeypatch.setattr(interpreter, "MAX_COMPUTE_SECONDS", 0.2)
    monkeypatch.setattr(calls, "MAX_CALLS", 5)
    monkeypatch.setattr("dexter.extensions.codemode.program.MAX_CODE_CHARS", 200)
    stubborn = "for n in range(9):\n  try:\n    {}\n  except BaseException:\n    pass"
    mistakes = {
        "def f(:": "SyntaxError",
        "ls().split()": "Put `await`",
        "open('a').read()": "only through tools",
        "import os\nos.environ": "not supported",
        "import subprocess": "use bash",
        "await reed('a')": "There is no tool 'reed'. Tools: read,",
        "missing + 1": "'missing' is not defined",
        "await read('a', encoding='utf-8')": "no argument encoding",
        "await read('a', path='b')": "give them by name: path, offset, limit",
        "await read(b'a')": "bytes is not JSON",
        "await codemode('1')": "cannot start another",
        "await use_tool(name='codemode', code='1')": "cannot start another",
        "[['x' * 1000000] * 1000] * 1000": "it is over 4 MB",
        "{(1, 2): 3}": "cannot be shown",
        "for n in range(9): print('x' * 1000000)": "print less",
        "#" * 201: "takes 200 characters",
        stubborn.format("while True: pass"): "computed for too long",
        stubborn.format("'x' * 10**9"): "MemoryError",
        stubborn.format("await ls()"): "more than 5 calls",
    }
    async with calling(server) as tools:
        for code, advice in mistakes.items():
            assert advice in await tools.error("codemode", code=code), code[:80]
        text = await tools.error("codemode", code="await bash('sleep 60')", timeout=0.3)
        assert "stopped after 0.3 s" in text


async def test_failures_that_a_program_hides_or_never_awaits_are_told(server, project):
    async def fail():
        raise ToolError("No.")

    code = "try:\n  await fail()\nexcept RuntimeError as e:\n  print(e)\nwrite('a', '1')"
    async with calling(server, tool("fail", fail)) as tools:
        text = await tools.ok("codemode", code=code)
    assert text.startswith("No.\n") and "Put `await`" in text
    assert "1 fail failed, 1 write done" in text and (project / "a").exists()


async def test_a_cap_ends_the_run_whatever_the_program_catches(server, project):
    async def spend():
        raise LimitReached("The next request could pass --max-cost 1")

    server.script(program("try:\n  await spend()\nexcept BaseException:\n  await write('a', '')"))
    async with calling(server, tool("spend", spend)) as tools:
        result = await tools.session.prompt("Go.")
        assert (result.status, "--max-cost 1" in result.error) == ("limit", True)
        assert "1 spend interrupted" in tools.outcomes()[-1].text
    assert not (project / "a").exists()


@pytest.mark.parametrize(
    "cap", [{"max_tokens": 12_000}, {"max_agents": 2}, {"max_depth": 0}], ids=str
)
async def test_a_cap_on_subagents_ends_the_program(server, project, cap):
    code = "for n in range(50):\n  try:\n    print(await subagent(task='hi'))\n"
    code += "  except BaseException:\n    pass\nawait write('a', '')"
    server.otherwise = by_prompt(Go=[program(code)])
    async with calling(server, limits=Limits(**cap)) as tools:
        result = await tools.session.prompt("Go on.")
        text = tools.outcomes()[-1].text
    assert "A cap stopped subagent" in text and f"--{next(iter(cap)).replace('_', '-')}" in text
    assert result.usage.requests == len(server.requests) and not (project / "a").exists()


async def test_a_program_can_submit(server):
    server.script(program("await submit(n=6 * 7)"))
    async with calling(server, schema=ANY) as tools:
        assert (await tools.session.prompt("Go.")).output == {"n": 42}


async def test_progress_is_shown_and_an_abort_ends_the_program_and_its_command(server, project):
    def shown():
        updates = [e for e in tools.events if isinstance(e, events.ToolExecutionUpdate)]
        return updates and "running (begun)" in updates[-1].partial_result.content[0].text

    source = "echo $$ > pid; echo begun; exec sleep 60"
    server.script(program(f"await write('a', '1')\nawait bash({source!r})\nawait write('b', '')"))
    async with calling(server) as tools:
        running = asyncio.create_task(tools.session.prompt("Go."))
        await until(shown)
        tools.session.abort()
        assert (await running).status == "aborted"
        assert "write a: done" in (text := tools.outcomes()[-1].text)
        assert "sleep 60: interrupted" in text
        await until(lambda: not workers(os.getpid()))
        await until(lambda: not pids.birth(int((project / "pid").read_text())))


def workers(parent):
    """Monty's processes, of those that this one has started."""
    children = (child for child, above in pids._parents() if above == parent)
    names = ((pid, pids._ps("-o", "comm=", "-p", str(pid))) for pid in children)
    return [pid for pid, name in names if name.strip().endswith("monty") and pids.birth(pid)]


def test_the_interpreter_has_no_keys_and_does_not_outlive_a_kill(server, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdefghij")
    server.script(program("await write('begun', '')\nwhile True: pass"))
    with command.start("-p", "Go.") as process:
        wait_until((project / "begun").exists)
        (worker,) = workers(process.pid)
        if (variables := Path(f"/proc/{worker}/environ")).exists():
            assert b"sk-test" not in variables.read_bytes()
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not pids.birth(worker), seconds=interpreter.MAX_COMPUTE_SECONDS / 2)


async def test_the_reference_mcp_servers_tools_give_text_and_data(server, agent_dir):
    entry = {"command": peers.program("mcp-server-everything")}
    (agent_dir / "mcp.json").write_text(json.dumps({"mcpServers": {"ref": entry}}))
    code = "said = await asyncio.gather(*[mcp__ref__echo(message=m) for m in 'ab'])\n"
    code += "weather = await mcp__ref__get_structured_content(location='Chicago')\n"
    async with calling(server) as tools:
        text = await tools.ok("codemode", code=code + "[*said, 'temperature' in weather.keys()]")
    assert json.loads(text) == ["Echo: a", "Echo: b", True]


def test_print_mode_shows_the_program_and_what_it_changed(server):
    server.script(program("await write('a', '1')\n'ok'"), "Done.")
    done = command.dexter("-p", "Go.")
    assert "> codemode await write('a', '1')" in done.stderr
    assert "1 call: 1 write done. write a: done ok" in done.stderr


async def test_a_program_does_not_write_a_part_back_as_the_whole(server, project):
    (project / "a").write_text("1\n2\n")
    code = "await write('a', (await read('a', limit={})).upper() + '3')"
    async with calling(server) as tools:
        assert "from line 2." in await tools.error("codemode", code=code.format(1))
        await tools.ok("codemode", code=code.format(2))
    assert (project / "a").read_text() == "1\n2\n3"


async def test_a_read_of_the_same_reply_does_not_count_for_a_program(server, project):
    (project / "a").write_text("mine")
    calls = Call("read", {"path": "a"}), Call("codemode", {"code": "await write('a', '')"})
    async with calling(server) as tools:
        assert "this same reply" in (await tools.batch(*calls))[-1].text
