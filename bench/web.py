"""`dexter web`, from opening its address to the first frame that shows a long history."""

import math
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright

from bench.contenders import Contender, Home
from bench.report import Row, in_turn
from bench.sessions import write_session
from bench.timeline import ALLOWED_MS, COMMITS, ROUNDS, write_history
from dexter.frontends.web.transcripts import id_of
from dexter.testing import ScriptedServer
from scripts import peers

EVENTS = 5_000
_PAINTED = """selector => window.painted = new Promise((resolve) => {
    const look = () => document.querySelector(selector)
        ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""
"""A task that a frame's callback queues runs once that frame is laid out and painted."""


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    peers.install("chromium")
    with dexter.home(server) as home, sync_playwright() as playwright:
        first, session = write_history(home), id_of(_old_session(home))
        browser = playwright.chromium.launch(
            executable_path=peers.BIN / "chromium",
            args=peers.CHROMIUM_FLAGS,
            env=dict(home.environment),
        )
        load = partial(_load, browser, home)
        (timeline,), (transcript,) = in_turn(
            ROUNDS,
            partial(load, "#/timeline", "[role=option]", partial(_reach_commit, first)),
            partial(load, f"#/sessions?id={session}", ".transcript summary", _reach_last_call),
        )
        browser.close()
    for what, took in (
        (f"timeline of {COMMITS:,} commits", timeline),
        (f"transcript of {EVENTS:,} events", transcript),
    ):
        yield Row(f"The page, cold: {what}", "ms", took, ALLOWED_MS, "allowed", 1)


def _old_session(home: Home) -> Path:
    """A recent one would open at its end."""
    path = home.folder / home.contender.agent_dir / "sessions" / "project" / "long.jsonl"
    path.parent.mkdir(parents=True)
    write_session(path, home.project, math.inf, EVENTS)
    os.utime(path, (0, 0))
    return path


def _load(
    browser: Browser, home: Home, fragment: str, shown: str, reach_end: Callable[[Page], None]
) -> tuple[float]:
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        page.add_init_script(f"({_PAINTED})({shown!r})")
        with _served(home) as address:
            page.goto(address + fragment, wait_until="commit")
            took = page.wait_for_function("window.painted").json_value()
            reach_end(page)
    return (took,)


@contextmanager
def _served(home: Home) -> Iterator[str]:
    argv = [str(home.contender.program), "web", "--no-open"]
    with subprocess.Popen(
        argv,
        cwd=home.project,
        env=home.environment | {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def _reach_commit(commit: str, page: Page) -> None:
    (steps := page.get_by_role("listbox")).press("End")
    expect(page.get_by_title(commit)).to_be_visible()
    expect(steps.get_by_role("option", selected=True)).to_be_in_viewport()


def _reach_last_call(page: Page) -> None:
    last = page.locator(".transcript summary").last
    last.click()
    expect(last).to_be_in_viewport()
    expect(page.get_by_text(f'compute("file {EVENTS // 2 - 1}", line=0)')).to_be_visible()
