"""`fallbackModels`, with a server whose models can each be out of service."""

import json
import os

import pytest

import dexter
from dexter import InputError, Limits, Options, Task, events
from dexter.agent import fallback
from dexter.ai.transport import Transport
from dexter.runtime.preflight import Preflight
from dexter.testing import Call, Failure
from scripts.tmux import Tmux
from tests.support import command
from tests.support.caches import counted, misses
from tests.support.long_work import Worker, is_summary, output_tool
from tests.support.panes import idle
from tests.support.peers import program
from tests.support.swarms import by_prompt, parallel
from tests.support.transcripts import entries
from tests.support.wire import picture

OUTAGE = Failure(503, "overloaded")
NO_MONEY = Failure(429, {"message": "Pay.", "code": "insufficient_quota"})
RESETS = Failure(429, "Usage limit reached for 5 hour")
LS = Call("ls")
DEAR, SMALL = {"cost": {"input": 9000, "output": 9000}}, {"contextWindow": 20_000}


@pytest.fixture(autouse=True)
def models(server, agent_dir, settings):
    """A function that changes the fields of `p/a`, the default, and of `q/b` and `r/c`."""

    def install(**changes):
        def provider(id, api, path):
            cost = {"input": 2, "output": 2, "cacheRead": 1}
            model = {"id": id, "contextWindow": 128_000, "cost": cost, **changes.get(id, {})}
            return {"api": api, "baseUrl": server.url + path, "models": [model]}

        providers = {
            "p": provider("a", "anthropic-messages", ""),
            "q": provider("b", "openai-completions", "/v1"),
            "r": provider("c", "openai-completions", "/v1"),
        }
        (agent_dir / "models.json").write_text(json.dumps({"providers": providers}))

    install()
    settings(fallbackModels=["q/b", "r/c"], retry={"baseDelayMs": 1, "maxRetries": 1})
    return install


@pytest.fixture
def clock(monkeypatch):
    now = [0]
    monkeypatch.setattr(fallback, "epoch_ms", lambda: now[0])
    return now


def asked(server):
    return "".join(request.json["model"] for request in server.requests)


def notices(heard):
    return [event.message for event in heard if isinstance(event, events.Notice)]


def down(step, **failures):
    return lambda request: failures.get(request.json["model"], step)


@pytest.mark.parametrize(
    ("failure", "order"),
    [
        (OUTAGE, "aabb"),
        (Failure(429, "rate limit"), "aabb"),
        (Failure(429, "rate limit", {"retry-after": "3000"}), "abb"),
        (NO_MONEY, "abb"),
        (RESETS, "abb"),
        (Failure(402), "abb"),
        (Failure(400, "You have reached your specified API usage limits."), "abb"),
        (Failure(403, "You've reached your usage limit for this billing cycle"), "abb"),
        (Failure(403, "Key limit exceeded (total limit)"), "abb"),
        (Failure(429, "Your team has either used all available credits or reached"), "abb"),
        (Failure(400, {"message": "Access denied", "code": "Arrearage"}), "abb"),
    ],
)
async def test_an_outage_falls_back_after_the_retries_and_an_empty_quota_at_once(
    server, failure, order
):
    server.script(*[failure] * order.count("a"), LS, "done")
    result = await dexter.run(Task("go"), (heard := []).append)
    assert (result.answer, result.model, asked(server)) == ("done", "p/a", order)
    (notice,) = notices(heard)
    assert notice.startswith("p/a failed (HTTP ") and notice.endswith("falling back to q/b.")


@pytest.mark.parametrize(
    "failure", [Failure(401), Failure(403), Failure(400), Failure(400, "prompt is too long")]
)
async def test_other_failures_send_nothing_elsewhere(server, failure):
    server.otherwise = failure
    assert ((await dexter.run(Task("go"))).status, asked(server)) == ("failed", "a")


async def test_a_cap_sends_nothing_elsewhere_and_holds_for_a_dearer_stand_in(server, models):
    models(b=DEAR, c=DEAR)
    server.script(NO_MONEY)
    for cap, order in (0.0001, ""), (1, "a"):
        result = await dexter.run(Task("go", limits=Limits(max_cost=cap)))
        assert (result.status, asked(server)) == ("limit", order)


