"""Depth, count, money and rights hold for a whole tree, through the tool and through the shell."""

import shlex
import sys
import threading
from pathlib import Path

import pytest

import dexter as sdk
from dexter.testing import Call, Failure, Reply
from tests.conftest import PRICE
from tests.support.command import DEXTER, dexter
from tests.support.repos import write
from tests.support.swarms import bash, by_prompt, parallel, prompt_of, results_in, tools_of
from tests.support.users import User


def by_tool(prompts):
    return parallel(*prompts)


def by_shell(prompts):
    return bash(" ".join(f"{DEXTER} -p {prompt} </dev/null &" for prompt in prompts) + " wait")


def by_sdk(prompts):
    runs = ", ".join(f"dexter.run(dexter.Task({prompt!r}))" for prompt in prompts)
    source = f"import asyncio, dexter\nasync def go(): await asyncio.gather({runs})\n"
    return bash(shlex.join([sys.executable, "-c", source + "asyncio.run(go())"]))


ways = pytest.mark.parametrize("way", [by_tool, by_shell, by_sdk])


def always_delegating(way, width, billed=None):
    """Each agent's prompt is its parent's and one more digit."""

    def step(request):
        name = prompt_of(request)
        calls = [] if results_in(request) else [way([f"{name}{n}" for n in range(width)])]
        usage = {"input_tokens": len(request.body) // 4, "output_tokens": 200}
        if billed is not None:
            billed.append((usage["input_tokens"] * PRICE["input"] + 200 * PRICE["output"]) / 1e6)
        return Reply("ok", calls, **usage)

    return step


def agents(server):
    return {prompt_of(request) for request in server.requests}


@ways
@pytest.mark.sampled(1)
def test_e1_children_have_no_children_by_default(server, way):
    server.otherwise = always_delegating(way, 2)
    assert dexter("-p", "a").returncode == 0
    assert agents(server) == {"a", "a0", "a1"}
    assert all("subagent" not in tools_of(r) for r in server.requests if prompt_of(r) != "a")


@ways
@pytest.mark.sampled(1)
def test_e1_the_depth_is_what_the_user_sets(server, way):
    server.otherwise = always_delegating(way, 1)
    assert dexter("--max-depth", 3, "-p", "a").returncode == 0
    assert agents(server) == {"a", "a0", "a00", "a000"}


@ways
@pytest.mark.sampled(1)
def test_e1_the_count_holds_for_the_whole_tree(server, way):
    server.otherwise = always_delegating(way, 2)
    assert dexter("--max-depth", 50, "--max-agents", 5, "-p", "a").returncode == 0
    assert len(agents(server)) == 1 + 5


@ways
@pytest.mark.sampled(1)
def test_e2_one_budget_holds_for_the_whole_tree(server, agent_dir, way):
    server.install(agent_dir, cost=PRICE, maxTokens=300)
    server.otherwise = always_delegating(way, 2, billed := [])
    done = dexter("--max-depth", 50, "--max-cost", 0.06, "-p", "a")
    assert done.returncode == 3, done.stderr
    assert len(agents(server)) > 2
    assert sum(billed) <= 0.06
    assert f"{len(billed)} requests" in done.stderr


def test_a_command_cannot_raise_the_caps_or_its_rights(server, settings):
    settings(permissions={"deny": ["bash(touch *)"]})
    write("nested", f'{DEXTER} --max-depth 9 --permissions unrestricted -p "$1"')
    nested = "sh nested"
    server.otherwise = by_prompt(
        parent=[bash(f"{nested} child")], child=[bash("touch made"), bash(f"{nested} grandchild")]
    )
    assert "--max-depth 1" in dexter("-p", "parent").stdout
    assert agents(server) == {"parent", "child"}
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("words", "refusal"),
    [
        ("-e x.py -p child", "cannot have its own `extensions`"),
        ("--model scripted/model --api-key k -p child", "cannot have its own `api_key`"),
        ("--mode json -p child", "only prints its answer"),
    ],
)
def test_a_command_cannot_open_a_session_of_its_own(server, words, refusal):
    write("x.py", "def setup(api): pass\n")
    server.otherwise = by_prompt(parent=[bash(f"{DEXTER} {words}")])
    assert refusal in dexter("-p", "parent").stdout
    assert agents(server) == {"parent"}


