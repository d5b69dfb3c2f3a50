import asyncio
import os
import re
import shutil
import tracemalloc
from pathlib import Path

import pytest

from dexter import events
from dexter.agent.truncation import MAX_RESULT_BYTES, NOTE_BYTES
from dexter.testing import Call, Reply
from dexter.tools import bash, shell
from tests.support.pid_files import pid_in, running
from tests.support.waiting import until

STUBBORN = "sh -c 'trap \"\" TERM; echo $$ > child; exec sleep 600' &"
UNTIL_GO = "until [ -e go ]; do sleep 0.01; done"


def spilled(text):
    return Path(re.search(r"is in (\S+) …\]", text)[1])


@pytest.mark.parametrize(
    ("command", "text", "code"),
    [
        ("printf hi", "hi\n[exit code 0]", 0),
        ("true", "[exit code 0]", 0),
        ("echo no; exit 3", "no\n[exit code 3]", 3),
        ("kill -9 $$", "[killed by signal 9 (Killed)]", -9),
        ("cat <<'E'\n$x \\n é\nE", "$x \\n é\n[exit code 0]", 0),
        ("yes | head -1; echo $#", "y\n0\n[exit code 0]", 0),
    ],
)
async def test_c11_the_ending_is_always_reported(tools, command, text, code):
    outcome = await tools.call("bash", command=command)
    assert (outcome.text, outcome.details) == (text, {"exitCode": code})
    assert outcome.is_error == (code != 0)


async def test_c11_it_is_the_bash_on_path_whatever_the_login_shell(tools, tmp_path, setenv):
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    setenv("PATH", str(tmp_path))
    setenv("SHELL", "/bin/false")
    assert await tools.ok("bash", command="[[ a ]] && echo $BASH") == (
        f"{tmp_path}/bash\n[exit code 0]"
    )


async def test_a_missing_python_points_to_python3(tools):
    said = await tools.error("bash", command="PATH=/nowhere; python a.py")
    assert said.endswith("python: command not found\n[exit code 127]\n[Try python3.]")


async def test_c11_without_bash_the_model_is_told(tools, setenv):
    setenv("PATH", "/nowhere")
    assert (await tools.ok("bash", command="echo hi")).endswith("/bin/sh]\nhi\n[exit code 0]")


async def test_c11_nothing_lasts_and_the_description_says_so(tools, server, project):
    await tools.ok("bash", command="cd /; export X=1")
    assert await tools.ok("bash", command="echo $PWD$X") == f"{project}\n[exit code 0]"
    assert b"`cd` and variables do not last" in server.requests[0].body


async def test_settings_choose_the_shell_and_a_prefix(server, settings, calling):
    settings(shellPath="/bin/sh", shellCommandPrefix="x=1")
    async with calling(server) as tools:
        assert await tools.ok("bash", command="echo $0 $x") == "sh 1\n[exit code 0]"
    settings(shellPath="/no/shell")
    async with calling(server) as tools:
        assert "shellPath setting" in await tools.error("bash", command="true")


@pytest.mark.parametrize(
    "child",
    ["sleep 600", "while :; do echo chat; sleep 0.005; done", "sleep 600 >/dev/null 2>&1"],
    ids=["silent", "chatty", "redirected"],
)
async def test_c1_a_child_left_behind_does_not_hold_the_call_and_becomes_a_job(tools, child):
    text = await tools.ok("bash", command=f"{child} & echo $! > child; echo hi")
    assert "hi\n" in text and "[exit code 0, children still running]" in text and "job1" in text
    assert running(pid_in("child"))
    await tools.ok("kill_shell", id="job1")
    assert not running(pid_in("child"))


async def test_c2_a_timeout_ends_everything_and_keeps_the_output(tools):
    own_group = "set -m; sleep 600 & echo $! > grouped"
    command = f"echo partial; echo $$ > shell; {STUBBORN} {own_group}; wait; touch went-on"
    text = await tools.error("bash", command=command, timeout=2)
    assert text.startswith("partial\n") and "[stopped: timed out after 2 s" in text
    assert not any(running(pid_in(name)) for name in ("shell", "child", "grouped"))
    assert not os.path.exists("went-on")


