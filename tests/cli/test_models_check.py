import re

import pytest

from dexter.cli import models_check
from dexter.doctor import trials
from dexter.testing import Call, Failure, Reply
from tests.conftest import PRICE
from tests.support import command
from tests.support.protocols import EVERY_PROTOCOL, install, model_of

MODEL = model_of("anthropic-messages")
CALL = Call("get_code", {"door": "red"})
COUNTED = Reply("1, 2, 3", piece_chars=2)
CACHED = Reply("cat", input_tokens=5000, cached_tokens=4900)
ABLE = [
    COUNTED,
    CALL,
    "4711",
    "4711",
    Reply(calls=[CALL], thinking="59 by 23"),
    "4711",
    "cat",
    CACHED,
]


class Printed(list):
    print = list.append

    @property
    def text(self):
        return "\n".join(self)

    @property
    def results(self):
        return dict(re.findall(r"^\| ([a-z]+) +\| (\w+)", self.text, re.MULTILINE))


@pytest.fixture
def check(server, agent_dir, monkeypatch):
    install(server, agent_dir, cost=PRICE)
    monkeypatch.setattr(trials, "CACHE_WAIT_SECONDS", 0)
    monkeypatch.setattr(trials, "_number", lambda: "4711")

    def run(*arguments):
        printed = Printed()
        printed.code = models_check.main(list(arguments), printed)
        return printed

    return run


@EVERY_PROTOCOL
@pytest.mark.sampled(4)
def test_an_able_endpoint_passes_all_five(server, check, api):
    server.script(*ABLE)
    done = check(model_of(api))
    names = "streaming", "tools", "images", "thinking", "caching"
    assert (done.code, done.results) == (0, dict.fromkeys(names, "ok"))
    assert f"{model_of(api)}, {api}" in done[0] and "8 requests" in done[-1]
    assert b"59 by 23" in server.requests[5].body


def test_answers_that_show_nothing_prove_nothing(server, check):
    server.otherwise = Reply("No | never.\x1b[2J\n", input_tokens=5000, cached_tokens=40)
    done = check(MODEL)
    assert (done.code, set(done.results.values()), len(done.results)) == (0, {"unproven"}, 5)
    assert "\x1b" not in done.text and r"No \| never" in done.text


@pytest.mark.parametrize(
    ("steps", "seen"), [((Call("get_code"), "4711"), "without its"), ((CALL, "0000"), "unused")]
)
def test_a_call_counts_only_with_its_argument_and_its_result(server, check, steps, seen):
    server.script(COUNTED, *steps)
    server.otherwise = "no"
    done = check(MODEL)
    assert done.results["tools"] == "unproven" and seen in done.text


def test_what_the_model_is_not_said_to_do_is_not_paid_for(server, agent_dir, check):
    install(server, agent_dir, reasoning=False, input=["text"])
    server.script(*ABLE[:3], *ABLE[-2:])
    done = check(MODEL)
    assert (done.results["images"], done.results["thinking"]) == ("skipped", "skipped")
    assert done[-1].endswith("cost unknown")


def test_a_refusal_fails_its_row_without_the_key_and_the_others_go_on(server, check):
    key = "sk-a-key-that-servers-quote"
    server.script(*ABLE[:5], Failure(400, f"Bad signature for {key}"), *ABLE[6:])
    done = check(MODEL, "--api-key", key)
    assert (done.code, done.results["thinking"], done.results["caching"]) == (1, "failed", "ok")
    assert "Bad signature" in done.text and key not in done.text


def test_nothing_more_is_sent_if_the_first_request_fails(server, check):
    server.script(Failure(401, "Who are you?"))
    assert check(MODEL).results == {"streaming": "failed"}


def test_the_cap_holds_and_the_spend_is_in_the_ledger(server, agent_dir):
    install(server, agent_dir, cost=PRICE)
    server.otherwise = "no"
    done = command.dexter("models", "check", MODEL, "--max-cost", "0.06")
    assert done.returncode == 3 and "--max-cost" in done.stderr
    assert "| images" in done.stdout and "| caching" not in done.stdout
    cost = re.search(r"cost (\$\S+)", done.stdout)[1]
    assert cost in command.dexter("usage").stdout


def test_a_dear_model_is_capped_without_a_flag(server, agent_dir):
    install(server, agent_dir, cost={"input": 10_000, "output": 10_000})
    done = command.dexter("models", "check", MODEL)
    assert (done.returncode, server.requests) == (3, [])
    assert "--max-cost 0.5" in done.stderr and "a higher --max-cost" in done.stderr


def test_the_default_cap_has_room_for_a_reply_that_cannot_be_limited(server, agent_dir, check):
    unlimited = {"maxTokens": 100_000, "compat": {"supportsMaxOutputTokens": False}}
    install(server, agent_dir, cost=PRICE, **unlimited)
    server.script(*ABLE)
    assert check(MODEL).code == 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [((), "Check takes one model"), (("dexter/auto",), "router"), (("groq",), "GROQ_API_KEY")],
)
def test_bad_input_is_named(server, arguments, said):
    done = command.dexter("models", "check", *arguments)
    assert (done.returncode, done.stdout) == (2, "") and said in done.stderr
