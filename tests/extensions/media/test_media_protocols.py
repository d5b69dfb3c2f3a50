"""Each protocol's requests fit its vendor's types, and so do the answers that we test with."""

import base64
import math
import random
from typing import get_type_hints

import pytest
from openai.types import (
    Decision,
    ImagesResponse,
    decision_create_params,
    image_edit_params,
    image_generate_params,
)
from openai.types.chat import ChatCompletion, completion_create_params
from openrouter import components as router
from typing_extensions import TypedDict

import dexter
from dexter.testing import Raw
from tests.support.media import CHANCES, KEY, PNG, completion, drawn, judged
from tests.support.vendor_types import _check as fits
from tests.support.vendor_types import _ollama

ENCODED = base64.b64encode(PNG).decode()
LABELS = {"bug": "It is broken", "wish": ""}
GENERATE = image_generate_params.ImageGenerateParamsNonStreaming
_EDIT = get_type_hints(image_edit_params.ImageEditParamsNonStreaming)
_USED = ("model", "prompt", "size", "quality", "images", "store")
EDIT = TypedDict("EDIT", {name: _EDIT[name] for name in _USED}, total=False)
"""pydantic cannot check the fields for uploads."""


def ranked(answer, **chances):
    rivals = [{"token": token, "logprob": math.log(p)} for token, p in chances.items()]
    first = {"token": answer, "logprob": -1.0, "top_logprobs": rivals}
    return completion({"content": answer}, logprobs={"content": [first]})


@pytest.mark.parametrize(
    ("api", "edits", "path", "asked", "answered"),
    [
        ("openai-images", False, "images/generations", GENERATE, ImagesResponse),
        ("openai-images", True, "images/edits", EDIT, ImagesResponse),
        (
            "openrouter-images",
            True,
            "images",
            router.ImageGenerationRequestTypedDict,
            router.ImageGenerationResponse,
        ),
        (
            "openrouter-chat-images",
            True,
            "chat/completions",
            router.ChatRequestTypedDict,
            router.ChatResult,
        ),
        ("pi-image", True, "image", None, None),
    ],
)
async def test_an_image_is_made(studio, project, api, edits, path, asked, answered):
    (project / "in.png").write_bytes(PNG)
    studio.offer(api)
    studio.answers.append(drawn(api))
    made = await dexter.generate_image("A fox", images=["in.png"] * edits, aspect_ratio="16:9")
    assert (made.data, made.mime_type, made.model) == (PNG, "image/png", "studio/painter")
    assert (made.usage.tokens, made.usage.cost) == (1100, pytest.approx(0.0308))
    (request,) = studio.requests
    assert (request.path, request.headers["authorization"]) == (f"/v1/{path}", f"Bearer {KEY}")
    sent = request.body.decode()
    assert ("A fox" in sent, "16:9" in sent or "1536x864" in sent) == (True, True)
    assert (ENCODED in sent) == edits
    if asked:
        fits(asked, request.json)
        answered.model_validate(drawn(api))


@pytest.mark.parametrize(
    ("api", "path", "asked", "answered"),
    [
        (
            "typesafe-system-one",
            "systemone",
            router.DecisionsRequestTypedDict,
            router.DecisionsResponse,
        ),
        ("openai-decisions", "decisions", decision_create_params.DecisionCreateParams, Decision),
        ("cloudflare-workers-ai-system-one", "run", None, None),
        ("pi-decision", "decision", None, None),
    ],
)
async def test_a_text_is_classified(studio, api, path, asked, answered):
    studio.offer(classifier=api)
    studio.answers.append(judged(api))
    got = await dexter.classify("Add tabs", labels=LABELS, question="What is it?")
    assert (got.label, got.probabilities, got.model) == ("wish", CHANCES, "studio/judge")
    assert (next(iter(got.probabilities)), got.usage.cost) == ("wish", pytest.approx(0.0002))
    (request,) = studio.requests
    assert request.path == f"/v1/{path}"
    assert all(text in request.body.decode() for text in ("Add tabs", "is it?", "It is broken"))
    if asked:
        fits(asked, request.json)
        answered.model_validate(judged(api))


