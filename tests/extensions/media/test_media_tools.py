"""`generate_image` and `classify`, as a model calls them."""

import base64
import re
from pathlib import Path

import PIL.Image
import pytest

import dexter
from scripts.peers import ROOT
from tests.support.media import KEY, PNG, as_json, drawn, judged, picture
from tests.support.tool_calls import calling
from tests.support.users import User

FOX = {"prompt": "A fox", "path": "art/fox.png"}
LABELS = ["bug: It is broken", "wish"]


async def test_they_are_found_by_search_and_cost_the_first_request_nothing(server):
    async with calling(server) as caller:
        assert '"generate_image"' in await caller.ok("tool_search", query="draw a logo")
        assert '"classify"' in await caller.ok("tool_search", query="triage these tickets")
    assert not re.search(b"generate_image|classify", server.requests[0].body)


@pytest.mark.parametrize("sees", [True, False])
async def test_the_image_is_saved_and_shown_to_a_model_that_sees(server, studio, agent_dir, sees):
    (agent_dir / "models.json").unlink()
    server.install(agent_dir, input=["text", "image"][: 1 + sees])
    studio.offer()
    studio.answers.append(drawn())
    async with calling(server) as caller:
        said = await caller.ok("use_tool", name="generate_image", arguments=FOX)
    assert said == "Saved art/fox.png, made by studio/painter."
    assert Path("art/fox.png").read_bytes() == PNG
    assert (base64.b64encode(PNG) in server.requests[-1].body) == sees


async def test_the_file_has_the_format_that_its_name_promises(server, studio):
    studio.answers += [drawn(), drawn(data=picture("JPEG"))]
    async with calling(server) as caller:
        for path, kind in (("a.JPG", "JPEG"), ("b.png", "PNG")):
            await caller.ok("generate_image", prompt="A fox", path=path)
            with PIL.Image.open(path) as saved:
                assert saved.format == kind


async def test_nothing_is_bought_that_cannot_be_saved(server, studio):
    Path("old.png").write_text("mine")
    Path("link.png").symlink_to("nowhere.png")
    async with calling(server) as caller:
        for path, words in {
            "old.png": "exists",
            "link.png": "exists",
            "old.png/new.png": "not a folder",
            "fox.txt": "must end in",
            "/fox.png": "outside the project",
            ".git/hooks/fox.png": "guards depend",
        }.items():
            assert words in await caller.error("generate_image", prompt="A fox", path=path)
    assert (studio.requests, Path("old.png").read_text()) == ([], "mine")


@pytest.mark.parametrize("data", [PNG, b"<svg/>"], ids=["taken meanwhile", "vector"])
async def test_a_paid_image_that_cannot_be_saved_is_kept(server, studio, project, data):
    def answer(request):
        if data == PNG:
            (project / "fox.png").write_text("mine")
        return drawn(data=data)

    studio.answers.append(answer)
    async with calling(server) as caller:
        said = await caller.error("generate_image", prompt="A fox", path="fox.png")
    assert Path(re.search(r"Copy it from (\S+),", said)[1]).read_bytes() == data
    assert [path.read_text() for path in project.glob("fox.*")] == ["mine"] * (data == PNG)


async def test_read_only_mode_allows_only_classifying(server, studio):
    studio.answers.append(judged())
    async with calling(server, permissions="read-only") as caller:
        assert "only reading is allowed" in await caller.error("generate_image", **FOX)
        assert (
            await caller.ok("classify", text="Tabs", labels=LABELS) == "wish (wish 0.75, bug 0.25)"
        )
    criteria = studio.requests[0].json["questions"]["label"]["criteria"]
    assert criteria == {"bug": "It is broken", "wish": "wish"}


async def test_files_that_may_not_be_read_are_not_sent(server, studio, settings):
    settings(permissions={"deny": ["read(private.png)"]})
    Path("private.png").write_bytes(PNG)
    Path(".env").write_text("A=1")
    async with calling(server) as caller:
        assert "denies" in await caller.error("generate_image", **FOX, images=["private.png"])
        assert "may hold keys" in await caller.error("classify", paths=[".env"], labels=LABELS)
    assert not studio.requests


async def test_keys_are_masked_in_what_is_sent(server, studio):
    Path("log.txt").write_text(f"The key is {KEY}.")
    studio.answers += [judged(), drawn()]
    async with calling(server) as caller:
        await caller.ok("classify", paths=["log.txt"], labels=[f"bug: {KEY}", "wish"], question=KEY)
    await dexter.generate_image(f"A sign that says {KEY}")
    assert [KEY.encode() in request.body for request in studio.requests] == [False, False]


async def test_files_are_classified_one_by_one_and_an_outage_keeps_the_earlier(server, studio):
    for name, data in {"a": b"\xef\xbb\xbfAdd\r\ntabs", "b": b"\0", "c": b"C", "d": b"D"}.items():
        Path(name).write_bytes(data)
    studio.answers += [judged(probabilities=None), as_json("no credit", 402)]
    async with calling(server) as caller:
        lines = (await caller.error("classify", paths=[*"abxcd"], labels=LABELS)).splitlines()
        assert await caller.error("classify", paths=[*"acd"], labels=["bug"]) == (
            "Give 2 to 255 labels, as texts that differ."
        )
        assert "either `text`" in await caller.error("classify", labels=LABELS)
    starts = ["a: wish (no probabilities)", "b: not classified", "x: not class", "Stopped at c"]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts
    assert [request.json["state"] for request in studio.requests] == ["Add\ntabs", "C"]


async def test_a20_a_file_that_the_server_cuts_or_finds_too_long_gets_no_label(server, studio):
    for name in "abc":
        Path(name).write_text("Add tabs")
    cut = judged() | {"usage": {"input_tokens": 128_000}}
    studio.answers += [cut, as_json("prompt is too long", 400), judged()]
    async with calling(server) as caller:
        a, b, c = (await caller.ok("classify", paths=[*"abc"], labels=LABELS)).splitlines()
    assert re.match("a: not classified.*fills the window", a)
    assert (b[:17], c[:7]) == ("b: not classified", "c: wish")


@pytest.fixture
def stranger(server, studio, agent_dir):
    """A provider that only has a key."""
    (agent_dir / "models.json").unlink()
    server.install(agent_dir)
    studio.provide("openai")
    studio.answers += [drawn()] * 2
    return studio


async def test_h10_another_provider_gets_nothing_until_a_setting_names_it(
    server, stranger, settings
):
    async with calling(server) as caller:
        assert "nobody is here" in await caller.error("generate_image", **FOX)
        assert '"imageModel": "openai/gpt-image' in caller.warnings[0]
    assert not stranger.requests
    settings(imageModel="openai")
    async with calling(server) as caller:
        await caller.ok("generate_image", **FOX)


async def test_h10_the_user_is_asked_until_they_agree(server, stranger):
    async with calling(server, ui=(user := User("No", "Yes"))) as caller:
        assert "declined" in await caller.error("generate_image", **FOX)
        assert not stranger.requests
        await caller.ok("generate_image", **FOX)
        await caller.ok("generate_image", prompt="A hen", path="hen.png")
    assert len(user.questions) == 2


def test_the_examples_of_the_docs_run(studio, capsys):
    page = (ROOT / "docs" / "media.md").read_text()
    studio.answers += [drawn(), judged()]
    for source in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(source, {})
    assert capsys.readouterr().out == "studio/painter 0.0308\nwish 0.75\n"
    assert Path("fox.png").read_bytes() == PNG
