import pytest

from dexter.ai.wire import UNSIGNED_CALL
from dexter.testing import Call, Failure, Raw, Reply
from tests.support.protocols import install, model_of
from tests.support.wire import picture, run

API = "google-generative-ai"
MODEL, OLDER = model_of(API), f"{API}/gemini-2.5-flash"
LS = {"functionCall": {"name": "ls", "args": {}, "id": "c1"}}


@pytest.fixture(autouse=True)
def providers(server, agent_dir):
    install(server, agent_dir)


def parts(*sent, finish="STOP", **fields):
    chunks = [{"candidates": [{"content": {"parts": [part]}}]} for part in sent]
    return Raw([*chunks, {"candidates": [{"finishReason": finish}], **fields}])


def turns(request):
    return [turn["parts"] for turn in request.json["contents"]]


async def test_a49_each_signature_goes_back_on_the_part_that_carried_it(server):
    reply = [
        {"text": "Hm.", "thought": True},
        {"text": "Looking.", "thoughtSignature": "b25l"},
        LS | {"thoughtSignature": "dHdv"},
        {"functionCall": LS["functionCall"] | {"id": "c2"}},
    ]
    server.script(parts(*reply), "One.", "Two.")
    await run(MODEL)
    await run(continue_latest=True)
    assert [turns(request)[1] for request in server.requests[1:]] == [reply] * 2


async def test_a49_another_models_call_is_excused_from_its_signature(server):
    server.script(Reply(calls=[Call("ls"), Call("ls")]), "One.", "Two.")
    await run(model_of("anthropic-messages"))
    await run(MODEL, continue_latest=True)
    signatures = [part.get("thoughtSignature") for part in turns(server.requests[2])[1]]
    assert signatures == [UNSIGNED_CALL, None]


async def test_a49_a_refused_signature_is_dropped(server):
    server.script(
        parts(LS | {"thoughtSignature": "b25l"}), Failure(400, "Corrupted thought signature."), "ok"
    )
    assert (await run(MODEL)).answer == "ok"
    assert turns(server.requests[2])[1] == [LS | {"thoughtSignature": UNSIGNED_CALL}]


async def test_a50_parallel_calls_share_a_turn_and_so_do_their_responses(server, project):
    (project / "a").write_text("inside")
    server.script(Reply(calls=[Call("read", {"path": name}) for name in ("none", "a")]), "done")
    await run(MODEL)
    _, calls, responses = turns(server.requests[1])
    answers = [part["functionResponse"] for part in responses]
    assert [a["id"] for a in answers] == [part["functionCall"]["id"] for part in calls]
    assert [list(answer["response"]) for answer in answers] == [["error"], ["output"]]


async def test_a51_a_schema_goes_whole_in_the_field_that_takes_json_schema(server):
    server.script("ok", "ok")
    await run(MODEL)
    await run(model_of("anthropic-messages"))
    declared = server.requests[0].json["tools"][0]["functionDeclarations"]
    whole = [tool["input_schema"] for tool in server.requests[1].json["tools"]]
    assert [tool["parametersJsonSchema"] for tool in declared] == whole
    assert not any("parameters" in tool for tool in declared)


async def test_a52_calls_without_ids_or_arguments_run(server):
    bare = {"functionCall": {"name": "ls"}}
    server.script(parts(bare, bare), "done")
    done = await run(MODEL)
    calls = done.replies[0].calls
    assert len({call.id for call in calls if call.id}) == 2
    assert [end.is_error for end in done.of("tool_execution_end")] == [False, False]


async def test_a52_a_signature_does_not_make_text_into_thinking(server):
    server.script(
        parts({"text": "Hm.", "thought": True}, {"text": "ok", "thoughtSignature": "b25l"})
    )
    assert (await run(MODEL)).answer == "ok"


@pytest.mark.parametrize("finish", ["MALFORMED_FUNCTION_CALL", "STOP"])
async def test_a52_a_malformed_or_empty_turn_is_not_the_answer(server, finish):
    server.script(parts(finish=finish), "ok")
    assert (await run(MODEL)).answer == "ok"


async def test_a52_thoughts_are_output_and_the_prompt_holds_the_cache(server):
    counts = {"promptTokenCount": 100, "cachedContentTokenCount": 60}
    counts |= {"candidatesTokenCount": 5, "thoughtsTokenCount": 30}
    server.script(parts({"text": "ok"}, usageMetadata=counts))
    usage = (await run(MODEL)).replies[0].usage
    assert (usage.input, usage.cache_read, usage.output, usage.reasoning) == (40, 60, 35, 30)


@pytest.mark.parametrize(
    ("model", "config"), [(MODEL, {"thinkingLevel": "LOW"}), (OLDER, {"thinkingBudget": 2048})]
)
async def test_a_level_is_a_budget_before_gemini_3(server, agent_dir, model, config):
    install(server, agent_dir, id=model.partition("/")[2])
    server.script("ok")
    await run(model, thinking="low")
    sent = server.requests[0].json["generationConfig"]["thinkingConfig"]
    assert sent == {"includeThoughts": True, **config}


async def test_before_gemini_3_a_tools_image_follows_its_response(server, agent_dir, project):
    install(server, agent_dir, id="gemini-2.5-flash")
    (project / "a.png").write_bytes(picture())
    server.script(Call("read", {"path": "a.png"}), "seen")
    await run(OLDER)
    *_, (response,), shown = turns(server.requests[1])
    assert response["functionResponse"].keys() == {"name", "response"}
    assert "inlineData" in shown[-1]


async def test_a_blocked_prompt_is_named_and_not_retried(server):
    server.script(Raw([{"promptFeedback": {"blockReason": "SAFETY"}}]))
    assert "blocked (SAFETY)" in (await run(MODEL)).error


async def test_the_wait_that_google_names_is_kept(server):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.07s"}]
    server.script(Failure(429, {"message": "Slow down", "details": details}), "ok")
    assert (await run(MODEL)).of("auto_retry_start")[0].delay_ms == 70
