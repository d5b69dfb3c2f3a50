"""Which model is asked, and what is refused before any is."""

import json

import pytest

import dexter
from dexter.ai import catalog
from dexter.ai.media import PROTOCOLS
from dexter.runtime.nesting import VARIABLE, Address
from tests.support import command
from tests.support.media import PNG, Studio, drawn, judged

LABELS = ["bug", "wish"]


@pytest.fixture
def gateway(agent_dir):
    with Studio(agent_dir) as started:
        yield started


@pytest.mark.parametrize("kind", PROTOCOLS)
def test_we_speak_the_protocol_of_every_model_in_the_catalog(kind):
    assert {row["api"] for row in catalog.media_rows(kind)} <= PROTOCOLS[kind].keys()


@pytest.mark.parametrize(
    ("provider", "image", "api"),
    [
        ("openai", "gpt-image-2.6-flare", "openai-images"),
        ("openrouter", "google/gemini-3.1-flash-image", "openrouter-chat-images"),
    ],
)
async def test_a_key_gives_a_default_that_works_under_a_cap(gateway, provider, image, api):
    gateway.provide(provider)  # moved to our address, which its image models must follow
    gateway.answers.append(drawn(api))
    made = await dexter.generate_image("A fox", limits=dexter.Limits(max_cost=1))
    assert (made.model, made.usage.cost > 0) == (f"{provider}/{image}", True)


@pytest.mark.parametrize(
    ("words", "first"),
    [
        ("type:image", "studio/painter image $8/$30 ready"),
        ("type:classifier jev", "openrouter/~typesafe/jev-latest classifier $"),
        ("painter", "studio/painter image"),
    ],
)
def test_they_are_listed_by_type_or_if_no_chat_model_fits(studio, words, first):
    done = command.dexter("--list-models", words)
    assert " ".join(done.stdout.split()).startswith(first) and not done.stderr


async def test_a_name_beats_the_setting_which_beats_the_default(studio, settings):
    studio.provide("openrouter")
    studio.answers += [judged()] * 3
    assert (await dexter.classify("x", labels=LABELS)).model == "studio/judge"
    settings(classifierModel="openrouter")
    assert (await dexter.classify("x", labels=LABELS)).model == "openrouter/~typesafe/jev-latest"
    assert (await dexter.classify("x", labels=LABELS, model="Studio/Judge")).model == "studio/judge"


async def test_a_router_in_the_catalog_has_no_price(gateway):
    gateway.provide("openrouter")
    with pytest.raises(dexter.InputError, match="is unknown"):
        await dexter.generate_image(
            "A fox", model="openrouter/openrouter/auto", limits=dexter.Limits(max_cost=1)
        )


async def test_with_only_a_chat_model_the_message_says_what_to_do(server):
    with pytest.raises(dexter.InputError, match=r"No image model .*OPENAI_API_KEY.*imageModel"):
        await dexter.generate_image("A fox")
    with pytest.raises(dexter.InputError, match=r"No classifier .*classifierModel.*`schema`"):
        await dexter.classify("x", labels=LABELS)
    with pytest.raises(dexter.InputError, match="speaks anthropic-messages, so it cannot be"):
        await dexter.classify("x", labels=LABELS, model="scripted-anthropic/model")


async def test_a_local_server_that_is_down_is_named_as_the_cause():
    with pytest.raises(dexter.InputError, match="No model server answers at"):
        await dexter.classify("x", labels=LABELS, model="llama.cpp/qwen3")


async def test_a_key_that_serves_other_tools_gives_no_default(monkeypatch, dead_url):
    rows = catalog.provider_rows()
    rows["cloudflare-workers-ai"] |= {"baseUrl": dead_url, "apiUrls": {}}
    monkeypatch.setattr(catalog, "provider_rows", lambda: rows)
    monkeypatch.setenv("CLOUDFLARE_API_KEY", "set-for-wrangler")
    with pytest.raises(dexter.InputError, match="No classifier is set up"):
        await dexter.classify("x", labels=LABELS)


async def test_they_are_no_chat_models_and_change_no_default(gateway, monkeypatch):
    gateway.offer()
    gateway.provide("deepseek", models=[{"type": "image", "id": "painter", "api": "openai-images"}])
    monkeypatch.setenv("ZAI_API_KEY", "never-sent-key")
    async with dexter.open_session() as session:
        assert session.model.startswith("zai/")
        await session.set_model("deepseek")
        assert session.model.startswith("deepseek/deepseek-")
        with pytest.raises(dexter.InputError, match="no model"):
            await session.set_model("studio/painter")
    assert not gateway.requests


async def test_a_classifier_hides_no_model_of_a_local_server(server, agent_dir):
    server.pages["/v1/models"] = {"data": [{"id": "model"}]}
    judge = {"type": "classifier", "id": "judge", "api": "llama-cpp-classify"}
    row = {"baseUrl": f"{server.url}/v1", "models": [judge]}
    (agent_dir / "models.json").write_text(json.dumps({"providers": {"llama.cpp": row}}))
    async with dexter.open_session(dexter.Options(model="llama.cpp")) as session:
        assert session.model == "llama.cpp/model"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"prompt": " "}, "prompt is empty"),
        ({"prompt": "x" * 32_001}, "over 32,000"),
        ({"aspect_ratio": "5:1"}, "must be one of 1:1"),
        ({"images": "in.png"}, "takes a list"),
        ({"images": ["in.png"] * 17}, "at most 16"),
        ({"images": ["gone.png"]}, "Cannot read gone.png"),
        ({"images": ["notes.txt"]}, "Cannot send notes.txt"),
        ({"model": "studio/paintr"}, "choose studio/painter"),
        ({"model": "studio/judge"}, "no image model"),
        ({"limits": {"max_cost": 1}}, "dexter.Limits"),
    ],
)
async def test_bad_input_for_an_image_sends_nothing(studio, project, arguments, words):
    (project / "in.png").write_bytes(PNG)
    (project / "notes.txt").write_text("Notes")
    with pytest.raises(dexter.InputError, match=words):
        await dexter.generate_image(**{"prompt": "A fox"} | arguments)
    assert not studio.requests


@pytest.mark.parametrize(
    ("text", "labels", "words"),
    [
        ("", LABELS, "text is empty"),
        ("x" * 600_000, LABELS, "window of studio/judge"),
        ("x", ["bug", "bug"], "2 to 255 labels"),
        ("x", ["bug", " "], "2 to 255 labels"),
        ("x", "bug", "a list or a dict"),
        ("x", [1, 2], "a list or a dict"),
    ],
    ids=range(6),
)
async def test_bad_input_for_a_label_sends_nothing(studio, text, labels, words):
    with pytest.raises(dexter.InputError, match=words):
        await dexter.classify(text, labels=labels)
    assert not studio.requests


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"api": "openai-completions"}, "`api` of openai-images"),
        ({"cost": {"input": 0, "output": 0, "imageOutput": -1}}, "wrong value"),
        ({"id": ""}, "has no `id`"),
        ({"input": ["text"]}, "takes no images"),
    ],
)
async def test_a_wrong_entry_is_explained(studio, fields, words):
    studio.offer(**fields)
    with pytest.raises(dexter.InputError, match=words):
        await dexter.generate_image("A fox", images=["in.png"])


async def test_an_agents_command_cannot_spend_beside_that_agent(studio, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(Address("socket", "token")))
    with pytest.raises(dexter.InputError, match="outside that agent's caps"):
        await dexter.generate_image("A fox")
