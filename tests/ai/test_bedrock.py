import pytest

from dexter.ai.aws_frames import Frames
from dexter.testing import Call, Failure, Raw, Reply
from dexter.testing.generation import signature_of
from dexter.testing.protocols.bedrock import PROTOCOL
from tests.support.protocols import install, model_of
from tests.support.wire import run

API = "bedrock-converse-stream"
CLAUDE = model_of(API)
THINKS = Reply(calls=[Call("ls")], thinking="Hm.")
USE = {"start": {"toolUse": {"toolUseId": "t1", "name": "ls"}}, "contentBlockIndex": 9}


@pytest.fixture(autouse=True)
def providers(server, agent_dir):
    install(server, agent_dir)


def thought_then_call(*thoughts):
    deltas = ({"contentBlockIndex": 0, "delta": {"reasoningContent": t}} for t in thoughts)
    events = [{"contentBlockDelta": delta} for delta in deltas]
    events += [{"contentBlockStart": USE}, {"messageStop": {"stopReason": "tool_use"}}]
    return Raw(map(PROTOCOL.frame, events), headers={"content-type": PROTOCOL.content_type})


def contents(request):
    return [message["content"] for message in request.json["messages"]]


async def test_a53_a_history_with_calls_keeps_a_tool_config(server):
    server.script(Call("ls"), "One.", "Two.", "Other.")
    await run(CLAUDE)
    await run(continue_latest=True, tools=[])
    await run(CLAUDE, tools=[])
    assert ["toolConfig" in request.json for request in server.requests[2:]] == [True, False]


async def test_a53_results_share_a_message_and_a_bad_name_is_made_fit(server):
    server.script(Reply(calls=[Call("ls"), Call("no such.tool" * 9)]), "done")
    await run(CLAUDE)
    _, calls, results = contents(server.requests[1])
    assert calls[1]["toolUse"]["name"] == ("no_such_tool" * 9)[:64]
    assert sum("toolResult" in block for block in results) == 2


async def test_an_empty_key_in_a_call_is_not_sent_back(server):
    server.script(Call("ls", {"": 1, "path": "."}), "done")
    await run(CLAUDE)
    assert contents(server.requests[1])[1][0]["toolUse"]["input"] == {"path": "."}


@pytest.mark.parametrize(
    ("id", "able"), [("us.anthropic.claude-opus-4-6-v1", True), ("us.deepseek.r1-v1:0", False)]
)
async def test_a54_signatures_and_cache_points_go_by_the_family(server, agent_dir, id, able):
    install(server, agent_dir, id=id)
    server.script(THINKS, "done")
    await run(f"{API}/{id}", thinking="high")
    body = server.requests[1].body.decode()
    assert ("Hm." in body, signature_of("Hm.") in body, "cachePoint" in body) == (True, able, able)


@pytest.mark.parametrize(
    ("id", "fields"),
    [
        ("us.anthropic.claude-opus-5", {"thinking": {"type": "adaptive", "display": "summarized"}}),
        ("us-gov.anthropic.claude-opus-5", {"thinking": {"type": "adaptive"}}),
        (
            "us.amazon.nova-2",
            {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "medium"}},
        ),
    ],
)
async def test_thinking_is_asked_for_as_the_family_and_cloud_allow(server, agent_dir, id, fields):
    install(server, agent_dir, id=id)
    server.script("done")
    await run(f"{API}/{id}", thinking="high")
    assert fields.items() <= server.requests[0].json["additionalModelRequestFields"].items()


async def test_a54_claudes_unsigned_reasoning_goes_back_as_text(server):
    server.script(thought_then_call({"text": "Hm."}), "done")
    await run(CLAUDE)
    assert contents(server.requests[1])[1][0] == {"text": "Hm."}


async def test_redacted_reasoning_in_pieces_goes_back_as_one(server):
    server.script(thought_then_call({"redactedContent": "YQ=="}, {"redactedContent": "Yg=="}), "ok")
    await run(CLAUDE)
    assert contents(server.requests[1])[1][0] == {"reasoningContent": {"redactedContent": "YWI="}}


@pytest.mark.parametrize(("status", "retried"), [(429, True), (424, True), (400, False)])
async def test_a55_text_opens_on_its_first_delta_and_errors_come_in_frames(server, status, retried):
    server.script(Failure(status, "Not now", after=Reply("Hello")))
    server.otherwise = "done"
    done = await run(CLAUDE)
    assert (done.replies[0].text, "Not now" in done.replies[0].error_message) == ("Hello", True)
    assert len(server.requests) == 1 + retried


def test_a_frame_with_any_byte_changed_is_refused():
    frame = PROTOCOL.frame({"messageStart": {"role": "assistant"}})
    assert Frames().feed(frame) == [b'{"messageStart":{"role": "assistant"}}']
    for at in range(len(frame)):
        with pytest.raises(ValueError, match="checksum"):
            Frames().feed(frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :])
