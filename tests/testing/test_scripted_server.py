"""The scripted server and the vendor check are our oracles, so each is shown to refuse."""

import json
import urllib.error
import urllib.request

import anthropic
import openai
import pydantic
import pytest

from dexter.testing import Call, Reply, ScriptedServer
from tests.support import vendor_types

USER = {"role": "user", "content": "hi"}
BASE = {"model": "m", "stream": True, "max_tokens": 2000, "messages": [USER]}
REPLY = Reply(
    "Hello there.", [Call("ls", {"path": "a"}), Call("ls")], thinking="Hm.", piece_chars=3
)
OPENAI, ANTHROPIC = "/v1/chat/completions", "/v1/messages"


def calling(id="c", arguments="{}"):
    call = {"id": id, "type": "function", "function": {"name": "ls", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def answering(id="c"):
    return {"role": "tool", "tool_call_id": id, "content": "x"}


def blocks(role, *content):
    return {"role": role, "content": list(content)}


USE = blocks("assistant", {"type": "tool_use", "id": "c", "name": "ls", "input": {}})
RESULT = {"type": "tool_result", "tool_use_id": "c", "content": "x"}
TEXT = {"type": "text", "text": "x"}
UNSIGNED = {"type": "thinking", "thinking": "x", "signature": ""}


def post(server, path, body):
    with urllib.request.urlopen(server.url + path, json.dumps(body).encode()) as response:
        return response.read().decode()


def test_openais_own_client_reads_a_reply():
    with (
        ScriptedServer(REPLY) as server,
        openai.OpenAI(base_url=f"{server.url}/v1", api_key="k") as client,
    ):
        with client.chat.completions.stream(model="m", messages=[USER]) as stream:
            message = stream.get_final_completion().choices[0].message
    assert message.content == "Hello there."
    assert [call.function.arguments for call in message.tool_calls] == ['{"path": "a"}', "{}"]


def test_anthropics_own_client_reads_a_reply():
    with (
        ScriptedServer(REPLY) as server,
        anthropic.Anthropic(base_url=server.url, api_key="k") as client,
    ):
        with client.messages.stream(model="m", messages=[USER], max_tokens=100) as stream:
            message = stream.get_final_message()
    thought, text, *calls = message.content
    assert (thought.thinking, text.text, message.stop_reason) == ("Hm.", "Hello there.", "tool_use")
    assert [call.input for call in calls] == [{"path": "a"}, {}]


def test_a_reply_is_cut_at_the_output_limit():
    with ScriptedServer("12345678 and more") as server:
        stream = post(server, OPENAI, BASE | {"max_tokens": 2})
    assert '"12345678"' in stream and '"length"' in stream and "more" not in stream


@pytest.mark.parametrize(
    ("path", "fields", "reason"),
    [
        (OPENAI, {"tools": []}, "tools must hold"),
        (OPENAI, {"messages": [USER, USER]}, "alternate"),
        (OPENAI, {"messages": [USER, calling(), USER]}, "have none"),
        (OPENAI, {"messages": [USER, answering()]}, "answers no call"),
        (OPENAI, {"messages": [USER, calling(arguments="{"), answering()]}, "malformed"),
        (OPENAI, {"messages": [USER, calling("c" * 41), answering("c" * 41)]}, "is invalid"),
        (OPENAI, {"messages": [USER, *[calling(), answering()] * 2]}, "used before"),
        (ANTHROPIC, {"messages": [USER, USE]}, "alternate"),
        (ANTHROPIC, {"messages": [USER, USE, USER]}, "needs one tool_result"),
        (ANTHROPIC, {"messages": [USER, USE, blocks("user", TEXT, RESULT)]}, "at the start"),
        (ANTHROPIC, {"messages": [blocks("user", TEXT | {"text": " "})]}, "blank"),
        (ANTHROPIC, {"messages": [USER, blocks("assistant", UNSIGNED), USER]}, "signature"),
        (ANTHROPIC, {"system": [TEXT | {"cache_control": {}}] * 5}, "at most 4"),
        (ANTHROPIC, {"thinking": {"type": "enabled", "budget_tokens": 2000}}, "budget"),
        (ANTHROPIC, {}, "the script has ended"),
    ],
)
def test_a_bad_request_gets_a_400_and_fails_the_test(path, fields, reason):
    with pytest.raises(AssertionError, match=reason), ScriptedServer() as server:
        with pytest.raises(urllib.error.HTTPError, match="400"):
            post(server, path, BASE | fields)


@pytest.mark.parametrize("api", ["openai-completions", "anthropic-messages"])
@pytest.mark.parametrize(
    "fields",
    [
        {"unknown": 1},
        {"max_tokens": "5"},
        {"messages": [USER | {"unknown": 1}]},
        {"messages": [blocks("user", TEXT | {"unknown": 1})]},
        {"tools": [{"name": "no schema"}]},
    ],
)
def test_the_vendor_check_refuses_a_fault_at_any_depth(api, fields):
    vendor_types.validate(api, BASE)
    with pytest.raises(pydantic.ValidationError):
        vendor_types.validate(api, BASE | fields)
