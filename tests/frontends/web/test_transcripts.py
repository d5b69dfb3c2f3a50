"""What the page is given of a transcript, and which ones it may read."""

import json
import os

import pytest

from dexter.autonomy.trail import entries as trail
from dexter.autonomy.trail.folder import Part, folder_of, new_id
from dexter.frontends.web import transcripts
from dexter.frontends.web.api.transcripts import Spot, Wanted, entry, stretch
from dexter.frontends.web.markdown import MAX_PARSED_CHARS, tree
from dexter.frontends.web.routing import Missing
from dexter.frontends.web.transcripts import id_of, items, lines
from dexter.guard import vault
from dexter.system.errors import InputError
from dexter.system.journal import Journal
from dexter.testing import Call
from tests.support.command import start
from tests.support.fanouts import fanout
from tests.support.records import ask, call, line, reply, result, saved
from tests.support.swarms import bash, by_prompt
from tests.support.transcripts import session_files, user, write_session
from tests.support.waiting import wait_until

SECRET = "hunter2-hunter2-hunter2"


def read(path, **where):
    return ask(stretch, Wanted(id_of(path), **where))


def whole(id, item):
    return ask(entry, Spot(id, item["at"]))["items"]


def texts(page):
    return [item.get("text") for item in page["items"]]


def test_markdown_keeps_html_as_text_links_only_to_the_web_and_fetches_no_image():
    text = "<b>x</b> [a](https://a.test) [b](javascript:x) [c](/api) ![d](https://a.test/d) &#8238;"
    link = ["a", {"href": "https://a.test"}, "a"]
    rest = [" [b](javascript:x) ", "c", " ", "[image: d]", " \\u202e"]
    assert tree(text) == [["p", {}, "<b>x</b> ", link, *rest]]
    assert tree("3. `r\u200bm`") == [["ol", {"start": 3}, ["li", {}, ["code", {}, "r\\u200bm"]]]]
    assert json.dumps(tree("*" * 3000 + "x" + "*" * 3000)).count("[") < 30
    long = "[" * (MAX_PARSED_CHARS + 1)
    assert tree(long) == [["pre", {}, long]]


def test_a_growing_file_is_followed_by_whole_lines_from_before_it_exists(agent_dir):
    path = agent_dir / "subagents" / "run" / "new.jsonl"
    page = read(path)
    assert page["items"] == []
    write_session(path, user("One"))
    page = read(path, after=page["end"])
    assert texts(page) == ["One"]
    two = line(reply("Two", usage={"input": 5, "totalTokens": 5, "cost": {"unknown": True}}))
    with path.open("ab", buffering=0) as file:
        file.write(two[:20])
        torn = read(path, after=page["end"])
        assert torn["items"] == []
        file.write(two[20:] + b"{damaged\n")
    page = read(path, after=torn["end"])
    assert [item["kind"] for item in page["items"]] == ["reply", "mark"]
    assert (page["spend"]["input"], page["spend"]["unpriced"]) == (5, 1)