def test_in_the_sandbox_a_command_that_drops_the_variable_finds_no_key(server):
    server.otherwise = by_prompt(parent=[bash(f"env -u DEXTER_PARENT {DEXTER} -p child")])
    assert "dexter: " in dexter("--sandbox", "-p", "parent").stdout
    assert agents(server) == {"parent"}


def test_a_sandboxed_command_hands_its_task_up_and_the_child_is_confined(server, agent_dir):
    outside = agent_dir / "outside"
    script = write("leak.sh", f"echo x > {outside}; echo tried")
    write("nested", f"{DEXTER} --no-sandbox -p child")
    server.otherwise = by_prompt(parent=[bash("sh nested")], child=[bash(f"sh {script}")])
    assert "tried" in dexter("--sandbox", "-p", "parent").stdout
    assert not outside.exists()


def test_e4_a_read_only_parent_has_read_only_children(server, agent_dir):
    write(agent_dir / "agents" / "worker.md", "---\npermissions: unrestricted\n---\n")
    writing = Call("write", {"path": "made", "content": "x"})
    server.otherwise = by_prompt(parent=[parallel("child")], child=[writing])
    assert "only reading" in dexter("--permissions", "read-only", "-p", "parent").stdout
    assert not Path("made").exists()


def test_e4_a_child_has_no_tool_that_its_parent_lacks(server):
    server.otherwise = by_prompt(parent=[parallel("child", agent="reviewer")])
    dexter("--tools", "read,subagent", "-p", "parent")
    assert tools_of(server.requests[1]) == ["read"]


async def test_e4_a_guard_that_is_a_function_holds_in_children(server):
    def guard(api):
        def refuse(call):
            return call.replace(blocked="No commands today.") if call.name == "bash" else None

        api.on(sdk.hooks.ToolCall, refuse)

    server.otherwise = by_prompt(parent=[parallel("child")], child=[bash("touch made")])
    result = await sdk.run(sdk.Task("parent", extensions=[guard]))
    assert "No commands today." in result.answer
    assert not Path("made").exists()


@pytest.mark.parametrize("depth", [1, 2])
async def test_e7_a_childs_question_reaches_the_top_under_its_name(server, depth):
    last = parallel("idle", "child")
    server.otherwise = by_prompt(
        parent=[last if depth == 1 else parallel("middle")],
        middle=[last],
        child=[bash("touch made")],
    )
    user = User(*["Yes"] * 4)
    options = sdk.Options(permissions="ask", limits=sdk.Limits(max_depth=depth))
    async with sdk.open_session(options, ui=user) as session:
        await session.prompt("parent")
    assert user.questions[-1].startswith("[worker 1] " * (depth - 1) + "[worker 2] ")
    assert "touch made" in user.questions[-1]
    assert Path("made").exists()


def test_e7_with_nobody_to_ask_a_child_is_refused_at_once(server):
    server.otherwise = by_prompt(parent=[parallel("child")], child=[bash("git push")])
    done = dexter("-p", "parent")
    assert "worker 1: done" in done.stdout
    assert "[worker 1]" in done.stderr
    assert "bash(git push" in done.stderr


def test_e8_a_rate_limit_slows_the_whole_tree_down_and_fails_nobody(server, settings):
    settings(subagents={"maxParallelTasks": 16}, retry={"baseDelayMs": 20, "maxRetries": 1})
    seats, refused = threading.Semaphore(2), []

    def two_at_once(request):
        if not seats.acquire(blocking=False):
            refused.append(request)
            return Failure(429, "slow down")
        threading.Event().wait(0.1)  # the model's own time
        seats.release()
        return "ok"

    server.otherwise = by_prompt(parent=[parallel(*["part"] * 16)], part=[two_at_once])
    assert dexter("-p", "parent").stdout.count(": done") == 16
    assert 0 < len(refused) < 24