@pytest.mark.parametrize("useless", [DEAR, SMALL])
@pytest.mark.parametrize(("names", "order"), [("b", "aac"), ("bc", "aaaa")])
async def test_a_stand_in_that_cannot_take_the_prompt_does_not_end_the_run(
    server, models, settings, useless, names, order
):
    models(**dict.fromkeys(names, useless))
    settings(retry={"baseDelayMs": 1, "maxRetries": 1, "waitOut": True})
    server.script(*[OUTAGE] * (len(order) - 1), "done")
    result = await dexter.run(Task("word " * 20_000, limits=Limits(max_cost=1)))
    assert (result.status, asked(server)) == ("done", order)


async def test_nothing_is_compacted_while_a_later_stand_in_fits(server, models):
    models(b=SMALL)
    server.otherwise = worker = Worker(128_000)
    worker.work(8, says=12_000)
    async with dexter.open_session(Options(extensions=[output_tool])) as session:
        await session.prompt("go")
        server.otherwise = down("done", a=NO_MONEY)
        assert (await session.prompt("more")).status == "done"
    assert asked(server).lstrip("a") == "c"


async def test_when_all_fail_the_error_names_each_and_the_next_prompt_starts_afresh(server):
    server.script(NO_MONEY, Failure(401, "bad key"), OUTAGE, OUTAGE, "done")
    async with dexter.open_session() as session:
        error = (await session.prompt("go")).error
        assert (await session.prompt("go")).answer == "done"
    assert asked(server) == "abcca"
    assert "Pay." in error and "q/b failed too (HTTP 401" in error and "r/c failed too" in error


async def test_the_first_choice_is_tried_again_after_a_rest_that_doubles(server, clock):
    server.script(NO_MONEY, "1", "2", OUTAGE, "3", "4", "5", "6")
    async with dexter.open_session(on_event=(heard := []).append) as session:
        for minutes in 0, 4, 5, 14, 15, 15:
            clock[0] = minutes * 60_000
            await session.prompt("go")
    assert asked(server) == "abbabbaa"
    assert notices(heard)[1:] == ["p/a answers again, so q/b is no longer used."]


async def test_choosing_the_model_or_resuming_returns_to_it(server):
    server.script(NO_MONEY, "1", NO_MONEY, "2", "3")
    async with dexter.open_session() as session:
        await session.prompt("go")
        await session.set_model("p/a")
        path = (await session.prompt("go")).transcript
    await dexter.run(Task("go", session=path))
    assert asked(server) == "ababa"
    assert [entry["modelId"] for entry in entries(path, "model_change")] == ["a"]


async def test_waiting_out_tries_the_list_first_and_takes_the_first_to_return(server, settings):
    settings(retry={"baseDelayMs": 1, "maxRetries": 0, "waitOut": True})
    later = Failure(429, "rate limit", {"retry-after": "3000"})
    server.script(RESETS, later, OUTAGE, RESETS, OUTAGE, RESETS, "done")
    result = await dexter.run(Task("go"), (heard := []).append)
    assert (result.answer, asked(server)) == ("done", "abcacac")
    waits = [e for e in heard if isinstance(e, events.AutoRetryStart | events.AutoRetryEnd)]
    assert [e.attempt for e in waits] == [1, 2, 2] and waits[-1].success


@pytest.mark.parametrize(("first", "status"), [(OUTAGE, "done"), (NO_MONEY, "failed")])
async def test_only_what_passes_is_waited_out(server, settings, first, status):
    settings(retry={"baseDelayMs": 1, "maxRetries": 0, "waitOut": True})
    server.script(first, Failure(401), NO_MONEY, "done")
    assert (await dexter.run(Task("go"))).status == status
    assert asked(server) == "abc" + "a" * (status == "done")


