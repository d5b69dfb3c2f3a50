import base64
import json

import pytest

from dexter.ai.model import Model
from dexter.ai.wire import wire_for
from dexter.ai.wire.azure_openai_responses import DEPLOYMENTS_VARIABLE
from dexter.testing import Call, Failure, Raw, Reply
from tests.conftest import PRICE
from tests.support.protocols import install, model_of
from tests.support.wire import provider, run, write_providers

MODEL, AZURE = model_of("openai-responses"), model_of("azure-openai-responses")
THINKS = Reply("Looking.", [Call("ls")], thinking="Hm.")
BARE = {"type": "reasoning", "id": "rs_1", "summary": []}
REASONING = BARE | {"encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "ls", "arguments": "{}"}


@pytest.fixture(autouse=True)
def providers(server, agent_dir):
    install(server, agent_dir, cost=PRICE)


def message(text, id="msg_1", **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "role": "assistant", "status": "completed"}
    return item | {"id": id, "content": content, **fields}


def event(name, **fields):
    return {"type": f"response.{name}", **fields}


def finished(*output, status="completed", **fields):
    return event(status, response={"status": status, "output": list(output), **fields})


def items(*output):
    done = (event("output_item.done", output_index=n, item=item) for n, item in enumerate(output))
    return Raw([*done, finished(*output)])


def replayed(request):
    """What the request holds of the model's replies."""
    kinds = ("reasoning", "message", "function_call")
    return [item for item in request.json["input"] if item.get("type") in kinds]


async def test_a36_reasoning_is_asked_for_sealed_and_goes_back_whole(server):
    server.script(items(REASONING, CALL), "done")
    await run(MODEL, thinking="high")
    first = server.requests[0].json
    assert (first["store"], first["include"]) == (False, ["reasoning.encrypted_content"])
    assert replayed(server.requests[1]) == [REASONING, CALL | {"status": "completed"}]


async def test_a36_reasoning_without_its_content_is_dropped_with_the_ids_tied_to_it(server):
    server.script(items(BARE, message("Looking."), CALL), "done")
    await run(MODEL)
    kept = [(item["type"], item.get("id")) for item in replayed(server.requests[1])]
    assert kept == [("message", None), ("function_call", None)]


async def test_a36_a_gateway_can_be_spared_the_ids(server, agent_dir):
    install(server, agent_dir, compat={"supportsItemIds": False})
    server.script(items(REASONING, CALL), "done")
    await run(MODEL)
    reasoning, call = replayed(server.requests.pop())  # OpenAI's own types ask for the id
    assert (reasoning["encrypted_content"], reasoning.get("id"), call.get("id")) == (
        "sealed",
        None,
        None,
    )


async def test_a36_content_that_azure_gives_only_at_the_end_is_kept(server):
    early = [event("output_item.done", output_index=n, item=i) for n, i in enumerate((BARE, CALL))]
    server.script(Raw([*early, finished(REASONING, CALL)]), "done")
    await run(AZURE)
    assert [item["id"] for item in replayed(server.requests[1])] == ["rs_1", "fc_1"]


async def test_a37_reasoning_with_nothing_after_it_is_not_replayed(server):
    server.script(items(message("One."), REASONING), "Two.")
    await run(MODEL)
    await run(continue_latest=True)
    assert [item["type"] for item in replayed(server.requests[1])] == ["message"]


async def test_a37_another_models_call_has_no_item_id_and_pairs_by_call_id(server):
    server.script(items(REASONING, CALL), "One.", "Two.")
    await run(AZURE)
    await run(MODEL, continue_latest=True)
    call, _ = replayed(server.requests[2])
    output = next(i for i in server.requests[2].json["input"] if "output" in i)
    assert "id" not in call
    assert call["call_id"] == output["call_id"]


async def test_a38_refused_reasoning_is_stripped_once_and_stays_so(server):
    refusal = Failure(400, {"message": "Could not verify.", "code": "invalid_encrypted_content"})
    server.script(THINKS, refusal, "One.", "Two.")
    assert (await run(MODEL, thinking="high")).answer == "One."
    await run(continue_latest=True)
    sealed = [any("summary" in item for item in replayed(r)) for r in server.requests[1:]]
    assert sealed == [True, False, False]


async def test_a39_chat_completions_refusal_names_the_protocol_and_lowers_no_effort(
    server, agent_dir
):
    write_providers(agent_dir, {"p": provider(server, {"id": "gpt-5.4", "reasoning": True})})
    server.script(Failure(400, "Function tools with reasoning_effort are not supported"))
    assert "openai-responses" in (await run("p/gpt-5.4", thinking="high")).error
    assert len(server.requests) == 1


@pytest.mark.parametrize("thought", [(), (REASONING,)])
async def test_a40_the_phase_goes_back(server, thought):
    server.script(items(*thought, message("Looking.", phase="commentary"), CALL), "done")
    await run(MODEL)
    assert replayed(server.requests[1])[len(thought)]["phase"] == "commentary"


@pytest.mark.parametrize("deltas", [[], ['{"path": "wrong"}']])
async def test_a40_the_last_word_on_a_calls_arguments_counts(server, deltas):
    opened = event("output_item.added", output_index=0, item=CALL | {"arguments": ""})
    pieces = [event("function_call_arguments.delta", item_id="fc_1", delta=d) for d in deltas]
    last = event("function_call_arguments.done", item_id="fc_1", arguments='{"path": "."}')
    server.script(Raw([opened, *pieces, last, finished()]), "done")
    assert (await run(MODEL)).replies[0].calls[0].arguments == {"path": "."}


async def test_a40_an_incomplete_response_is_a_cut_one(server):
    why, cut = {"reason": "max_output_tokens"}, CALL | {"arguments": '{"path": "'}
    server.script(Raw([finished(cut, status="incomplete", incomplete_details=why)]), "done")
    done = await run(MODEL)
    assert done.replies[0].stop_reason == "length"
    assert b"send smaller pieces" in server.requests[1].body


async def test_a41_a_session_has_one_cache_key_and_tools_say_that_they_are_not_strict(server):
    server.script(Call("ls"), "One.", "Two.", "Other.")
    await run(MODEL)
    await run(continue_latest=True)
    await run(MODEL)
    *same, other = (request.json["prompt_cache_key"] for request in server.requests)
    assert len(set(same)) == 1 and other not in same
    assert {tool["strict"] for tool in server.requests[0].json["tools"]} == {False}


async def test_a41_input_tokens_hold_those_of_the_cache(server):
    details = {"cached_tokens": 600, "cache_write_tokens": 300}
    counts = {"input_tokens": 1000, "input_tokens_details": details, "output_tokens": 5}
    server.script(Raw([finished(message("ok"), usage=counts)]))
    usage = (await run(MODEL)).replies[0].usage
    assert (usage.input, usage.cache_read, usage.cache_write) == (100, 600, 300)


@pytest.mark.parametrize("path", ["", "/", "/openai", "/openai/v1"])
def test_azure_takes_the_address_as_its_portal_shows_it(path):
    model = Model(id="m", provider="p", api="azure-openai-responses", base_url=f"https://r{path}")
    assert wire_for(model).url(model) == "https://r/openai/v1/responses"


async def test_azure_is_asked_for_the_deployment(server, monkeypatch):
    monkeypatch.setenv(DEPLOYMENTS_VARIABLE, "other=no, m = mine")
    server.script("ok")
    assert (await run(AZURE)).replies[0].model == "m"
    assert server.requests[0].json["model"] == "mine"


async def test_codex_is_told_the_account_that_its_token_names(server):
    claims = {"https://api.openai.com/auth": {"chatgpt_account_id": "account-1"}}
    token = f"a.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c"
    server.script("ok")
    await run(model_of("openai-codex-responses"), api_key=token)
    assert server.requests[0].headers["chatgpt-account-id"] == "account-1"
    assert server.requests[0].headers["originator"] == "dexter"
