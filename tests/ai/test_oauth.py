"""Signing in by PKCE and by device code, and renewing the token."""

import asyncio
import os
import signal
import subprocess
import time
import urllib.error
import urllib.request
from urllib.parse import parse_qs, urlsplit

import pytest

from dexter.ai import catalog
from dexter.ai.credentials import Credentials
from dexter.ai.login import device, flow, logins, stored
from dexter.ai.providers import Providers
from dexter.system import locks
from dexter.system.errors import DexterError, InputError
from dexter.system.paths import Place
from dexter.testing import Call, Failure
from tests.support import keychain
from tests.support.command import start
from tests.support.flows import Held
from tests.support.issuer import USER_CODE, Issuer, bearers, holders, log_in, refusal, tokens_of
from tests.support.requests import tool_results
from tests.support.waiting import until, wait_until
from tests.support.wire import run

FIRST, SECOND = [(f"access-token-{n}", f"refresh-token-{n}") for n in (1, 2)]
LATER = (time.time() + 3600) * 1000


@pytest.fixture
def issuer(server, agent_dir, monkeypatch):
    monkeypatch.setattr(device, "MIN_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(device, "SLOW_DOWN_SECONDS", 0.001)
    return Issuer(server, agent_dir)


def get(url):
    try:
        with urllib.request.urlopen(url) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


async def patient(page):
    await asyncio.Event().wait()


def pasting(answer):
    async def browse(page):
        return answer(page)

    return browse


async def test_the_browser_brings_the_code_back_and_other_visits_are_ignored(issuer):
    async def browse(page):
        back = issuer.approve(page)
        assert parse_qs(urlsplit(page).query)["scope"] == ["chat"]
        for stray in (back.replace("state=", "state=old"), back.partition("?")[0]):
            assert await asyncio.to_thread(get, stray) == 404
        await asyncio.to_thread(get, back)
        await patient(page)

    assert "Stored the login to own" in await log_in("own", "browser", browse=browse)
    issuer.server.script("done")
    assert (await run()).answer == "done"
    assert (bearers(issuer.server), issuer.grants) == ([FIRST[0]], ["authorization_code"])


async def test_openrouter_s_sign_in_gives_a_key(server, agent_dir):
    issuer = Issuer(server, agent_dir, dialect="openrouter", tokenUrl=f"{server.url}/keys")
    await log_in("own", "browser", browse=pasting(issuer.approve))
    server.script("done")
    await run()
    assert bearers(server) == ["sk-or-$issued-key"]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (("code=the-code", "error=access_denied"), r"refused \(access_denied\)"),
        (("code=the-code", "code=another"), r"refused \(invalid_grant\)"),
        (("state=", "state=old"), "paste the whole address"),
    ],
)
async def test_a_failed_sign_in_leaves_the_old_login(issuer, change, said):
    issuer.logged_in()
    browse = pasting(lambda page: issuer.approve(page).replace(*change))
    with pytest.raises(DexterError, match=said):
        await log_in("own", "browser", browse=browse)
    assert tokens_of("own") == FIRST


async def test_a_device_code_is_polled_through_waits_and_outages(issuer):
    issuer.polls = [refusal("authorization_pending"), refusal("slow_down", 429), Failure(502)]
    issuer.polls.append(refusal("authorization_pending", 200))
    told = await log_in("own", "device", browse=patient)
    assert USER_CODE in told and issuer.device["verification_uri"] in told
    assert (issuer.grants, tokens_of("own")) == (["device_code"] * 5, FIRST)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({}, r"refused \(access_denied\)"),
        ({"expires_in": 0}, "code has expired"),
        ({"user_code": None}, "oauth.deviceUrl"),
        ({"verification_uri": "file:///page"}, "oauth.deviceUrl"),
    ],
)
async def test_a_device_code_that_fails_says_why(issuer, fields, said):
    issuer.device |= fields
    issuer.polls = [refusal("access_denied")]
    with pytest.raises(DexterError, match=said):
        await log_in("own", "device", browse=patient)
    assert not stored.read()


@pytest.mark.parametrize("way", ["browser", "device"])
async def test_giving_up_stores_nothing(issuer, way):
    issuer.device["interval"] = 60
    await log_in("own", way, browse=pasting(lambda page: None))
    assert not (issuer.grants or Place.AUTH.path.exists())


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"clientId": ""}, "register one"),
        ({"tokenUrl": "ftp://127.0.0.1/token"}, "needs an https address"),
        ({"redirectUri": "myapp://back"}, "redirectUri"),
        ({"scope": ["chat"]}, "wrong value"),
        ({"authorizeUrl": ""}, "no browser login; use key or device"),
    ],
)
async def test_a_client_that_is_set_up_wrongly_is_named(server, agent_dir, fields, said):
    Issuer(server, agent_dir, **fields)
    with pytest.raises(InputError, match=said):
        await log_in("own", "browser")


