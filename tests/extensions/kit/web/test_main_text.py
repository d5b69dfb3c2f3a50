import random

import pytest

from dexter.extensions.kit.addresses import parse
from dexter.extensions.kit.documents.html import markdown
from dexter.extensions.kit.web.conversion import Job
from dexter.extensions.kit.web.main_text import extract
from tests.support.fenced_web import PROSE

HERE = "https://a.test/docs/page"


def read(html, url=HERE, **more):
    return extract(Job(html if isinstance(html, bytes) else html.encode(), parse(url), **more))


def test_the_main_text_keeps_its_links_tables_and_code():
    html = f"""<title>T</title><div><a href="/shop">Shop</a></div><main><nav>Crumbs</nav>
    <header><h2>Use<a href="#use">¶</a></h2></header><p>{PROSE}<a href="../api#f">API</a></p>
    <table><tr><th>Flag</th><th>Does</th></tr><tr><td><code>-v</code></td><td>Talks</td></tr></table>
    <pre class="language-py">if a &lt; b:\n    f(*c)</pre><aside>A note</aside></main>"""
    content = read(html)
    assert content.text.split("\n\n") == [
        "# T",
        "## Use",
        f"{PROSE}[API](https://a.test/api#f)",
        "| Flag | Does |\n| --- | --- |\n| `-v` | Talks |",
        "```py\nif a < b:\n    f(*c)\n```",
        "A note",
    ]
    assert [link.target for link in content.links] == ["/docs/page", "/api", "/shop"]
    assert "[Shop](https://a.test/shop)" in read(html, whole=True).text


def test_without_a_main_element_only_what_is_marked_as_a_menu_goes():
    html = f"""<header>Site</header><div class="sidebar">Side</div><div role="navigation">Go</div>
    <div class="has-sidebar"><article><header>Byline</header>{PROSE}</article></div>
    <div id="footer">Legal</div>"""
    assert read(html).text == f"Byline\n\n{PROSE.strip()}"


def test_an_index_or_a_short_page_loses_nothing():
    links = "".join(f'<li><a href="{n}">Chapter {n}</a></li>' for n in range(50))
    for html in (f"<nav><ul>{links}</ul></nav>", f"<main>Hi</main><ul>{links}</ul>"):
        assert read(html).text.count("(https://a.test/docs/") == 50
    assert read("<p>OK</p>").text == "OK"


def test_links_start_from_the_base_element_and_a_refresh_becomes_one():
    content = read('<base href="/v2/"><meta http-equiv="Refresh" content="0; URL=\'new\'">')
    assert content.text == "[This page forwards to another.](https://a.test/v2/new)"
    assert [link.target for link in content.links] == ["/v2/new"]


def test_the_charset_is_the_servers_or_else_the_pages():
    declared = '<meta charset="shift_jis"><p>日本語</p>'
    assert read(declared.encode("shift_jis")).text == "日本語"
    assert read(declared.encode(), charset="utf-8").text == "日本語"


def test_a_fragment_is_found_and_changes_no_text():
    html = f'<p>{PROSE}</p><dl><dt id="a b"><code>split</code></dt><dd>Cuts.</dd></dl>'
    content = read(html, f"{HERE}#a%20b")
    assert content.text == read(html).text
    assert content.text[content.start :].startswith("`split`")


def test_a_shell_for_scripts_is_told_from_a_page_that_has_some():
    script = "<script>start()</script><noscript>This app needs JavaScript.</noscript>"
    assert read(f"<body>{script}<div id=root>Loading the application…</div>").needs_scripts
    assert not read(f"<body>{script}{PROSE}").needs_scripts


def test_tags_that_are_never_closed_lose_no_word():
    text = read("".join(f"<font><div>w{n}" for n in range(500))).text
    assert text.split() == [f"w{n}" for n in range(500)]


def test_no_tangle_of_tags_fails_or_loses_a_short_pages_words():
    names = ["main", "nav", "p", "pre", "table", "tr", "td", "li", "a", "body", "html", "h1"]
    pieces = [*(f"<{n}>" for n in names), *(f"</{n}>" for n in names), "<a href='//['>", "w", "\0"]
    chance = random.Random(2)
    for _ in range(150):
        html = "<p id=x>kept</p>" + "".join(chance.choices(pieces, k=15))
        assert "kept" in read(html, f"{HERE}#x").text, html


@pytest.mark.parametrize("tag", ["main", "header", "article", "my-app"])
@pytest.mark.parametrize("rest", ["", "<p>Last"])
def test_a_page_that_leaves_out_its_body_tag_keeps_its_start(tag, rest):
    html = f"<!doctype html><title>T</title><{tag}><h1>First</h1></{tag}>{rest}"
    assert read(html).text == markdown(html) == "# First" + "\n\nLast" * bool(rest)
