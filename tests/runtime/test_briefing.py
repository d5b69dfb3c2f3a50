import json

import pytest

import dexter
from dexter import Task, Tool
from dexter.testing import Call
from tests.support.requests import system_prompt, tool_names, tool_results, user_texts


@pytest.fixture
def ask(server):
    server.otherwise = "ok"

    async def ask(**fields):
        assert (await dexter.run(Task("hi", **fields))).status == "done"
        return server.requests[-1]

    return ask


def tools(*names, **fields):
    async def run(arguments, context):
        return "ran"

    def setup(api):
        for name in names:
            api.register_tool(Tool(name, "Does it. Really.", {"type": "object"}, run, **fields))

    return setup


async def test_instructions_come_from_the_agent_folder_then_from_the_root_down(
    ask, agent_dir, project
):
    (agent_dir / "AGENTS.md").write_text("RULE-global")
    (project.parent / "CLAUDE.md").write_text("RULE-parent")
    (project / "AGENTS.md").write_text("RULE-project")
    (project / "CLAUDE.md").write_text("RULE-shadowed")
    lines = system_prompt(await ask()).split("\n")
    assert [line[5:] for line in lines if "RULE-" in line] == ["global", "parent", "project"]
    assert "RULE-" not in system_prompt(await ask(context_files=False))


@pytest.mark.parametrize("name", ["AGENTS.md", "agents.md", "Agents.MD", "claude.md"])
@pytest.mark.parametrize("content", [b"one\ntwo\n", b"\xef\xbb\xbf\r\none\r\ntwo\r\n\r\n"])
async def test_instructions_as_people_save_them(ask, project, name, content):
    (project / name).write_bytes(content)
    assert f'{name}">\none\ntwo\n</instructions>' in system_prompt(await ask())


async def test_a_linked_file_is_sent_once_and_a_folder_of_that_name_is_passed_over(ask, project):
    (project.parent / "AGENTS.md").write_text("RULE")
    (project / "AGENTS.md").mkdir()
    (project / "CLAUDE.md").symlink_to("../AGENTS.md")
    assert system_prompt(await ask()).count("RULE") == 1


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("rule".encode("utf-16"), "UTF-16"),
        (b"x" * 2**21, "larger than 1 MB"),
        (b"x" * 2**19, "no room"),
    ],
    ids=["utf-16", "too large", "d1 larger than the window"],
)
async def test_unusable_instructions_are_an_error_at_the_start(ask, project, content, complaint):
    (project / "AGENTS.md").write_bytes(content)
    with pytest.raises(dexter.InputError, match=complaint):
        await ask()


async def test_files_in_the_agent_folder_replace_and_extend_the_prompt(ask, agent_dir):
    (agent_dir / "SYSTEM.md").write_text("Mine.\n")
    (agent_dir / "APPEND_SYSTEM.md").write_text("More.\n")
    assert system_prompt(await ask()).startswith("Mine.\n\nMore.\n\nSkills are ")


async def test_changed_instructions_reach_a_resumed_session_once_and_keep_its_prefix(ask, project):
    (project / "AGENTS.md").write_text("OLD")
    first = await ask(append_system_prompt=["Extra."])
    (project / "AGENTS.md").write_text("NEW")
    await ask(continue_latest=True)
    third = await ask(continue_latest=True)
    assert system_prompt(third) == system_prompt(first)
    assert ["NEW" in text for text in user_texts(third)] == [False, True, False]


async def test_a_fork_in_another_folder_gets_that_folder_and_its_instructions(
    ask, project, agent_dir
):
    (project / "a").mkdir()
    (project / "b").mkdir()
    (project / "a" / "AGENTS.md").write_text("RULE-a")
    (project / "b" / "AGENTS.md").write_text("RULE-b")
    await ask(cwd="a")
    prompt = system_prompt(await ask(cwd="b", fork=next(agent_dir.glob("sessions/*/*"))))
    assert ("RULE-a" in prompt, "RULE-b" in prompt) == (False, True)
    assert f"Working directory: {project}/b\n" in prompt


async def test_a_small_window_gets_a_leaner_prompt(ask, server, agent_dir):
    full = await ask()
    server.install(agent_dir, contextWindow=4096)
    lean = await ask(continue_latest=True)
    assert tool_names(lean) == ["read", "write", "edit", "bash"]
    assert "Working directory" not in system_prompt(lean)
    assert len(lean.body) < 0.55 * len(full.body)
    assert "tool_search" in tool_names(await ask(extensions=[tools("deploy")]))


async def test_unlisted_tools_cost_no_bytes(ask):
    plain, extended = await ask(), await ask(extensions=[tools(*(f"t{n}" for n in range(300)))])
    assert json.dumps(extended.json["tools"]) == json.dumps(plain.json["tools"])


async def test_without_tool_search_an_extensions_tools_are_listed(ask):
    request = await ask(extensions=[tools("deploy")], discover_extensions=False)
    assert tool_names(request) == ["read", "write", "edit", "bash", "deploy"]


async def test_a33_more_listed_tools_than_servers_take_is_refused(ask):
    with pytest.raises(dexter.InputError, match="servers take 128"):
        await ask(extensions=[tools(*(f"t{n}" for n in range(128)), listed=True)])


@pytest.mark.parametrize("fields", [{"tools": ["read", "use_tool"]}, {"exclude_tools": ["wr*"]}])
async def test_a_disabled_tool_cannot_be_reached(ask, server, project, fields):
    write = {"path": "a", "content": "b"}
    server.script(Call("write", write), Call("use_tool", {"name": "write", "arguments": write}))
    results = tool_results(await ask(**fields))
    assert [result.partition(".")[0] for result in results] == ["There is no tool 'write'"] * 2
    assert not (project / "a").exists()
