"""`dexter login` and `dexter logout`, and which stored key a request takes."""

import json
import os
import pty
import signal
import termios
import urllib.request

import pytest

from dexter.ai.credentials import Credentials
from dexter.ai.login import flow, stored
from dexter.ai.providers import Providers
from dexter.system.errors import DexterError, InputError
from dexter.testing import Call, Failure
from tests.support import keychain
from tests.support.command import DEXTER, dexter, start
from tests.support.issuer import Issuer, User, bearers, holders, log_in, tokens_of
from tests.support.repos import write
from tests.support.requests import tool_results
from tests.support.waiting import wait_until
from tests.support.wire import provider, redirect_catalog, run, write_providers

KEY, OTHER = "sk-$made-up-0123456789", "sk-other-9876543210"


@pytest.fixture
def hosted(server, agent_dir):
    redirect_catalog(agent_dir, server)
    server.otherwise = "done"
    return server


def test_a_key_in_the_keychain_beats_the_variable_and_is_written_nowhere(
    hosted, agent_dir, project, monkeypatch
):
    keychain.install(monkeypatch)
    monkeypatch.setenv("DEEPSEEK_API_KEY", OTHER)
    done = dexter("login", "DeepSeek", stdin=f"\ufeff{KEY}\r\n")
    assert (done.returncode, done.stdout) == (0, "") and "in the keychain" in done.stderr
    assert "a key from the keychain" in dexter("login", "--list").stdout
    write(project / "leak", KEY)
    hosted.script(Call("bash", {"command": "cat leak; env"}))
    ran = dexter("-p", "--mode", "json", f"Is {KEY} mine?")
    assert bearers(hosted) == [KEY] * 2
    assert "dexter-masked:provider-key" in tool_results(hosted.requests[1])[0]
    assert KEY not in str([ran.stdout, ran.stderr, *(one.json for one in hosted.requests)])
    assert not holders(agent_dir, "made-up")
    assert "variable DEEPSEEK_API_KEY" in dexter("logout", "deepseek").stderr
    assert not (keychain.items() or stored.read())


async def test_without_a_keychain_the_file_is_closed_and_the_rest_of_it_stays(hosted, agent_dir):
    before = {"gone": {"type": "later"}, "deepseek": {"key": OTHER, "note": 1, "env": {"A": "b"}}}
    (path := write(agent_dir / "auth.json", json.dumps(before))).chmod(0o644)
    assert "since there is no keychain" in await log_in("deepseek", key=KEY)
    after = json.loads(path.read_text())
    assert path.stat().st_mode & 0o777 == 0o600 and after["gone"] == before["gone"]
    assert (after["deepseek"]["note"], after["deepseek"]["env"]) == (1, {"A": "b"})
    await run()
    await run("deepseek", api_key=OTHER)
    assert bearers(hosted) == [KEY, OTHER]


async def test_a_locked_keychain_is_an_error_and_the_file_can_be_chosen(hosted, monkeypatch):
    keychain.install(monkeypatch)
    await log_in("deepseek", key=OTHER)
    keychain.install(monkeypatch, "locked")
    with pytest.raises(DexterError, match=r"it is locked.*--file"):
        await run()
    done = dexter("login", "deepseek", "--file", stdin=KEY)
    assert done.returncode == 0 and "may still hold the old value" in done.stderr
    await run()
    assert bearers(hosted) == [KEY]


async def test_a_session_takes_a_new_login_when_its_key_is_refused(hosted):
    def replaced(request):
        dexter("login", "deepseek", stdin=KEY)
        return Failure(401)

    await log_in("deepseek", key=OTHER)
    hosted.script(replaced)
    assert (await run()).answer == "done" and bearers(hosted) == [OTHER, KEY]