async def test_c2_a_command_may_clean_up_before_it_is_killed(tools):
    command = "trap 'echo cleaned; exit' TERM; echo $$ > shell; sleep 600 & wait"
    await tools.ok("bash", command=command, background=True)
    await asyncio.to_thread(pid_in, "shell")
    assert await tools.ok("kill_shell", id="job1") == "cleaned\n[stopped: by kill_shell]"


@pytest.mark.parametrize("given", [{}, {"timeout": 0}, {"timeout": None}])
async def test_c2_there_is_always_a_timeout(tools, server, monkeypatch, given):
    monkeypatch.setattr(bash, "DEFAULT_TIMEOUT_SECONDS", 0.05)
    assert "timed out after 0.05 s" in await tools.error("bash", command="sleep 600", **given)
    assert b"Seconds, default 300" in server.requests[0].body


@pytest.mark.ssh_in_ci
async def test_c2_an_abort_ends_the_command_and_keeps_the_output(tools, server):
    slow = Call("bash", {"command": "sleep 600 & echo $! > child; echo partial; wait"})
    server.script(Reply(calls=[slow, Call("bash", {"command": "touch later"})]))
    tools.session.subscribe(
        lambda event: isinstance(event, events.ToolExecutionUpdate) and tools.session.abort()
    )
    assert (await tools.session.prompt("Go.")).status == "aborted"
    first, second = tools.outcomes()
    assert first.is_error and first.text.startswith("partial\n") and "interrupted" in first.text
    assert "not run" in second.text and not os.path.exists("later")
    await until(lambda: not running(pid_in("child")))


async def test_c3_git_never_waits_for_a_person(tools):
    setup = """git init -qb main . && git config user.name A && git config user.email a@example.com
    git config core.editor 'sleep 600;:' && git config core.pager 'sleep 600;:'
    commit() { echo $1 > a; git add a; git commit -qm $1; }
    commit base; git checkout -qb side; commit side; git checkout -q main; commit main
    git rebase side; echo both > a; git add a"""
    tools.session.set_permissions("unrestricted")
    await tools.ok("bash", command=setup)
    await tools.ok("bash", command="git rebase --continue && git --paginate log", timeout=60)
    await tools.error("bash", command="git rebase -i HEAD~1")
    ask = "printf 'url=https://example.invalid\\n' | git -c credential.helper= credential fill"
    assert "terminal prompts disabled" in await tools.error("bash", command=ask)
    assert await tools.ok("bash", command="echo $PAGER; cat") == "cat\n[exit code 0]"


@pytest.mark.parametrize("count", [2500, 15_000, 300_000])
async def test_c4_long_output_keeps_its_ends_and_the_rest_is_in_a_file(tools, count):
    text = await tools.ok("bash", command=f"seq -f %.0f {count}")
    assert text.startswith("1\n2\n") and text.endswith(f"\n{count}\n[exit code 0]")
    assert text.count("\n") < 2010 and text.count("left out") == 1
    assert spilled(text).read_text() == "".join(f"{n + 1}\n" for n in range(count))
    assert spilled(text).stat().st_mode & 0o077 == 0


async def test_c4_one_long_line_between_short_ones_is_shown_in_part(tools):
    command = "echo header; printf '{%0200000d}\\n' 0; echo footer"
    text = await tools.ok("bash", command=command)
    assert text.startswith("header\n{000") and text.endswith("000}\nfooter\n[exit code 0]")
    assert len(text) <= MAX_RESULT_BYTES + NOTE_BYTES


async def test_c4_endless_output_is_stopped_with_bounded_memory_and_disk(tools, monkeypatch):
    monkeypatch.setattr(shell, "MAX_OUTPUT_BYTES", cap := 32 << 20)
    tracemalloc.start()
    try:
        text = await tools.error("bash", command="yes")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert text.endswith("[stopped: it printed more than 32 MB]")
    assert cap <= spilled(text).stat().st_size < cap + (1 << 20)
    assert peak < cap // 2


