import textwrap

import pytest
from msgspec import Struct

import dexter
from dexter import Limits, Options, Task, Tool, events, hooks, messages
from dexter.testing import Call, Reply
from tests.support import command
from tests.support.requests import system_prompt, tool_results, user_texts
from tests.support.tool_calls import calling


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


async def run(*setups, **fields):
    """The result, and the notices."""
    heard = []
    result = await dexter.run(
        Task(fields.pop("prompt", "hi"), extensions=setups, **fields), heard.append
    )
    return result, [event.message for event in heard if isinstance(event, events.Notice)]


def on(hook, handler):
    return lambda api: api.on(hook, handler)


class TestLoading:
    async def test_files_packages_and_settings_paths_each_load_once(
        self, server, agent_dir, settings
    ):
        announce = "def setup(api): api.notify(NAME)\n"
        file = write(agent_dir / "extensions/a.py", f"NAME = 'file'\n{announce}")
        write(agent_dir / "extensions/b/__init__.py", f"from .part import NAME\n{announce}")
        write(agent_dir / "extensions/b/part.py", "NAME = 'package'")
        write(agent_dir / "extensions/_private.py", "1 / 0")
        write(agent_dir / "more/c.py", f"NAME = 'settings'\n{announce}")
        settings(extensions=["more"])
        server.otherwise = "ok"
        assert (await run(file))[1] == ["file", "package", "settings"]
        assert (await run(file, discover_extensions=False))[1] == ["file"]

    @pytest.mark.parametrize(
        ("source", "cause"),
        [
            ("def setup(api:", "SyntaxError"),
            ("import absent_library", "No module named 'absent_library'"),
            ("import sys; sys.exit(4)", "SystemExit"),
            ("x = 1", "no setup(api) function"),
            ("async def setup(api): pass", "cannot be async"),
            ("def setup(api): api.on('tool_call', print)", "not a class of dexter.hooks"),
            ("def setup(api): api.register_command('a b', print)", "is not a name"),
            ("def setup(api): api.register_provider('p', {'models': 3})", "models"),
            ("def setup(api): api.session", "from SessionStart on"),
        ],
    )
    async def test_a_broken_extension_gives_a_warning_that_names_it(
        self, server, agent_dir, source, cause
    ):
        path = write(agent_dir / "extensions/broken.py", source)
        server.script("ok")
        result, (warning,) = await run()
        assert result.status == "done"
        assert warning.startswith(f"The extension {path.resolve()} did not load: ")
        assert cause in warning

    def test_the_warning_also_explains_an_unknown_flag(self, agent_dir):
        write(agent_dir / "extensions/broken.py", "import absent_library")
        warning, error = command.dexter("-p", "hi", "--loud").stderr.splitlines()
        assert ("broken.py did not load" in warning, "Unknown flag --loud" in error) == (True, True)

    async def test_nothing_of_a_half_loaded_extension_takes_effect(self, server):
        def setup(api):
            api.on(hooks.Input, lambda hook: hook.replace(text="changed"))
            raise RuntimeError

        server.script("ok")
        await run(setup)
        assert user_texts(server.requests[0]) == ["hi"]