async def test_the_context_is_compacted_for_a_smaller_window_by_the_stand_in(server, models):
    models(b=SMALL, c=SMALL)
    server.otherwise = worker = Worker(128_000)
    worker.work(8, says=12_000)
    async with dexter.open_session(Options(extensions=[output_tool])) as session:
        await session.prompt("go")
        server.otherwise = down(Worker(20_000), a=NO_MONEY)
        assert (await session.prompt("more")).status == "done"
    stood_in = [request for request in server.requests if request.json["model"] == "b"]
    assert is_summary(stood_in[0]) and not is_summary(stood_in[-1])
    assert max(len(request.body) for request in stood_in) < 20_000 * 4


async def test_a_stand_in_has_its_own_level_and_may_be_blind(server, models, settings, project):
    models(a={"input": ["text", "image"]}, b={"reasoning": True})
    settings(fallbackModels=["q/b:low"])
    (project / "a.png").write_bytes(picture())
    server.script(NO_MONEY, "done")
    await dexter.run(Task("look", files=["a.png"]), (heard := []).append)
    assert notices(heard)[0].endswith("q/b, which sees no images.")
    sent = server.requests[1]
    assert sent.json["reasoning_effort"] == "low" and b"image_url" not in sent.body


async def test_only_the_lane_that_is_down_falls_back(server, settings):
    settings(modelRouting={"supervisor": "p/a", "executer": "r/c"})
    server.script(NO_MONEY, Call("write", {"path": "a", "content": ""}), "done")
    assert (await dexter.run(Task("go", model="dexter/auto"))).status == "done"
    assert asked(server) == "abc"


async def test_a_subagent_falls_back_and_leaves_out_an_entry_that_has_gone_bad(server, settings):
    def delegate(request):
        settings(fallbackModels=["q/gone", "r/c"])
        server.otherwise = down(by_prompt(child=["found"], top=[None, "done"]), a=NO_MONEY)
        return parallel("child")

    server.script(delegate)
    result = await dexter.run(Task("top"), (heard := []).append)
    assert (result.answer, asked(server)) == ("done", "aacab")
    assert "'q/gone' in `fallbackModels` cannot be used" in notices(heard)[0]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("q/gone", "no model"),
        ("dexter/auto", "a router"),
        ("anthropic", "no key"),
        ("", "no model"),
    ],
)
async def test_a_bad_entry_is_refused_at_the_start(server, settings, name, words):
    settings(fallbackModels=["q/b", name])
    with pytest.raises(InputError, match=f"{name!r} in `fallbackModels`.*{words}"):
        await dexter.run(Task("go"))
    transport = Transport()
    with pytest.raises(InputError, match="fallbackModels"):
        await Preflight(Options(), transport, pytest.fail).billed(None)
    await transport.close()
    assert not server.requests


@pytest.mark.parametrize(
    ("fields", "words"), [({"cost": None}, "price of r/c"), ({"contextWindow": 300}, "300 of r/c")]
)
async def test_a_stand_in_that_could_never_serve_is_refused(server, models, fields, words):
    models(c=fields)
    with pytest.raises(InputError, match=words):
        await dexter.run(Task("go", limits=Limits(max_cost=1)))


async def test_an_untrusted_project_cannot_name_a_stand_in(server, settings, project):
    settings(fallbackModels=[])
    (project / ".dexter").mkdir()
    (project / ".dexter/settings.json").write_text('{"fallbackModels": ["r/c"]}')
    server.otherwise = down("done", a=NO_MONEY)
    statuses = [(await dexter.run(Task("go", approve=trust))).status for trust in (False, True)]
    assert (statuses, asked(server)) == (["failed", "done"], "aac")


def test_the_terminal_ui_shows_the_stand_in_and_the_miss(server, models, project):
    program("tmux")
    models(b={"contextWindow": 64_000})
    server.script(counted(10_000, 8000, LS), NO_MONEY, counted(11_000, 0, "Stood in."))
    with Tmux(project, os.environ, 120, 40) as pane:
        pane.run(command.DEXTER)
        pane.wait_for("context ")
        pane.send("go")
        pane.wait_for("Stood in.")
        pane.wait_for("p/a · fallback q/b · context 17% of 64k")
        idle(pane)
        pane.send("/session")
        pane.wait_for("q/b for p/a")
        pane.wait_for("model 1 (10,000 tokens, $0.0100)")
    assert misses() == [("model", 10_000)]