async def test_one_key_serves_its_aliases_but_makes_none_the_default(hosted):
    await log_in("zai-api", key=KEY)
    await run()
    await run("zai")
    await log_in("zai", key=OTHER)
    await run("zai")
    assert [one.path.split("/")[1] for one in hosted.requests] == ["zai-api", "zai", "zai"]
    assert bearers(hosted) == [KEY, KEY, OTHER]
    assert not Credentials(Providers({})).available("deepseek")


async def test_a_variable_that_the_alias_lacks_beats_its_key(hosted, monkeypatch):
    await log_in("zai", key=KEY)
    monkeypatch.setenv("ZAI_API_KEY", "shared")
    monkeypatch.setenv("ZAI_CODING_CN_API_KEY", OTHER)
    await run("zai-api")
    await run("zai-coding-cn")
    assert bearers(hosted) == [KEY, OTHER]


async def test_a_login_says_that_its_key_goes_to_a_gateway(agent_dir, dead_url):
    gateway = {"baseUrl": dead_url.replace("//", "//bob:hidden@")}
    write_providers(agent_dir, {"deepseek": gateway | {"apiKey": OTHER}, "zai-api": gateway})
    sends = f"sends this login to {dead_url.split('/')[2]}."
    told = await log_in("deepseek")
    assert sends in told and "overrides the `apiKey`" in told
    assert sends in await log_in("zai") and not await log_in("openai")


async def test_an_alias_gets_no_oauth_token(hosted, agent_dir):
    write(agent_dir / "auth.json", '{"zai": {"type": "oauth", "access": "a-token"}}')
    with pytest.raises(InputError, match="dexter login zai-api"):
        await run("zai-api")


async def test_a_login_keeps_the_variables_of_its_address(server, agent_dir, monkeypatch):
    row = provider(server, baseUrl=f"{server.url}/{{OWN_TEAM}}/v1", env=["OWN_KEY"])
    write_providers(agent_dir, {"own": row})
    server.pages["/blue/v1/models"] = {"data": [{"id": "m", "max_model_len": 128_000}]}
    assert "also needs the variable OWN_TEAM" in await log_in("own", key=KEY)
    with pytest.raises(InputError, match="needs the variable OWN_TEAM"):
        await run("own/m")
    monkeypatch.setenv("OWN_TEAM", f"{server.url}/blue")
    with pytest.raises(InputError, match="give the name alone"):
        await run("own/m")
    monkeypatch.setenv("OWN_TEAM", "blue")
    await log_in("own", key=KEY)
    monkeypatch.delenv("OWN_TEAM")
    server.script("done")
    await run("own/m")
    assert server.requests[0].path == "/blue/v1/chat/completions"


@pytest.mark.parametrize(
    ("arguments", "stdin", "said"),
    [
        (["login"], KEY, "Name the provider"),
        (["login", "antropic"], KEY, "choose anthropic"),
        (["login", KEY], "", "no provider of that name"),
        (["login", "openai", KEY], "", "at the prompt or on stdin"),
        (["login", "openai", "--with", KEY], "", "--with takes"),
        (["login", "openai", "--with", "cloud"], "", "no cloud's credentials"),
        (["login", "openai"], " \n", "No key came"),
        (["login", "openai"], f"{KEY}\n{KEY}", "paste the key alone"),
        (["logout", "openai"], "", "none is stored"),
    ],
)
@pytest.mark.sampled(3)
def test_bad_input_exits_2_and_shows_no_key(agent_dir, arguments, stdin, said):
    done = dexter(*arguments, stdin=stdin)
    assert done.returncode == 2 and said in done.stderr and KEY not in done.stderr
    assert not (agent_dir / "auth.json").exists()


