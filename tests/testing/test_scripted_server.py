"""The scripted server is our oracle, so it is shown to refuse."""

import json
import urllib.error
import urllib.request

import pytest

from dexter.testing import Reply, ScriptedServer

USER = {"role": "user", "content": "hi"}
BASE = {"model": "m", "stream": True, "max_tokens": 2000, "messages": [USER]}
OPENAI, ANTHROPIC = "/v1/chat/completions", "/v1/messages"
MISTRAL, RESPONSES = "/mistral/v1/chat/completions", "/v1/responses"
GEMINI = "/v1beta/models/gemini-3-pro:streamGenerateContent"
CLAUDE, NOVA = "/model/claude/converse-stream", "/model/nova/converse-stream"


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
FUNCTION_CALL = {"type": "function_call", "call_id": "c", "name": "ls", "arguments": "{}"}
REASONING = {"type": "reasoning", "id": "rs_1", "encrypted_content": "x"}
ASKING = {"role": "user", "parts": [{"text": "hi"}]}
PARTS_CALL = {"role": "model", "parts": [{"functionCall": {"name": "ls"}}]}
PARTS_RESPONSE = {"role": "user", "parts": [{"functionResponse": {"name": "ls", "response": {}}}]}
SAYING = blocks("user", {"text": "hi"})
TOOL_USE = blocks("assistant", {"toolUse": {"toolUseId": "c", "name": "ls", "input": {}}})
TOOL_RESULT = blocks("user", {"toolResult": {"toolUseId": "c", "content": [{"text": "x"}]}})
THOUGHT = {"reasoningContent": {"reasoningText": {"text": "x"}}}
PI_RESULT = {"role": "toolResult", "toolCallId": "c"}


def post(server, path, body):
    with urllib.request.urlopen(server.url + path, json.dumps(body).encode()) as response:
        return response.read().decode()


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
        (MISTRAL, {"messages": [USER, calling(), answering()]}, "is invalid"),
        (MISTRAL, {"messages": [USER, calling("c" * 9), answering("c" * 9), USER]}, "follow"),
        (RESPONSES, {"input": [USER, FUNCTION_CALL]}, "needs a function_call_output"),
        (RESPONSES, {"input": [USER, {"type": "reasoning", "id": "rs_1"}]}, "encrypted content"),
        (RESPONSES, {"input": [USER, REASONING, USER]}, "that followed it"),
        (RESPONSES, {"input": [USER], "max_output_tokens": 15}, "room for 16"),
        ("/codex/responses", {"input": [USER]}, "store must be false"),
        (GEMINI, {"contents": [ASKING, PARTS_CALL, ASKING]}, "must match the calls"),
        (GEMINI, {"contents": [ASKING, PARTS_CALL, PARTS_RESPONSE]}, "thought signature"),
        (CLAUDE, {"messages": [SAYING, TOOL_USE, SAYING]}, "lacks a toolResult"),
        (CLAUDE, {"messages": [SAYING, TOOL_USE, TOOL_RESULT]}, "toolConfig"),
        (CLAUDE, {"messages": [SAYING, blocks("assistant", THOUGHT), SAYING]}, "its signature"),
        (NOVA, {"messages": [SAYING], "system": [{"cachePoint": {}}]}, "only Claude"),
        ("/api/chat", {"messages": [USER, answering()]}, "answers no call"),
        ("/pi/messages", {"context": {"messages": [PI_RESULT]}}, "each toolCall"),
    ],
)
def test_a_bad_request_gets_a_400_and_fails_the_test(path, fields, reason):
    with pytest.raises(AssertionError, match=reason), ScriptedServer() as server:
        with pytest.raises(urllib.error.HTTPError, match="400"):
            post(server, path, BASE | fields)


@pytest.mark.parametrize("step", [["hi"], lambda request: ["hi"]], ids=["given", "returned"])
def test_what_is_no_step_fails_the_test(step):
    with pytest.raises(AssertionError, match="a list is no step"), ScriptedServer(step) as server:
        with pytest.raises(urllib.error.HTTPError, match="400"):
            post(server, OPENAI, BASE)


def test_a_count_of_zero_is_reported_as_given():
    with ScriptedServer(Reply("hi", input_tokens=0)) as server:
        assert '"input_tokens": 0,' in post(server, ANTHROPIC, BASE)