@pytest.mark.parametrize(
    ("answer", "probabilities"),
    [
        (ranked("A", A=0.2, B=0.4, The=0.1, **{" B": 0.2}), CHANCES),
        (ranked("B", B=0.9, The=0.1), {"wish": 1}),
        (ranked("B", B=0.01, A=0.02, The=0.9), {}),
        (completion({"content": "B"}), {}),
        (completion({"content": " B. wish"}), {}),
    ],
)
async def test_a_chat_model_gives_only_probabilities_that_it_has(studio, answer, probabilities):
    studio.provide("chat", api="openai-completions", models=[{"id": "m", "contextWindow": 9000}])
    studio.answers.append(answer)
    got = await dexter.classify("Add {tabs}", labels=LABELS, model="chat/m")
    assert (got.label, got.probabilities) == ("wish", pytest.approx(probabilities))
    body = studio.requests[0].json
    assert "A. bug: It is broken\nB. wish\n" in body["messages"][-1]["content"]
    assert (body["max_tokens"], "stream" in body) == (16, False)
    fits(completion_create_params.CompletionCreateParamsNonStreaming, body)
    ChatCompletion.model_validate(answer)


@pytest.mark.parametrize(
    ("api", "asked", "max_price"),
    [
        ("openrouter-images", router.ImageGenerationRequestTypedDict, False),
        ("openrouter-chat-images", router.ChatRequestTypedDict, True),
        ("typesafe-system-one", router.DecisionsRequestTypedDict, True),
    ],
)
async def test_openrouter_keeps_to_the_users_routes_and_under_a_cap_to_the_price(
    studio, api, asked, max_price
):
    draws, private = "images" in api, {"data_collection": "deny", "zdr": True}
    cost = {"input": 1, "output": 2, "perImage": {"default": 0.1} if draws else None}
    row = {"type": "image" if draws else "classifier", "id": "m", "api": api, "cost": cost}
    studio.provide("openrouter", models=[row], compat={"openRouterRouting": private})
    for limits in (None, dexter.Limits(max_cost=1)):
        studio.answers.append(drawn(api) if draws else judged())
        if draws:
            await dexter.generate_image("A fox", model="openrouter/m", limits=limits)
        else:
            await dexter.classify("x", labels=LABELS, model="openrouter/m", limits=limits)
        fits(asked, studio.requests[-1].json)
    free, capped = (request.json["provider"] for request in studio.requests)
    assert (free, bool(capped.pop("max_price", None)), capped) == (private, max_price, private)


async def test_openai_is_told_not_to_keep_an_edit(studio, project):
    (project / "in.png").write_bytes(PNG)
    studio.provide("openai")
    studio.answers.append(drawn())
    await dexter.generate_image("A hat", images=["in.png"], model="openai/gpt-image-2.6-sunburst")
    assert studio.requests[0].json["store"] is False
    fits(EDIT, studio.requests[0].json)


async def test_an_image_url_may_be_bare(studio):
    studio.offer("openrouter-chat-images")
    studio.answers.append(completion({"images": [{"image_url": f"data:;base64,{ENCODED}"}]}))
    assert (await dexter.generate_image("A fox")).data == PNG


