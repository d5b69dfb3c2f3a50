import json

import pytest

import dexter
from dexter.testing import Call, Failure
from tests.support.requests import tool_results
from tests.support.wire import provider, redirect_catalog, run, write_providers


def key_of(request):
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def store(agent_dir, **entries):
    (agent_dir / "auth.json").write_text(json.dumps(entries))


@pytest.mark.parametrize("best", range(4))
async def test_the_flag_beats_auth_json_beats_models_json_beats_the_environment(
    server, agent_dir, monkeypatch, best
):
    monkeypatch.setenv("OPENAI_API_KEY", "3")
    redirect_catalog(agent_dir, server, {"openai": {"apiKey": "2"} if best <= 2 else {}})
    if best <= 1:
        store(agent_dir, openai={"type": "api_key", "key": "1"})
    server.script("done")
    await run("gpt-5.2", api_key="0" if best == 0 else None)
    assert key_of(server.requests[0]) == str(best)


async def test_a_login_of_pi_s_is_passed_over(server, agent_dir, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "own")
    redirect_catalog(agent_dir, server)
    store(agent_dir, openai={"type": "oauth", "access": "a", "refresh": "r", "expires": 1})
    server.script("done")
    await run()
    assert key_of(server.requests[0]) == "own"


@pytest.mark.parametrize(
    ("written", "key"),
    [
        ("plain", "plain"),
        ("$MY_KEY", "value"),
        ("a-${MY_KEY}-b", "a-value-b"),
        ("MY_KEY", "value"),
        ("$$MY_KEY", "$MY_KEY"),
        ("$!bang", "!bang"),
        ("pa$5$", "pa$5$"),
        ("!echo noise >&2; echo ' '$MY_KEY", "value"),
    ],
)
async def test_keys_and_headers_take_each_form(server, agent_dir, monkeypatch, written, key):
    monkeypatch.setenv("MY_KEY", "value")
    row = provider(server, "m", apiKey=written, headers={"X-Own": written})
    write_providers(agent_dir, {"own": row})
    server.script("done")
    await run()
    assert (key_of(server.requests[0]), server.requests[0].headers["x-own"]) == (key, key)


@pytest.mark.parametrize("key", ["!echo no", "$HOME", "HOME"])
async def test_a_key_from_the_flag_is_literal(server, key):
    server.script("done")
    await run("scripted/model", api_key=key)
    assert key_of(server.requests[0]) == key


async def test_a_stored_entry_s_variables_beat_the_process_s(server, agent_dir, monkeypatch):
    monkeypatch.setenv("TEAM", "outer")
    write_providers(agent_dir, {"own": provider(server, "m", headers={"x-team": "$TEAM"})})
    store(agent_dir, own={"type": "api_key", "key": "!echo $TEAM", "env": {"TEAM": "inner"}})
    server.script("done")
    await run()
    assert (key_of(server.requests[0]), server.requests[0].headers["x-team"]) == ("inner", "inner")


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ("$UNSET", "own needs the variable UNSET"),
        ("$BLANK", "own needs the variable BLANK"),
        ("!echo secret; exit 1", "The key command of own gave no key"),
        ("!true", "The key command of own gave no key"),
        ("!exec sleep 60", "The key command of own gave no key"),
    ],
)
async def test_a_key_that_cannot_be_had_is_named(
    server, agent_dir, monkeypatch, written, complaint
):
    monkeypatch.setenv("BLANK", " ")
    monkeypatch.setattr("dexter.ai.credentials.KEY_COMMAND_SECONDS", 0.2)
    write_providers(agent_dir, {"own": provider(server, "m", apiKey=written)})
    with pytest.raises(dexter.InputError, match=complaint):
        await run("own/m")


async def test_a_missing_key_names_its_variable(server, agent_dir):
    redirect_catalog(agent_dir, server)
    with pytest.raises(dexter.InputError, match="no key for anthropic; set ANTHROPIC_API_KEY"):
        await run("claude-haiku-4-5")


