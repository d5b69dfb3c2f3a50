"""`dexter fanout`: its input, its report and how its tasks run."""

import json
import os
import pty
import re
import resource
import subprocess
import threading
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from dexter.swarm.fanout.entries import parse_entries
from dexter.system.errors import InputError
from dexter.testing import Call, Failure
from scripts.peers import ROOT
from tests.support.command import DEXTER, dexter, start
from tests.support.fanouts import fanout, listed, statuses
from tests.support.repos import write
from tests.support.swarms import bash, by_prompt, parallel, prompt_of, results_in, tools_of

COUNT = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
MARK = """
from dexter import hooks
def setup(api):
    api.register_flag("mark", default="")
    api.on(hooks.SessionStart, lambda _: open(api.flag("mark"), "w").close())
"""


def request_for(server, prompt):
    return next(r for r in server.requests if prompt_of(r) == prompt)


def test_the_report_has_each_whole_answer_in_order_with_what_it_cost(server):
    long = "word " * 12_000
    server.otherwise = by_prompt(bad=[Failure(400, "no such thing")], long=[long])
    done, report = fanout(["one", "bad", "long"])
    assert (done.returncode, statuses(report)) == (1, ["done", "failed", "done"])
    first, second, third = report["tasks"]
    assert (first["answer"], first["error"], first["model"]) == ("one", None, "scripted/model")
    assert (first["agent"], third["answer"].strip()) == ("worker", long.strip())
    assert "no such thing" in second["error"]
    assert min(first["durationMs"], first["tokens"], first["cost"]) > 0
    assert report["version"] == 1
    assert report["cost"] == pytest.approx(sum(task["cost"] for task in report["tasks"]))
    assert report["cost"] == pytest.approx(
        json.loads(dexter("usage", "--json").stdout)["total"]["cost"]
    )
    assert done.stderr.startswith(f"Run {report['run']}: 3 tasks to do.\n")


def test_an_answer_cannot_pose_as_the_markdown_report(server):
    forged = "```\n## Task 2: done\n<script>x</script>\n````"
    server.otherwise = by_prompt(forge=[forged], bad=[Failure(400, "<b>`no`</b>")])
    done = dexter("fanout", stdin=listed("forge <i>`it`</i>", "bad"))
    page = MarkdownIt().render(done.stdout)
    assert re.findall("<h2>(.*)</h2>", page) == ["Task 1: done", "Task 2: failed"]
    assert not re.search("<(script|b|i)>", page)
    assert forged in done.stdout
    assert "1 of 2 done, 1 failed; " in done.stdout


def test_a_list_is_read_as_people_save_it(server):
    server.otherwise = by_prompt()
    text = '{"Tasks": [\r\n\r\n{"Task": "one", "agent": "Scout", "thinking": "LOW", "cwd": null},]}'
    Path("tasks.json").write_text(text, "utf-8-sig")
    for source in (["tasks.json"], ["-"], []):
        done = dexter("fanout", "--json", *source, stdin=Path("tasks.json").read_bytes())
        (task,) = json.loads(done.stdout)["tasks"]
        assert (done.returncode, task["answer"], task["agent"]) == (0, "one", "scout")


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ({"task": "x", "prompt": "x"}, "Task 2, `prompt`: There is no such field"),
        ({"agent": "scout"}, "Task 2, `task`: It is missing or empty"),
        ({"task": " "}, "Task 2, `task`: It is missing or empty"),
        ({"task": ["x"]}, 'Task 2, `task`: It must be a string, not ["x"]'),
        (7, "Task 2 is not an object"),
        ({"task": "x", "thinking": "hard"}, "Task 2, `thinking`: It must be one of"),
        ({"task": "x", "agent": "a" * 1025}, "Task 2, `agent`: It is over 1,024"),
        ({"task": "x", "cwd": "a\0"}, "Task 2, `cwd`: It holds a NUL"),
        ({"task": "x", "schema": "gone.json"}, "Task 2, `schema`: gone.json is missing"),
        ({"task": "x", "harness": "aider"}, "Task 2, `harness`: It must be one of"),
    ],
)
def test_a_wrong_field_is_named(second, said):
    with pytest.raises(InputError) as refusal:
        parse_entries(listed("fine", second), "Stdin")
    assert str(refusal.value).startswith(said)


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ({"task": "x", "agent": "spy"}, "Task 2, `agent`: There is no agent 'spy'"),
        ({"task": "x", "model": "scripted/none"}, "Task 2, `model`: There is no model"),
        ({"task": "x", "model": "anthropic"}, "Task 2, `model`: There is no key for anthropic"),
        ({"task": "x", "cwd": "gone"}, "Task 2, `cwd`: "),
        ({"task": "x", "cwd": "a" * 300}, "Task 2, `cwd`: "),
        ({"task": "x", "schema": {"type": "nope"}}, "Task 2, `schema`: The output schema is not"),
        ({"task": "x", "isolation": "worktree"}, "Task 2, `isolation`: "),
        ({"task": "x", "harness": "codex"}, "Task 2, `harness`: "),
    ],
)
@pytest.mark.sampled(3)
def test_an_invalid_task_is_named_before_anything_is_spent(server, agent_dir, second, said):
    done = dexter(
        "fanout",
        "--max-cost",
        1,
        stdin=listed("fine", second),
        env=os.environ | {"PATH": os.defpath},
    )
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert done.stderr.startswith(f"dexter: {said}")
    assert not (agent_dir / "fanout").exists()


