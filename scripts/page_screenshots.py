"""Draws each view of `dexter web` in both themes and two widths, and renews the README's picture.

It needs Chromium, and looks best with the fonts Inter and JetBrains Mono.
Usage: python -m scripts.page_screenshots
"""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from dexter.system import services
from dexter.testing import ScriptedServer
from scripts import page_scenes, peers
from scripts.screenshots import FOLDER

README_PICTURE = peers.ROOT / "docs" / "images" / "timeline.png"
THEMES: tuple[Literal["light", "dark"], ...] = ("light", "dark")
SIZES = {"phone": (375, 760), "desktop": (1280, 800)}
_VIEWS = {
    "report": ("wordtool", "Report", ".question"),
    "run-build": ("wordtool", "Report", ".run-row:has-text('Build') a", ".prompt"),
    "run-set-aside": ("drafts", "Report", ".run-row a", ".prompt"),
    "run-keepalive": ("shop", "Report", ".run-row a", ".prompt"),
    "run-vortex": ("tickets", "Report", ".run-row a", ".prompt"),
    "run-fanout": ("wordtool", "Report", ".run-row:has-text('Fanout') a", ".prompt"),
    "run-question": ("next", "Build", ".prompt"),
    "timeline": ("wordtool", "Timeline", "text=Fix applied", "del"),
    "sessions": ("wordtool", "Sessions", ".sessions"),
    "session": ("wordtool", "Sessions", ".sessions a", "text=parallel", ".child", ".child .reply"),
    "spend": ("wordtool", "Spend", "role=radio[name='7 days']", ".spend-bars"),
    "learning": ("wordtool", "Learning", ".node", ".near"),
    "build": ("wordtool", "Build", "text=Start another", "#goal"),
}
"""The project, the tab, what to press there, and what then shows."""
_SETTLE_MS = 400
_FLAGS = ("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server")


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    with _served() as address, sync_playwright() as playwright:
        program = peers.BIN / "chromium"
        page = playwright.chromium.launch(executable_path=program, args=_FLAGS).new_page()
        page.goto(address)
        for name in views(page):
            for theme, (size, (width, height)) in itertools.product(THEMES, SIZES.items()):
                page.emulate_media(color_scheme=theme, reduced_motion="reduce")
                page.set_viewport_size({"width": width, "height": height})
                page.wait_for_timeout(_SETTLE_MS)
                page.evaluate("scrollTo(0, 0)")
                page.screenshot(path=FOLDER / f"web-{name}-{theme}-{size}.png", full_page=True)
    with Image.open(FOLDER / "web-timeline-light-desktop.png") as shown:
        shown.save(README_PICTURE, optimize=True)
    print(f"Wrote {FOLDER} and {README_PICTURE}.")


def views(page: Page) -> Iterator[str]:
    """Each view's name, while the page shows it."""
    for name, (project, tab, *pressed, shown) in _VIEWS.items():
        page.get_by_label("Project", exact=True).select_option(label=project)
        page.get_by_role("navigation").get_by_role("link", name=tab).click()
        for selector in pressed:
            page.locator(selector).first.click(force=True)
        page.locator(shown).first.wait_for(state="attached")
        page.mouse.move(0, 0)
        yield name


@contextmanager
def _served() -> Iterator[str]:
    """This process gets a home of its own, in which no local model is found."""
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        path = f"{Path(sys.executable).parent}{os.pathsep}{peers.search_path()}"
        home = Path(folder).resolve()
        os.environ.clear()
        os.environ.update(HOME=str(home), PATH=path, LANG="C.UTF-8")
        os.environ.update(OLLAMA_HOST=server.url, LLAMA_BASE_URL=server.url)
        os.environ.update(DBUS_SYSTEM_BUS_ADDRESS=f"unix:path={home}/no-bus")
        here, command = page_scenes.play(home, server), ("dexter", "web", "--no-open")
        with subprocess.Popen(command, cwd=here, stdout=subprocess.PIPE, text=True) as web:
            try:
                assert web.stdout
                yield web.stdout.readline().strip()
            finally:
                web.terminate()
                for name in services.names():
                    services.stop(name)


if __name__ == "__main__":
    main()