def test_the_catalog_holds_no_client_id():
    assert not any("clientId" in row.get("oauth", {}) for row in catalog.provider_rows().values())
    rows = Providers({}).rows
    assert [name for name in rows if {"browser", "device"} & {*flow.ways_of(rows[name])}] == [
        "openrouter"
    ]


def test_processes_that_find_a_token_ended_renew_it_once(issuer):
    issuer.logged_in()
    issuer.server.otherwise = "done"
    folder = Place.AUTH.path.parent
    (folder / "extensions").mkdir()
    (folder / "extensions" / "mark.py").write_text(
        "import os\nfrom dexter.ai.login import stored\n"
        "def setup(api):\n"
        "    changing = stored.changing\n"
        "    stored.changing = lambda: (open(f'{os.getpid()}.due', 'w').close(), changing())[1]\n"
    )
    held = Held(None)
    issuer.server.pages["/token"] = lambda request: held(request) or issuer.token(request)
    with start("-p", "a") as one, start("-p", "b") as two:
        wait_until(lambda: all(os.path.exists(f"{process.pid}.due") for process in (one, two)))
        held.release()
        assert [process.communicate()[0] for process in (one, two)] == [b"done\n"] * 2
    assert (issuer.grants, bearers(issuer.server)) == (["refresh_token"], [SECOND[0]] * 2)
    assert tokens_of("own") == SECOND


async def test_a_refused_token_is_renewed_and_no_token_is_shown(issuer, agent_dir, project):
    issuer.logged_in(LATER)
    (project / "leak").write_text(" ".join([*FIRST, *SECOND]))
    issuer.server.script(Failure(401, f"Bad {FIRST[0]}"), Call("read", {"path": "leak"}), "done")
    assert (await run()).answer == "done"
    assert bearers(issuer.server) == [FIRST[0], SECOND[0], SECOND[0]]
    assert tool_results(issuer.server.requests[-1])[0].count("dexter-masked") == 4
    assert holders(agent_dir, "-token-") == ["auth.json"]


async def test_a_renewal_replaces_the_keychain_s_item(issuer, agent_dir, monkeypatch):
    keychain.install(monkeypatch)
    await log_in("own", "device", browse=patient)
    issuer.server.script(Failure(401), "done")
    assert (await run()).answer == "done"
    [item] = keychain.items().values()
    assert SECOND[1] in item and not holders(agent_dir, "-token-")


@pytest.mark.parametrize(
    ("arguments", "number"),
    [(["-p", "go"], signal.SIGINT), (["models", "check", "own/m"], signal.SIGTERM)],
)
def test_a_signal_lets_a_renewal_finish(issuer, arguments, number):
    issuer.logged_in()
    held = Held(None)
    issuer.server.pages["/token"] = lambda request: held(request) or issuer.token(request)
    with start(*arguments) as process:
        held.reached()
        process.send_signal(number)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        held.release()
        assert process.wait() == 128 + number
    assert tokens_of("own") == SECOND and not issuer.server.requests


async def test_an_abort_leaves_a_slow_renewal_to_go_on(issuer, monkeypatch):
    monkeypatch.setattr(logins, "FINISH_SECONDS", 0.01)
    issuer.logged_in()
    held, providers = Held(None), Providers({})
    issuer.server.pages["/token"] = lambda request: held(request) or issuer.token(request)
    asking = asyncio.create_task(Credentials(providers).access(providers.build("own", {"id": "m"})))
    await asyncio.to_thread(held.reached)
    asking.cancel()
    await asyncio.wait([asking])
    held.release()
    await until(lambda: not locks.is_held(Place.LOCKS.path / "login"))
    assert asking.cancelled() and tokens_of("own") == SECOND


async def test_a_token_that_is_nearly_over_outlasts_an_outage_of_its_issuer(issuer):
    issuer.logged_in((time.time() + 50) * 1000)
    issuer.server.pages["/token"] = Failure(503)
    issuer.server.script("done")
    assert (await run()).answer == "done" and bearers(issuer.server) == [FIRST[0]]


async def test_a_revoked_login_says_to_log_in_again(issuer):
    issuer.logged_in()
    issuer.issued += 1
    with pytest.raises(DexterError, match=r"invalid_grant.*dexter login own"):
        await run()
    assert tokens_of("own") == FIRST
