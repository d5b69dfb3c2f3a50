"""A task on a worker gets the stricter of the worker's rights and its client's."""

import json

import pytest

from dexter import Limits, Options, Task
from dexter.guard.settings import PermissionSettings, SandboxSettings
from dexter.runtime.lineage import Rights
from dexter.swarm.cluster.transfer.manifest import Terms
from dexter.swarm.cluster.worker.ceiling import lowered
from tests.support.repos import write

TASK = Task("Go", cwd=".")


def granted(flags=None, tools=("*",), sandbox=None, task=TASK, **permissions):
    theirs = Rights(PermissionSettings(**permissions), sandbox or SandboxSettings(), tools)
    return lowered(task, Terms(rights=theirs), flags or Options())[1].rights


@pytest.mark.parametrize(
    ("flag", "setting", "client", "mode"),
    [
        (None, "auto", "unrestricted", "auto"),
        (None, "ask", "auto", "ask"),
        ("unrestricted", "ask", "unrestricted", "unrestricted"),
        ("unrestricted", "auto", "read-only", "read-only"),
        ("read-only", "auto", "auto", "read-only"),
    ],
)
def test_the_stricter_mode_holds(settings, flag, setting, client, mode):
    settings(permissions={"mode": setting})
    assert granted(Options(permissions=flag), mode=client).permissions.mode == mode


def test_either_side_can_forbid_and_both_must_allow(settings):
    settings(permissions={"allow": ["bash(a)", "bash(b)"], "ask": ["ls"], "deny": ["edit"]})
    rights = granted(allow=("bash(b)", "bash(c)"), ask=("find",), deny=("write",))
    assert rights.permissions == PermissionSettings(
        "auto", ("bash(b)",), ("ls", "find"), ("edit", "write")
    )


def test_the_sandbox_is_on_unless_both_go_without_and_is_as_tight_as_both(settings):
    settings(sandbox={"writable": ["/a", "/b"], "readable": ["/r"], "hidden": ["/x"]})
    theirs = SandboxSettings(True, network=False, writable=("/b", "/c"), hidden=("/y",))
    assert granted().sandbox == SandboxSettings(True, True, ("/a", "/b"), ("/r",), ("/x",))
    assert not granted(Options(sandbox=False)).sandbox.enabled
    both = granted(Options(sandbox=False), sandbox=theirs).sandbox
    assert both == SandboxSettings(True, False, ("/b",), (), ("/x", "/y"))


@pytest.mark.parametrize(
    ("own", "theirs", "tools"),
    [
        (["read", "grep"], ("*",), {"read", "grep"}),
        (["read", "grep"], ("read", "write"), {"read"}),
        (["bash"], ("*",), {"bash", "bash_output", "kill_shell"}),
        (["mcp__*"], ("read", "mcp__a__*"), {"mcp__a__*"}),
        (["mcp__a__one"], ("mcp__a__*",), {"mcp__a__one"}),
        ([], ("*",), set()),
    ],
)
def test_a_task_has_only_tools_that_both_have(settings, own, theirs, tools):
    settings(defaultTools=own)
    assert set(granted(tools=theirs).tools) == tools


def test_a_task_cannot_name_what_the_worker_has_left_out_or_load_its_files(settings):
    settings(defaultTools=["-bash"], subagents={"maxDepth": 0, "maxAgents": 9})
    asked = Task("Go", tools=["bash"], extensions=["builtin:kit", "/tmp/mine.py"], approve=True)
    terms = Terms(limits=Limits(max_cost=2, max_depth=3, max_agents=4))
    task, _, limits = lowered(asked, terms, Options())
    assert (task.exclude_tools, task.extensions, task.approve) == (["bash"], ["builtin:kit"], False)
    assert limits == Limits(max_cost=2, max_depth=0, max_agents=4)


def test_a_project_counts_only_if_the_worker_approves_and_never_lifts_its_mode():
    permissions = {"mode": "unrestricted", "deny": ["edit"]}
    write(".dexter/settings.json", json.dumps({"permissions": permissions}))
    assert granted(task=Task("Go", approve=True)).permissions.deny == ()
    assert granted(Options(approve=True), task=Task("Go", approve=False)).permissions.deny == ()
    approved = granted(Options(approve=True), mode="unrestricted").permissions
    assert (approved.mode, approved.deny) == ("auto", ("edit",))
