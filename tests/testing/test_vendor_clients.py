"""The vendors' own clients read the scripted server, so it cannot share a mistake with ours."""

import json
import subprocess
from pathlib import Path

import pytest

from dexter.testing import Call, Failure, Reply, ScriptedServer
from dexter.testing.generation import signature_of
from scripts import peers
from tests.support import protocols
from tests.support.peers import program
from tests.support.wire import run

USER = {"role": "user", "content": "hi"}
CALLS = [Call("ls", {"path": "a"}), Call("ls")]
COUNTS = {"input_tokens": 100, "cached_tokens": 60, "output_tokens": 20}
REPLY = Reply("Hello there.", CALLS, thinking="Hm, well.", piece_chars=3, **COUNTS)


def read(thinking, text, arguments, prompt, output):
    calls = [json.loads(a) if isinstance(a, str) else a for a in arguments]
    return "".join(thinking), "".join(text), calls, prompt, output


def openai_chat(url):
    import openai

    with openai.OpenAI(base_url=url, api_key="k", max_retries=0) as client:
        asked = {"model": "m", "messages": [USER], "stream_options": {"include_usage": True}}
        with client.chat.completions.stream(**asked) as stream:
            final = stream.get_final_completion()
    message, usage = final.choices[0].message, final.usage
    arguments = [call.function.arguments for call in message.tool_calls]
    counts = usage.prompt_tokens, usage.completion_tokens
    return read(message.reasoning_content, message.content, arguments, *counts)


def openai_responses(url):
    import openai
    import pydantic

    shape = pydantic.TypeAdapter(openai.types.responses.ResponseStreamEvent)
    with openai.OpenAI(base_url=url, api_key="k", max_retries=0) as client:
        with client.responses.stream(model="m", input=[USER], store=False) as stream:
            for event in stream:
                shape.validate_python(event.to_dict(warnings=False))  # the client checks nothing
                if event.type == "response.failed":
                    raise RuntimeError(event.response.error.message)
            final = stream.get_final_response()
    thought, _, *calls = final.output
    counts = final.usage.input_tokens, final.usage.output_tokens
    return read(thought.summary[0].text, final.output_text, [c.arguments for c in calls], *counts)


def claude(url):
    import anthropic

    with anthropic.Anthropic(base_url=url, api_key="k", max_retries=0) as client:
        with client.messages.stream(model="m", messages=[USER], max_tokens=100) as stream:
            final = stream.get_final_message()
    (thought, text, *calls), usage = final.content, final.usage
    counts = usage.input_tokens + usage.cache_read_input_tokens, usage.output_tokens
    return read(thought.thinking, text.text, [call.input for call in calls], *counts)


def gemini(url):
    from google import genai

    root, _, version = url.rpartition("/v1")
    where = {"base_url": root, "api_version": "v1beta" if version == "beta" else "v1"}
    with genai.Client(api_key="k", vertexai=version != "beta", http_options=where) as client:
        chunks = list(client.models.generate_content_stream(model="gemini-3-pro", contents="hi"))
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
    usage = chunks[-1].usage_metadata
    return read(
        [part.text for part in parts if part.thought],
        [part.text for part in parts if part.text and not part.thought],
        [part.function_call.args for part in parts if part.function_call],
        usage.prompt_token_count,
        usage.candidates_token_count + usage.thoughts_token_count,
    )


def bedrock(url):
    import botocore.config
    import botocore.session

    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "s", "region_name": "us-east-1"}
    once = botocore.config.Config(retries={"total_max_attempts": 1})
    client = botocore.session.Session().create_client(
        "bedrock-runtime", endpoint_url=url, config=once, **keys
    )
    asked = [{"role": "user", "content": [{"text": "hi"}]}]
    try:
        events = list(client.converse_stream(modelId="m", messages=asked)["stream"])
    finally:
        client.close()
    deltas = [event["contentBlockDelta"] for event in events if "contentBlockDelta" in event]
    arguments = {}
    for delta in deltas:
        if call := delta["delta"].get("toolUse"):
            arguments.setdefault(delta["contentBlockIndex"], []).append(call["input"])
    usage = events[-1]["metadata"]["usage"]
    return read(
        [d["delta"].get("reasoningContent", {}).get("text", "") for d in deltas],
        [d["delta"].get("text", "") for d in deltas],
        map("".join, arguments.values()),
        usage["inputTokens"] + usage["cacheReadInputTokens"],
        usage["outputTokens"],
    )