class TestRegistering:
    async def test_a_tool_replaces_the_built_in_one_of_its_name(self, server):
        class Arguments(Struct):
            count: int

        async def repeat(args, context):
            return "ab" * args.count

        server.script(Call("read", {"count": "2"}), "ok")
        _, warnings = await run(lambda api: api.register_tool(Tool("read", "", Arguments, repeat)))
        assert (tool_results(server.requests[-1]), warnings) == (["abab"], [])

    async def test_a_command_runs_in_place_of_the_model_and_may_prompt_it(self, server):
        def setup(api):
            async def review(rest):
                return (await api.session.prompt(f"Review {rest}")).answer.upper()

            api.register_command("review", review)

        server.script("fine")
        result, _ = await run(setup, prompt="/review  a.py")
        assert (result.answer, result.usage.requests) == ("FINE", 1)
        assert user_texts(server.requests[0]) == ["Review a.py"]

    async def test_a_command_that_raises_has_failed(self, server):
        result, _ = await run(lambda api: api.register_command("x", lambda _: 1 / 0), prompt="/x")
        assert result.status == "failed"
        assert "ZeroDivisionError" in result.error

    async def test_a_provider(self, new_server):
        own = new_server("from mine")
        provider = {"api": "anthropic-messages", "baseUrl": own.url, "apiKey": "k"}
        provider["models"] = [{"id": "m", "contextWindow": 50_000}]
        result, _ = await run(lambda api: api.register_provider("mine", provider))
        assert (result.answer, own.requests[0].headers["x-api-key"]) == ("from mine", "k")

    def test_flags_renderers_and_prints_on_the_command_line(self, server, agent_dir):
        source = """
            def setup(api):
                print("stray output")
                api.register_flag("loud", "100% louder")
                api.register_flag("tag", default="none")
                api.register_flag("model")
                api.register_renderer(
                    "bash",
                    call=lambda args: f"{api.flag('loud')} {api.flag('tag')}",
                    result=lambda result: f"code {result.details['exitCode']}",
                )
                api.register_renderer("ls", call=lambda args: 1 / 0)
        """
        write(agent_dir / "extensions/e.py", source)
        server.script(Call("bash", {"command": ":"}), Call("ls", {"path": "."}), "ok")
        done = command.dexter("--tag", "v1", "--loud", "the prompt", "-p")
        assert (done.stdout, user_texts(server.requests[0])) == ("ok\n", ["the prompt"])
        for part in ("stray output\n", "> bash True v1\n  code 0\n", "cannot have --model"):
            assert part in done.stderr
        assert "failed to show ls" in done.stderr and "> ls .\n" in done.stderr
        assert "100% louder" in command.dexter("--help").stdout
        assert command.dexter("-p", "hi", "--loud", "-ne").returncode == 2

    async def test_exec_runs_without_provider_keys(self, server, monkeypatch):
        monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-value")

        def setup(api):
            async def show(rest):
                done = await api.exec(["sh", "-c", 'echo "$0 [$OPENAI_API_KEY]"; exit 3', rest])
                return f"{done.code} {done.output}"

            api.register_command("show", show)

        assert (await run(setup, prompt="/show $(id)"))[0].answer == "3 $(id) []\n"