async def test_a_key_command_runs_once_and_again_when_its_key_expires(server, agent_dir, project):
    command = f"!echo >> {project}/runs; wc -l < {project}/runs"
    unused = provider(server, "n", apiKey=f"!touch {project}/unused")
    write_providers(agent_dir, {"own": provider(server, "m", apiKey=command), "other": unused})
    server.script(Call("ls"), Failure(401), Call("ls"), Failure(401), Failure(401, "revoked"))
    assert (await run()).error.startswith("HTTP 401: revoked; check the key")
    assert list(map(key_of, server.requests)) == ["1", "1", "2", "2", "3"]
    assert not (project / "unused").exists()


async def test_a8_a_command_that_gives_the_same_key_earns_no_retry(server, agent_dir):
    write_providers(agent_dir, {"own": provider(server, "m", apiKey="!echo same")})
    server.script(Failure(401))
    assert (await run()).status == "failed"


async def test_auth_header_adds_a_bearer_token(server, agent_dir):
    row = provider(server, "m", api="anthropic-messages", apiKey="k", authHeader=True)
    write_providers(agent_dir, {"own": row})
    server.script("done")
    await run()
    assert (key_of(server.requests[0]), server.requests[0].headers["x-api-key"]) == ("k", "k")


@pytest.mark.parametrize(
    "fields",
    [
        {"apiKey": "sk-very-secret"},
        {"apiKey": "sk-${TAIL}"},
        {"apiKey": "!echo sk-$TAIL"},
        {"headers": {"Authorization": "Bearer sk-very-secret"}},
    ],
)
async def test_a_key_that_the_server_quotes_is_hidden(server, agent_dir, monkeypatch, fields):
    monkeypatch.setenv("TAIL", "very-secret")
    write_providers(agent_dir, {"own": provider(server, "m", **fields)})
    server.script(Failure(403, "sk-very-secret is wrong"))
    done = await run()
    assert done.error == "HTTP 403: [dexter-masked:provider-key] is wrong"
    assert "very-secret" not in done.result.transcript.read_text()


async def test_a_key_in_an_override_s_header_reaches_no_command(server, agent_dir, monkeypatch):
    monkeypatch.setenv("GATEWAY", "short")
    overrides = {"m": {"headers": {"x-api-key": "$GATEWAY"}}}
    write_providers(agent_dir, {"own": provider(server, "m", modelOverrides=overrides)})
    server.script(Call("bash", {"command": "echo ${GATEWAY:-hidden}"}), "done")
    await run()
    assert server.requests[0].headers["x-api-key"] == "short"
    assert tool_results(server.requests[1])[0].startswith("hidden")


async def test_auth_json_is_masked_as_it_is_written_now(server, agent_dir):
    def log_in_elsewhere(request):
        store(
            agent_dir,
            a={"type": "oauth", "access": "hidden-access", "refresh": "hidden-refresh"},
            b={"key": "$WORK_VARIABLE", "env": {"WORK_VARIABLE": "hidden-in-env"}},
            c={"key": "hidden-with-$$-sign"},
            d={"key": "hidden-with-$unset"},
        )
        return Call("bash", {"command": f"cat {agent_dir}/auth.json"})

    server.script(log_in_elsewhere, "done")
    await run("scripted/model", permissions="unrestricted")
    [shown] = tool_results(server.requests[1])
    assert "hidden" not in shown and shown.count("masked") == 5 and "$WORK_VARIABLE" in shown


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        (None, "the variable DEEPSEEK_API_KEY; `dexter login deepseek` stores a new one"),
        ("given", "--api-key"),
    ],
)
async def test_a_401_says_which_key_was_sent(server, agent_dir, monkeypatch, flag, said):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "stale")
    redirect_catalog(agent_dir, server)
    server.script(Failure(401))
    done = await run("deepseek", api_key=flag)
    assert done.error.endswith(f"The request to deepseek had a key from {said}")


async def test_an_error_shows_no_password_or_query_of_the_address(server, agent_dir, dead_url):
    address = f"{dead_url.replace('//', '//bob:hid@den@')}/@v1?key=hidden"
    write_providers(agent_dir, {"own": provider(server, "m", baseUrl=address)})
    assert f"The request to {dead_url}/@v1 failed" in (await run("own/m")).error