async def test_c4_old_spill_files_are_removed(tools, agent_dir):
    (folder := agent_dir / "spill").mkdir()
    for name in ("huge", "recent"):
        (folder / name).touch()
    os.truncate(folder / "huge", 2 << 30)
    yesterday = (folder / "recent").stat().st_mtime - 86_400
    os.utime(folder / "huge", (yesterday, yesterday))
    new = spilled(await tools.ok("bash", command="seq 3000"))
    assert set(folder.iterdir()) == {folder / "recent", new}
    os.utime(new, (0, 0))
    await tools.ok("bash", command="seq 3000")
    assert not new.exists()


async def test_c4_output_is_still_returned_if_it_cannot_be_saved(tools, agent_dir):
    (agent_dir / "spill").touch()
    text = await tools.ok("bash", command="seq 100000")
    assert "could not be saved" in text and text.endswith("100000\n[exit code 0]")


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        (r"\033[1;31mred\033[0m \033]0;title\007\033]8;;u\033\\link\033(B", "red link"),
        (r"10%%\r50%%\r100%%\r\033[K\nnext\r\n", "100%\nnext"),
        (r"a\000\007\377b\tc", "a\ufffdb\tc"),
        (r"cut \303", "cut \ufffd"),
    ],
)
async def test_c9_output_is_what_a_terminal_would_leave(tools, printed, shown):
    assert await tools.ok("bash", command=f"printf '{printed}'") == f"{shown}\n[exit code 0]"


async def test_c9_a_long_progress_bar_keeps_its_last_state(tools):
    text = await tools.ok("bash", command=r"seq 99999 | tr '\n' '\r'; printf '\ndone\n'")
    assert text.endswith("\n99999\ndone\n[exit code 0]")


@pytest.mark.ssh_in_ci
async def test_c9_the_streams_are_merged_in_order_and_stderr_never_blocks(tools):
    text = await tools.ok("bash", command="seq 50000 >&2; echo out; echo err >&2")
    assert text.endswith("50000\nout\nerr\n[exit code 0]")


async def test_c9_a_character_split_between_reads_stays_whole(tools, project):
    command = rf"printf 'a\303'; {UNTIL_GO}; printf '\251'"
    await tools.ok("bash", command=command, background=True)
    assert await tools.ok("bash_output", id="job1") == "a\n[still running]"
    (project / "go").touch()
    assert await tools.ok("bash_output", id="job1", wait=60) == "é\n[exit code 0]"


async def test_c10_a_deleted_working_directory_is_mentioned(tools, project):
    await tools.ok("bash", command='rmdir "$PWD"')
    note = f"[{project} no longer exists; this ran in {project.parent}]"
    assert await tools.ok("bash", command="pwd") == f"{note}\n{project.parent}\n[exit code 0]"


async def test_c10_bad_arguments_are_errors_for_the_model(tools):
    assert "NUL" in await tools.error("bash", command="echo \0")
    assert "negative" in await tools.error("bash", command="true", timeout=-1)


@pytest.mark.ssh_in_ci
async def test_c10_a_command_past_the_argument_limit_runs(
    server, agent_dir, tmp_path, monkeypatch, calling
):
    monkeypatch.setattr("tempfile.tempdir", str(scripts := tmp_path / "scripts"))
    (tmp_path / "home/.profile").write_text(f"export TMPDIR={scripts}")
    scripts.mkdir()
    server.install(agent_dir, contextWindow=1_000_000, maxTokens=200_000)
    async with calling(server) as tools:
        outcome = await tools.call("bash", command=f"printf {'x' * 150_000} | wc -c; exit 4")
    assert outcome.text.strip() == "150000\n[exit code 4]"
    await until(lambda: not os.listdir(scripts))