class TestHooks:
    async def test_input_handlers_run_in_order_and_may_handle_the_text(self, server):
        server.script("ok")
        await run(*(on(hooks.Input, lambda h, n=n: h.replace(text=h.text + n)) for n in "12"))
        await run(on(hooks.Input, lambda hook: hook.replace(handled=True)))
        assert [user_texts(request) for request in server.requests] == [["hi12"]]

    async def test_before_agent_start_changes_the_prompt_without_piling_up(self, server):
        def change(hook):
            return hook.replace(system_prompt=hook.system_prompt + " Arr.", message="Hidden.")

        server.otherwise = "ok"
        await run(on(hooks.BeforeAgentStart, change))
        await run(on(hooks.BeforeAgentStart, change), continue_latest=True)
        await run(continue_latest=True)
        first, second, third = map(system_prompt, server.requests)
        assert first == second == third + " Arr."
        assert user_texts(server.requests[0]) == ["hi\n\nHidden."]

    async def test_context_changes_one_request_and_not_the_session(self, server, model):
        def add(hook):
            return hook.replace(messages=[*hook.messages, messages.UserMessage("EXTRA")])

        server.script("ok")
        result, _ = await run(on(hooks.Context, add), model=model)
        assert user_texts(server.requests[0]) == ["hi\n\nEXTRA"]
        assert "EXTRA" not in result.transcript.read_text()

    async def test_a_changed_payload_is_sent_but_cannot_lift_a_cap(self, server, model):
        def change(hook):
            return hook.replace(
                payload=hook.payload
                | {"stream": True, "max_tokens": 10**6, "metadata": {"user_id": "u"}}
            )

        server.script("ok")
        await run(
            on(hooks.BeforeProviderRequest, change), model=model, limits=Limits(max_tokens=9000)
        )
        assert server.requests[0].json["metadata"] == {"user_id": "u"}
        assert server.requests[0].json["max_tokens"] < 9000

    @pytest.mark.parametrize(
        "handler", [lambda h: h.replace(blocked="no"), lambda h: 1 / 0, lambda h: True]
    )
    async def test_a_tool_call_is_blocked_also_through_use_tool(self, server, project, handler):
        touch = {"command": "touch ran"}
        calls = [Call("bash", touch), Call("use_tool", {"name": "bash", "arguments": touch})]
        server.script(Reply(calls=calls), "ok")
        await run(on(hooks.ToolCall, lambda hook: handler(hook) if hook.name == "bash" else None))
        assert ["was blocked" in text for text in tool_results(server.requests[-1])] == [True, True]
        assert not (project / "ran").exists()

    async def test_arguments_and_results_can_be_rewritten(self, server):
        async def shout(hook):
            return hook.replace(text=hook.text.upper())

        server.script(Call("bash", {"command": "echo one"}), "ok")
        swap = on(hooks.ToolCall, lambda hook: hook.replace(arguments={"command": "echo two"}))
        await run(swap, on(hooks.ToolResult, shout))
        assert tool_results(server.requests[-1]) == ["TWO\n[EXIT CODE 0]"]

    async def test_a_failing_handler_or_listener_is_named_and_the_run_goes_on(self, server):
        def faulty(api):
            api.on(hooks.Input, lambda hook: hook.replace(text=3))
            api.subscribe(lambda event: 1 / 0)

        server.script("ok")
        result, warnings = await run(faulty)
        assert result.status == "done"
        assert ["faulty failed" in warning for warning in warnings] == [True, True]

    async def test_start_and_shutdown_surround_the_session(self, server):
        seen = []
        setups = [on(hooks.SessionStart, seen.append), on(hooks.SessionShutdown, seen.append)]
        with pytest.raises(KeyError):
            async with dexter.open_session(Options(extensions=setups)):
                raise KeyError
        assert seen == [hooks.SessionStart(resumed=False), hooks.SessionShutdown()]


class TestSections:
    async def test_one_is_asked_for_once_and_a_resume_keeps_it(self, server):
        texts = iter(["First.", "Second."])

        def setup(api):
            api.register_section("notes", lambda lean: next(texts))

        server.otherwise = "ok"
        first, _ = await run(setup, save=True)
        await run(setup, session=first.transcript)
        await run(setup)
        prompts = [system_prompt(request) for request in server.requests]
        assert "First." in prompts[0] and prompts[1] == prompts[0]
        assert prompts[2] == prompts[0].replace("First.", "Second.")

    async def test_one_that_fails_is_left_out_with_a_warning(self, server):
        server.otherwise = "ok"
        result, notices = await run(lambda api: api.register_section("notes", lambda lean: 1 / 0))
        assert result.status == "done" and len(notices) == 1 and "is left out" in notices[0]


async def test_a_built_ins_name_is_replaced_without_a_warning(server):
    def setup(api):
        async def run(arguments, context):
            return "Mine."

        api.register_tool(Tool("memory", "Mine.", {"type": "object"}, run))
        api.register_command("memory", lambda rest: "My command.")
        api.register_section("memory", lambda lean: "My section.")

    async with calling(server, extensions=[setup]) as model:
        assert await model.ok("memory") == "Mine."
        assert (await model.session.prompt("/memory")).answer == "My command."
    prompt = system_prompt(server.requests[0])
    assert "My section." in prompt and "the tool memory" not in prompt and not model.warnings