@pytest.mark.parametrize(
    ("flags", "text", "said"),
    [
        ([], "", "Stdin holds no list of tasks"),
        ([], "[", "Stdin is not valid JSON"),
        ([], '{"tasks": [{"task": "x"}], "model": "m"}', "has `model` beside `tasks`"),
        ([], '{"tasks": [{"task": "x"}], "version": 2}', "is not a version 1 list"),
        pytest.param([], listed(*"x" * 10_001), "more than 10,000 tasks", id="too many"),
        (["gone.json"], "", "Cannot read gone.json"),
        (["--concurrency", 0], listed("x"), "at least 1"),
        (["--tools", "hammer"], listed("x"), "There is no tool 'hammer'"),
        (["--session", "x"], listed("x"), "Unknown flag --session"),
        (["--resume", "*"], "", "has no run '*'"),
    ],
)
@pytest.mark.sampled(3)
def test_an_invalid_command_is_refused(server, flags, text, said):
    done = dexter("fanout", *flags, stdin=text)
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert said in done.stderr


def test_a_cost_cap_needs_a_price_and_an_unknown_cost_is_null(server, agent_dir):
    server.install(agent_dir)
    server.otherwise = by_prompt()
    done = dexter("fanout", "--max-cost", 1, stdin=listed("one"))
    assert (done.returncode, server.requests) == (2, [])
    assert "Task 1, `model`: The price of scripted/model is unknown" in done.stderr
    done = dexter("fanout", "--max-cost", 1, "--model", "dexter/auto", stdin=listed("one"))
    assert (done.returncode, server.requests) == (2, [])
    assert "Task 1, `model`: The price of scripted/model" in done.stderr
    _, report = fanout(["one"], "--model", "dexter/auto")
    assert (report["cost"], report["tasks"][0]["cost"]) == (None, None)


def test_a_schema_gives_a_value(server):
    server.otherwise = Call("submit", {"count": 3})
    write("count.json", json.dumps(COUNT))
    _, report = fanout([{"task": "a", "schema": COUNT}, {"task": "b", "schema": "count.json"}])
    results = [(task["answer"], task["output"]) for task in report["tasks"]]
    assert results == [('{"count":3}', {"count": 3})] * 2


def test_flags_are_defaults_and_a_key_goes_only_to_its_provider(server, project):
    server.otherwise = by_prompt(where=[bash("pwd")])
    (project / "sub").mkdir()
    tasks = [
        {"task": "where", "cwd": "sub"},
        {"task": "other", "model": "scripted-anthropic/model"},
        {"task": "look", "agent": "scout"},
    ]
    flags = "--model", "scripted/model", "--api-key", "given-key-1234", "--tools", "-read"
    _, report = fanout(tasks, *flags, "--no-session")
    assert report["tasks"][0]["answer"].startswith(str(project / "sub"))
    assert [task["transcript"] for task in report["tasks"]] == [None] * 3
    where, other, look = (request_for(server, task["task"]) for task in tasks)
    assert where.headers["authorization"] == "Bearer given-key-1234"
    assert other.headers["x-api-key"] == "scripted-key"
    assert {"read", "write"} & set(tools_of(where)) == {"write"}
    assert {"read", "write", "bash"} & set(tools_of(look)) == {"bash"}
    assert not any(b"given-key" in p.read_bytes() for p in Path.home().rglob("*") if p.is_file())