@pytest.mark.parametrize("text", ["{", "// mine\n{}"])
async def test_a_file_that_cannot_be_rewritten_is_left_alone(agent_dir, monkeypatch, text):
    keychain.install(monkeypatch)
    path = write(agent_dir / "auth.json", text)
    with pytest.raises(InputError, match=r"auth\.json"):
        await log_in("openai", key=KEY)
    assert path.read_text() == text and not keychain.items()


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ({"type": "api_key", "apiKey": KEY}, "has no `key`"),
        ({"access": KEY}, "has no `key`"),
        ({"type": "oauth", "key": KEY}, "has no `access`"),
        ({"type": "apikey", "key": KEY}, "has a `type` other than"),
        ({"key": KEY, "env": []}, r"has a wrong value .*\$.env"),
        (KEY, "is not an object"),
    ],
)
@pytest.mark.sampled(2)
async def test_a_mistyped_entry_is_named_and_can_be_repaired(
    hosted, agent_dir, monkeypatch, entry, fault
):
    monkeypatch.setenv("DEEPSEEK_API_KEY", OTHER)
    path = write(agent_dir / "auth.json", json.dumps({"deepseek": entry, "gone": entry}))
    with pytest.raises(InputError, match=rf"entry of deepseek in .*auth.json {fault}") as raised:
        await run()
    assert KEY not in str(raised.value) and KEY in Credentials(Providers({})).secrets()
    await log_in("deepseek", key="sk-repaired")
    await run()
    await flow.log_out(Providers({}), "gone", User())
    assert bearers(hosted) == ["sk-repaired"]
    assert json.loads(path.read_text()) == {"deepseek": {"type": "api_key", "key": "sk-repaired"}}


@pytest.mark.parametrize("key", [f"ZAI_API_KEY={KEY}", f'"{KEY}"', f"{KEY}'", "$ZAI_API_KEY"])
async def test_a_key_that_is_pasted_with_more_is_refused(agent_dir, key):
    with pytest.raises(InputError, match="paste the key alone"):
        await log_in("zai", key=key)
    assert not stored.read() and "Stored" in await log_in("zai", key="MADEUP64==")


def test_a_provider_without_chat_models_is_not_offered_as_the_model(agent_dir):
    done = dexter("login", "typesafe", stdin=KEY)
    assert done.returncode == 0 and "no chat models" in done.stderr and "--model" not in done.stderr


def test_an_agent_s_command_cannot_log_in(server):
    command = f"echo {OTHER} | {DEXTER} login openai"
    server.script(Call("bash", {"command": command}), "done")
    dexter("-p", "go", "--permissions", "unrestricted")
    assert "cannot log in" in tool_results(server.requests[1])[0] and not stored.read()


def test_the_browser_is_opened_at_the_page(server, agent_dir, project, monkeypatch):
    issuer, opened = Issuer(server, agent_dir), project / "opened"
    monkeypatch.setenv("BROWSER", """sh -c 'echo "$0" > opened'""")
    with start("login", "own", "--with", "browser") as process:
        wait_until(lambda: opened.exists() and opened.read_text())
        urllib.request.urlopen(issuer.approve(opened.read_text().strip())).close()
        assert opened.read_bytes() in process.communicate()[1] and process.returncode == 0
    assert tokens_of("own")[0] == "access-token-1"


@pytest.mark.parametrize("ending", [None, signal.SIGTERM])
def test_a_typed_key_is_not_shown_and_the_terminal_is_restored(ending):
    ours, theirs = pty.openpty()
    shown = b""
    with start("login", stdin=theirs, stderr=theirs) as process:
        for prompt, typed in [(b"Provider:", "openrouter"), (b"Way:", "1"), (b"shown):", KEY)]:
            while prompt not in shown:
                shown += os.read(ours, 4096)
            if ending and typed == KEY:
                process.send_signal(ending)
            else:
                os.write(ours, f"{typed}\n".encode())
        assert process.wait() == (128 + ending if ending else 0)
    assert KEY.encode() not in shown + os.read(ours, 4096)
    assert termios.tcgetattr(theirs)[3] & termios.ECHO and bool(stored.read()) == (not ending)
    os.close(ours)
    os.close(theirs)