async def test_llama_cpp_is_told_not_to_think_and_prose_is_no_label(studio):
    judge = {"type": "classifier", "id": "m", "api": "llama-cpp-classify"}
    studio.provide("studio", baseUrl=studio.url, models=[judge])
    studio.answers.append(ranked("A text", The=0.9, A=0.01))
    with pytest.raises(dexter.DexterError, match="did not answer with a label"):
        await dexter.classify("Add tabs", labels=LABELS)
    assert studio.requests[0].path == "/v1/chat/completions"
    assert studio.requests[0].json["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize("version", ["", "/v1"])
async def test_a20_ollama_is_asked_on_its_own_api_with_the_window(studio, version):
    from ollama import ChatResponse

    model = {"id": "m", "contextWindow": 9000, "reasoning": True}
    studio.provide("chat", api="ollama-chat", baseUrl=studio.url + version, models=[model])
    (choice,) = ranked("B", A=0.2, B=0.6)["choices"]
    answer = {"message": choice["message"], "logprobs": choice["logprobs"]["content"]}
    studio.answers.append(answer := answer | {"prompt_eval_count": 100, "eval_count": 2})
    got = await dexter.classify("Add tabs", labels=LABELS, model="chat/m")
    assert (got.probabilities, got.usage.tokens) == (pytest.approx(CHANCES), 102)
    (request,) = studio.requests
    body = request.json
    assert (request.path, body["options"]) == ("/api/chat", {"num_ctx": 9000, "num_predict": 16})
    assert (body["stream"], body["truncate"], body["think"]) == (False, False, False)
    _ollama(body)
    ChatResponse.model_validate(answer)


async def test_cloudflares_error_is_not_lost_behind_an_empty_result(studio):
    studio.offer(classifier="cloudflare-workers-ai-system-one")
    studio.answers.append({"success": False, "errors": [{"message": "No such"}], "result": {}})
    with pytest.raises(dexter.DexterError, match="No such"):
        await dexter.classify("Add tabs", labels=LABELS)


@pytest.mark.parametrize(("prompt", "images"), [(None, []), ("A fox", [PNG]), ("A fox", PNG)])
async def test_arguments_of_another_type_are_refused(studio, prompt, images):
    with pytest.raises(dexter.InputError, match="takes a"):
        await dexter.generate_image(prompt, images=images)


async def test_a_classifier_without_probabilities_gives_none(studio):
    studio.answers.append(judged(probabilities=None))
    assert (await dexter.classify("Add tabs", labels=LABELS)).probabilities == {}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (judged(choice="other"), "'other' is none of the labels"),
        (judged(probabilities={"wish": 7}), "not between 0 and 1"),
        (judged(type="refusal"), "declined"),
        ({"success": False, "errors": [{"message": "No such model"}]}, "No such model"),
        (Raw([b"<html>\x1b[2J"]), "'<html>', not a JSON object"),
    ],
)
async def test_a_wrong_answer_is_an_error(studio, answer, words):
    studio.answers.append(answer)
    with pytest.raises(dexter.DexterError, match=f"studio/judge: .*{words}"):
        await dexter.classify("Add tabs", labels=LABELS)
    assert len(studio.requests) == 1


@pytest.mark.parametrize(
    ("api", "answer", "words"),
    [
        ("openrouter-chat-images", completion({"content": "Not that."}), "declined: Not that."),
        ("pi-image", {"output": [{"type": "text", "text": "No."}]}, "declined: No."),
        ("openai-images", {"data": [{"url": "https://a.invalid/1"}]}, "link, https://a.invalid/1"),
        ("openai-images", drawn(data=b"#!/bin/sh"), "no PNG"),
    ],
)
async def test_an_answer_without_an_image_says_why(studio, api, answer, words):
    studio.offer(api)
    studio.answers.append(answer)
    with pytest.raises(dexter.DexterError, match=words):
        await dexter.generate_image("A fox")


def damaged(value, chance):
    if chance.random() < 0.12:
        return chance.choice([None, [], {}, "", "x", -1, 1e308, math.nan, True, [[]]])
    if isinstance(value, dict):
        return {key: damaged(item, chance) for key, item in value.items()}
    return [damaged(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("kind", "api", "answer"),
    [
        ("image", "openrouter-chat-images", drawn("openrouter-chat-images", cost=0.1)),
        ("image", "pi-image", drawn("pi-image", cost={"total": 0.1})),
        ("classifier", "openai-decisions", judged("openai-decisions")),
        ("classifier", "llama-cpp-classify", ranked("A", A=0.6, B=0.3)),
    ],
)
async def test_a_damaged_answer_gives_a_sound_result_or_an_error_of_ours(studio, kind, api, answer):
    studio.offer(**{kind: api})
    chance, failures = random.Random(1), 0
    for _ in range(12):
        studio.answers.append(damaged(answer, chance))
        try:
            if kind == "image":
                assert (got := await dexter.generate_image("A fox")).data == PNG
            else:
                assert (got := await dexter.classify("Add tabs", labels=LABELS)).label in LABELS
            assert 0 <= got.usage.known_cost < 10
        except dexter.DexterError:
            failures += 1
    assert 0 < failures < 12
