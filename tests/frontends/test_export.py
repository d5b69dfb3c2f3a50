from contextlib import closing
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt
from PIL import Image

import dexter
from dexter import Options
from dexter.agent.session.log import SessionLog
from dexter.frontends.export import as_html, as_markdown
from dexter.testing import Call, Failure, Reply

ACTIVE = "</pre></title></summary><script>x()</script><img src=x onerror=x()>\x1b[31m"
SOURCES = ("title", "user", "thought", "answer", "command", "output", "diff", "name", "error")
TAGS = {"html", "meta", "title", "style", "h1", "section", "article", "details", "summary", "span"}
MARKDOWN_TAGS = {"h2", "h3", "p", "br", "pre", "code", "strong", "a"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]


@pytest.fixture
def branch_after(server):
    async def run(prompt, *steps):
        server.script(*steps)
        async with dexter.open_session(Options()) as session:
            await session.prompt(prompt)
        with closing(SessionLog.resume(session.transcript)) as log:
            return log.branch()

    return run


@pytest.fixture
async def hostile(branch_after, project):
    (project / "a").write_text(f"output{ACTIVE}\n")
    Image.new("RGB", (2, 2)).save(project / "dot.png")
    calls = [
        Call("bash", {"command": f"cat a # command{ACTIVE}"}),
        Call("edit", {"path": "a", "edits": [{"oldText": "output", "newText": "diff"}]}),
        Call("read", {"path": f"name{ACTIVE}"}),
        Call("read", {"path": "dot.png"}),
    ]
    links = "![i](https://example.org/i.png) [j](javascript:x())"
    return await branch_after(
        f"```\nuser{ACTIVE}",
        Reply(f"answer{ACTIVE} {links}", calls, thinking=f"thought{ACTIVE}"),
        Reply("![later]\n```\nleft open", [Call("bash", {"command": "true"})]),
        Reply("**Bold** ![later]", [Call("bash", {"command": ":"})]),
        Reply("[later]: https://example.org/i.png", [Call("bash", {"command": "echo"})]),
        Failure(400, f"error{ACTIVE}"),
    )


def assert_all_is_text(page):
    assert {tag for tag, _ in page.elements} <= TAGS | MARKDOWN_TAGS | {"img"}
    assert all(link.startswith("https://") for link in page.values("href"))
    assert not page.values("onerror")
    assert "\x1b" not in page.text
    for source in SOURCES:
        assert source + ACTIVE.partition("\x1b")[0] in page.text
    assert "strong" in dict(page.elements)


async def test_html_keeps_all_content_as_text_and_loads_nothing(hostile):
    page = Page(as_html(f"title{ACTIVE}", hostile))
    assert_all_is_text(page)
    assert [source[:22] for source in page.values("src")] == ["data:image/png;base64,"]
    assert page.values("content")[0].startswith("default-src 'none'")
    assert {"added", "removed", "failure"} <= {*page.values("class")}


async def test_markdown_stays_text_in_a_viewer_that_allows_html(hostile):
    page = Page(MarkdownIt().render(as_markdown(f"title{ACTIVE}", hostile)))
    assert_all_is_text(page)
    assert not page.values("src")


async def test_markdown_reads_as_a_conversation(branch_after):
    branch = await branch_after("hi", Call("bash", {"command": "echo a_b"}), "It is `<b>`.")
    assert as_markdown("T", branch) == (
        "# T\n\n## You\n\n```\nhi\n```\n\n### bash echo a\\_b\n\n```\na_b\n[exit code 0]\n```\n\n"
        "## Dexter\n\nIt is `<b>`.\n"
    )
    assert "### bash echo a\\_b\n\n```\nThis call has no" in as_markdown("T", branch[:-2])
