"""Completing commands and paths, and attaching what a prompt names."""

import asyncio
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from dexter.frontends.tui.editor import far_paths
from dexter.frontends.tui.editor.completion import Completer
from dexter.frontends.tui.editor.mentions import mentioned_files, mentions_far_path
from dexter.frontends.tui.editor.paths import LocalPaths
from dexter.system.paths import Place
from tests.support.panes import program, wait_for_cursor
from tests.support.requests import user_texts


def create(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"text of {name}")


def test_commands_and_paths_are_completed_and_a_named_file_is_sent(tui, server):
    create("src/deep/parser.py", "my notes/to do.md", "build/parser.o")
    Path(".gitignore").write_text("build\n")
    server.script("Got it.")
    pane = tui()
    pane.type("/hotk\t")
    wait_for_cursor(pane, 11, "› /hotkeys")
    pane.type("\x03see @pars")
    assert "parser.o" not in pane.wait_for("src/deep/parser.py")
    pane.type("\t@my\t\tin sr\t")
    prompt = 'see @src/deep/parser.py @"my notes/to do.md" in src/'
    pane.wait_for(prompt)
    pane.press("Enter")
    pane.wait_for("Got it.")
    [sent] = user_texts(server.requests[0])
    assert sent.endswith(prompt)
    assert "text of src/deep/parser.py" in sent
    assert "text of my notes/to do.md" in sent


def test_f5_a_large_tree_is_searched_in_slices_and_near_names_come_at_once(project):
    create("seed", "work/needle.txt")
    for folder in range(50):
        os.makedirs(f".cache/{folder}")
        for number in range(1000):
            os.link("seed", f".cache/{folder}/work{number}")

    async def search(completer, found, typed):
        found.clear()
        at_once, turns = completer.offers(typed, False)[1], 0
        while not found.is_set():
            turns += 1
            await asyncio.sleep(0)
        assert turns >= 50
        return [
            [c.label for c in offers[:1]] for offers in (at_once, completer.offers(typed, False)[1])
        ]

    async def type_in():
        completer = Completer((found := asyncio.Event()).set)
        completer.offer_from(LocalPaths(project))
        assert await search(completer, found, "@wor") == [["work/"], ["work/"]]
        assert await search(completer, found, "@ndl") == [[], ["work/needle.txt"]]
        assert await search(completer, found, "@ndlt") == [["work/needle.txt"]] * 2

    asyncio.run(type_in())


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("a b.png", r"{}/a\ b.png"),
        ("a b.png", "'{}/a b.png'"),
        ("a b.png", "file://{}/a%20b.png"),
        ("Shot 1.02\u202fPM.png", "{}/Shot\\ 1.02\u202fPM.png"),
        ("a.PNG", "(a.PNG),"),
    ],
)
def test_an_image_is_found_however_the_terminal_spells_its_path(project, name, written):
    Image.new("RGB", (4, 4)).save(name, "PNG")
    text = f"it's {written.format(project)} and missing.png"
    assert mentioned_files(text, project) == [project / name]


def test_only_small_text_files_and_images_are_attached(project):
    create("small", "unnamed")
    Path("large").write_text("x" * 60_000)
    Path("binary").write_bytes(b"\0\1")
    os.mkfifo("pipe")
    text = f"@large @binary @pipe @. unnamed me@unnamed @{'x' * 5000} @small."
    assert mentioned_files(text, project) == [project / "small"]


def test_with_a_far_project_a_pasted_image_is_attached_without_a_warning():
    create("local.txt")
    Place.SPILL.path.mkdir(exist_ok=True)
    Image.new("RGB", (4, 4)).save(image := Place.SPILL.path / "clipboard.png")
    pasted = f'see @"~/{image.relative_to(Path.home())}"'
    assert mentioned_files(f"{pasted} @local.txt", None) == [image]
    assert not mentions_far_path(pasted) and mentions_far_path(f"{pasted} @local.txt")


async def test_a_far_listing_that_took_long_is_not_asked_for_again_at_once(monkeypatch):
    asked, shown = [], asyncio.get_running_loop().create_future()
    monkeypatch.setattr(far_paths, "time", SimpleNamespace(monotonic=lambda: 60 * len(asked)))

    async def consult(function, folder):
        asked.append(folder)
        return [("a", "A")]

    machine = SimpleNamespace(consult=consult)
    paths = far_paths.FarPaths(machine, Path(), lambda: shown.set_result(paths.listing("src/")))
    assert (paths.listing("src/"), await shown, asked) == ([], [("a", "A")], ["src/"])


def test_images_are_sent_by_path_and_from_the_clipboard(tui, server, agent_dir, monkeypatch):
    program("xclip", f"cat {Path.cwd()}/clipboard", monkeypatch)
    monkeypatch.setenv("DISPLAY", "none")
    server.install(agent_dir, input=["text", "image"])
    server.script("Two pictures.")
    Image.new("RGB", (4, 4), "red").save("shot.png")
    pane = tui()
    pane.press("C-v")
    pane.wait_for("The clipboard holds no image")
    Image.new("RGB", (4, 4), "blue").save("clipboard", "PNG")
    pane.type("compare shot.png\x16")
    pane.wait_for("clipboard-")
    pane.press("Enter")
    pane.wait_for("Two pictures.")
    parts = server.requests[0].json["messages"][-1]["content"]
    assert len({part["image_url"]["url"] for part in parts if part["type"] == "image_url"}) == 2