def mistral(url):
    from mistralai.client import Mistral

    with Mistral(api_key="k", server_url=url) as client:
        chunks = [event.data for event in client.chat.stream(model="m", messages=[USER])]
    if chunks[-1].choices[0].finish_reason == "error":
        raise RuntimeError("Overloaded")  # its streams name no cause
    contents, usage = [chunk.choices[0].delta.content for chunk in chunks], chunks[-1].usage
    return read(
        [content[0].thinking[0].text for content in contents if isinstance(content, list)],
        [content for content in contents if isinstance(content, str)],
        [call.function.arguments for call in chunks[-1].choices[0].delta.tool_calls],
        usage.prompt_tokens,
        usage.completion_tokens,
    )


def ollama(url):
    from ollama import Client

    with Client(url) as client:
        lines = list(client.chat("m", [USER], stream=True))
    return read(
        [line.message.thinking or "" for line in lines],
        [line.message.content for line in lines],
        [call.function.arguments for line in lines for call in line.message.tool_calls or ()],
        lines[-1].prompt_eval_count,
        lines[-1].eval_count,
    )


def ask_with_pi(url, messages):
    program("pi")
    library = peers.BIN.parent / "pi/node_modules/@earendil-works/pi-ai/dist"
    script = Path(__file__).with_name("pi_client.mjs")
    command = ["node", script, library.resolve().as_uri(), url, json.dumps(messages)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def pi(url):
    final = ask_with_pi(url, [USER])
    if "errorMessage" in final:
        raise RuntimeError(final["errorMessage"])
    (thought, text, *calls), usage = final["content"], final["usage"]
    counts = usage["input"] + usage["cacheRead"], usage["output"]
    return read(thought["thinking"], text["text"], [call["arguments"] for call in calls], *counts)


CLIENTS = {
    "openai-completions": openai_chat,
    "openai-responses": openai_responses,
    "azure-openai-responses": openai_responses,
    "openai-codex-responses": lambda url: openai_responses(f"{url}/codex"),
    "anthropic-messages": claude,
    "google-generative-ai": gemini,
    "google-vertex": gemini,
    "bedrock-converse-stream": bedrock,
    "mistral-conversations": mistral,
    "pi-messages": pi,
    "ollama-chat": ollama,
}


@protocols.EVERY_PROTOCOL
@pytest.mark.sampled(2)
def test_the_vendors_client_reads_a_reply_and_both_kinds_of_error(api):
    failures = Failure(400, "Not so"), Failure(503, "Overloaded", after=Reply("Hello"))
    with ScriptedServer(REPLY, *failures) as server:
        client, url = CLIENTS[api], server.base_url(api)
        assert client(url) == ("Hm, well.", "Hello there.", [{"path": "a"}, {}], 100, 20)
        for failure in failures:
            with pytest.raises(Exception, match=failure.error):
                client(url)
    assert [request.api for request in server.requests] == [api] * 3


async def test_pis_own_client_sends_what_we_send(server, agent_dir):
    """Its types exist only for TypeScript, so its request for the same history stands in."""
    protocols.install(server, agent_dir)
    server.script(REPLY, "done", REPLY)
    await run("pi-messages/m", "hi")
    ours = server.requests[1].json
    system, user, reply, *_ = ours["context"]["messages"]
    assert reply["content"][0]["thinkingSignature"] == signature_of(REPLY.thinking)

    url = server.base_url("pi-messages")
    their_reply = ask_with_pi(url, [system, user])
    theirs = server.requests[2].json
    assert theirs["context"].keys() == ours["context"].keys()
    assert (theirs.keys(), theirs["options"].keys()) == (ours.keys(), ours["options"].keys())
    assert their_reply.keys() - {"durationMs"} == reply.keys()
    assert [b.keys() for b in their_reply["content"]] == [b.keys() for b in reply["content"]]