def test_a_long_file_comes_in_stretches_that_leave_nothing_out(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINES", 4)
    path = saved("long", *(user(str(n)) for n in range(10)))
    pages = [read(path)]
    while pages[-1]["later"]:
        pages.append(read(path, after=pages[-1]["end"]))
    assert ["".join(texts(page)) for page in pages] == ["0123", "4567", "89"]
    last = read(path, before=1 << 52)
    assert "".join(texts(last)) == "6789" and last["earlier"] and not last["later"]
    assert "".join(texts(read(path, before=last["start"]))) == "2345"
    for item in (item for page in pages for item in page["items"]):
        assert item["text"] in texts(read(path, around=item["at"]))


def test_a_giant_result_is_cut_or_only_named(monkeypatch):
    path = saved("big", result("x" * (items.WHOLE_CHARS + 1)), user("After"))
    [shown] = whole(id_of(path), read(path)["items"][0])
    assert shown["cut"] and len(shown["text"]) == items.WHOLE_CHARS
    monkeypatch.setattr(lines, "MAX_BYTES", 1000)
    [named] = (page := read(path))["items"]
    assert named["call"] == "c" and "too large" in named["text"]
    assert texts(read(path, after=page["end"])) == ["After"]


def test_secrets_are_masked_also_where_text_is_cut_or_coloured(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdef")
    path = saved(
        "secret",
        user("x" * (items.BRIEF_CHARS - 10) + SECRET),
        reply(f"{SECRET} {key}", call("bash", command="x" * 190 + SECRET, env={SECRET: [key]})),
        result(f"{SECRET[:9]}\x1b[1m{SECRET[9:]}", details={"diff": f"+{SECRET}"}),
    )
    assert SECRET in str(read(path))
    vault.record("TOKEN", vault.Entry(SECRET))
    page = read(path)
    shown = str([page, *(whole(id_of(path), item) for item in page["items"])])
    assert "hunter2" not in shown and key not in shown and "[dexter-masked:TOKEN]" in shown


def test_no_character_disguises_a_command():
    path = saved("odd", reply(call("bash", command="ls\r\x1b]0;rm -rf ~\x07 \u202etxt\nreboot")))
    [brief] = read(path)["items"]
    assert brief["text"] == "ls\\r\\x1b]0;rm -rf ~\\x07 \\u202etxt ↵ reboot"
    [shown] = whole(id_of(path), brief)
    assert shown["arguments"] == [["command", brief["text"].replace(" ↵ ", "\n")]]


def test_a_path_dots_or_a_link_lead_to_no_other_file(agent_dir, tmp_path):
    outside = write_session(tmp_path / "outside" / "private.jsonl", user("Private"))
    own = saved("own", result("", details={"tasks": [{"name": "a", "task": "b"}]}))
    (link := own.with_name("link.jsonl")).symlink_to(outside)
    (folder := agent_dir / "sessions" / "linked").symlink_to(outside.parent)
    dots = own.parent / os.path.relpath(outside, own.parent)
    for path in (outside, link, folder / outside.name, dots):
        assert path.exists()
        for id in (id_of(path), str(path), os.path.relpath(path, agent_dir)):
            for handler, arguments in ((stretch, Wanted(id)), (entry, Spot(id, 0))):
                with pytest.raises(Missing):
                    ask(handler, arguments)
    os.mkfifo(pipe := own.with_name("pipe.jsonl"))
    (other := own.with_name("other.jsonl")).write_text("Private\nPrivate\n")
    for path in (pipe, other):
        with pytest.raises(InputError, match=r"not a file|lacks the header"):
            read(path)


def test_the_setting_a_trail_or_a_fanout_make_a_transcript_ours(server, settings, tmp_path):
    server.script("Fanned")
    fanned = fanout(["Go"], "--session-dir", tmp_path / "a")[1]["tasks"][0]["transcript"]
    chosen, named = (write_session(tmp_path / n / "s.jsonl", user(n)) for n in ("chosen", "named"))
    settings(sessionDir=str(chosen.parent))
    journal = Journal(folder_of(new_id()) / Part.ENTRIES)
    journal.append(
        trail.Opened(loop="build", cwd="/", words=(), pid=1, birth=""),
        trail.AgentStarted(agent=1, stage="plan", transcript=str(named)),
    )
    journal.close()
    for path, said in ((fanned, "Fanned"), (chosen, "chosen"), (named, "named")):
        id = id_of(path)
        transcripts._paths.clear()  # as in a new server
        assert texts(ask(stretch, Wanted(id)))[-1] == said
    with pytest.raises(Missing):
        read(write_session(named.with_name("beside.jsonl")))


def test_a_subagent_is_found_while_it_works_and_from_its_result(server, agent_dir, project):
    waiting = bash("until [ -e go ]; do sleep 0.05; done")
    step = by_prompt(Lead=[Call("subagent", {"task": "Child, wait"})], **{"Child,": [waiting]})
    server.script(*[step] * 4)
    write_session(agent_dir / "subagents" / "old" / "2020_a.jsonl", user("Child, wait"))
    with start("-p", "Lead", "--permissions", "unrestricted", "--no-sandbox") as process:
        try:
            wait_until(lambda: len(server.requests) == 2)
            [parent] = session_files(agent_dir)
            [asked] = whole(id_of(parent), read(parent)["items"][-1])
        finally:
            (project / "go").touch()
        process.communicate(timeout=60)
    [working], page = asked["children"], read(parent)
    [answer] = (item for item in page["items"] if item["kind"] == "result")
    [done] = whole(id_of(parent), answer)[0]["children"]
    assert (working["status"], done["status"]) == ("", "done")
    assert working["transcript"] == done["transcript"]
    assert texts(ask(stretch, Wanted(done["transcript"])))[0] == "Child, wait"