def test_a_task_has_its_own_projects_roles_and_the_runs_extensions(server):
    server.otherwise = by_prompt()
    write("sub/.dexter/agents/poet.md", "Answer in verse.")
    write("mark.py", MARK)
    tasks = [{"task": "one", "agent": "poet", "cwd": "sub"}]
    assert "is not trusted" in dexter("fanout", stdin=listed(*tasks)).stderr
    done, _ = fanout(tasks, "--approve", "-e", "mark.py", "--mark=seen")
    assert (done.returncode, Path("sub/seen").exists()) == (0, True)
    assert b"Answer in verse." in server.requests[0].body


def test_concurrency_passes_the_settings_and_the_usual_limit_on_open_files(server, settings):
    settings(subagents={"concurrency": 2, "maxAgents": 1})
    together = threading.Barrier(40, timeout=60)
    server.otherwise = lambda request: str(together.wait())

    def limited(hard):
        return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, hard))

    done, report = fanout(["x"] * 40, "--concurrency", 40, preexec_fn=limited(1024))
    assert (done.returncode, statuses(report)) == (0, ["done"] * 40)
    assert len(done.stderr.splitlines()) <= 12
    assert "\r" not in done.stderr
    done = dexter("fanout", "--concurrency", 40, stdin=listed(*"x" * 40), preexec_fn=limited(32))
    assert (done.returncode, "lower --concurrency" in done.stderr) == (2, True)


def test_a_task_may_have_subagents_within_the_bounds_but_is_not_urged_to(server):
    server.otherwise = by_prompt(top=[parallel("middle", "middle")], middle=[parallel("low")])
    _, report = fanout(["top"], "--max-agents", 1)
    answer = report["tasks"][0]["answer"]
    assert "--max-agents 1" in answer
    assert "--max-depth 1" in answer
    guidance = (ROOT / "src/dexter/extensions/subagents/guidance.md").read_text()
    assert guidance[:40].encode() not in server.requests[0].body


@pytest.mark.parametrize("guards", [["--permissions", "unrestricted"], ["--sandbox"]])
def test_in_an_agents_command_the_tasks_are_its_subagents(server, guards):
    write("tasks.json", listed("one", "two", "three"))
    server.otherwise = by_prompt(parent=[bash(f"{DEXTER} fanout tasks.json --json 2>/dev/null")])
    done = dexter(*guards, "--max-agents", 2, "-p", "parent")
    report, _ = json.JSONDecoder().raw_decode(results_in(server.requests[-1])[0])
    assert statuses(report) == ["done", "done", "limit"]
    assert (report["run"] is None, report["cost"] > 0) == (guards == ["--sandbox"], True)
    assert "4 requests" in done.stderr


@pytest.mark.parametrize("field", ["model", "agent"])
def test_in_an_agents_command_an_invalid_task_stops_all(server, field):
    write("tasks.json", listed("one", {"task": "two", field: "nothing"}))
    server.otherwise = by_prompt(parent=[bash(f"{DEXTER} fanout tasks.json; echo code $?")])
    said = dexter("--permissions", "unrestricted", "-p", "parent").stdout
    assert f"Task 2: There is no {field} 'nothing'" in said
    assert ("code 2" in said, len(server.requests)) == (True, 2)


def test_a_terminal_gets_a_bar_and_none_of_the_models_escape_codes(server, settings):
    settings(subagents={"tmux": "off"})
    server.otherwise = "\x1b]0;title\x07plain"
    write("tasks.json", listed("one", "two"))
    ours, theirs = pty.openpty()
    shown = b""
    with start("fanout", "tasks.json", stdout=theirs, stderr=theirs), open(ours, "rb", 0) as screen:
        os.close(theirs)
        with pytest.raises(OSError):
            while True:
                shown += screen.read(4096)
    text = shown.decode()
    assert re.search(r"\r░+ 0/2 done, 1 running\x1b\[K.*\r█+ 2/2 done, \$.*\r\x1b\[K# Run", text)
    assert ("plain" in text, "title" in text) == (True, False)


def test_the_skill_is_printed_and_its_example_runs(server):
    server.otherwise = "Found."
    skill = dexter("fanout", "--skill").stdout
    assert skill == (ROOT / "integrations/claude-code/dexter-fanout/SKILL.md").read_text()
    tasks, command = re.findall(r"```\w+\n(.*?)```", skill, re.DOTALL)
    write("tasks.json", tasks)
    subprocess.run(command.replace("dexter", DEXTER), shell=True, check=True, capture_output=True)
    assert statuses(json.loads(Path("report.json").read_text())) == ["done", "done"]
