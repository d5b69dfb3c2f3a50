"""Reading session files that are damaged, foreign or large."""

import base64
import io
import json
import os
import random
import tracemalloc

import PIL.Image
import pytest

import dexter
from dexter import InputError, Options, Task, events
from dexter.agent.session.log import SessionLog
from dexter.agent.session.store import latest_session
from dexter.testing import Call, Reply
from tests.support.requests import user_texts
from tests.support.transcripts import assistant, entries, user, write_session


@pytest.fixture
def path(tmp_path, server):
    server.otherwise = "done"
    return tmp_path / "kept" / "s.jsonl"


@pytest.fixture
def resume(server, path):
    """A function that resumes `path`. It returns the texts that were sent, and the warnings."""

    async def run():
        heard = []
        assert (await dexter.run(Task("go", session=path), heard.append)).status == "done"
        texts = [message["content"] for message in server.requests[-1].json["messages"][1:]]
        return texts, [event.message for event in heard if isinstance(event, events.Notice)]

    return run


TALK = user("u1"), assistant("a1"), user("u2"), assistant("a2")
SENT = ["u1", "a1", "u2", "a2", "go"]


@pytest.mark.parametrize(
    "tail",
    [b'{"type":"message","id":"torn","mess', b'{"text":"\xe6\xbc', b'{"half' + b"\0" * 5000],
    ids=["half a line", "half a character", "NULs"],
)
async def test_d6_the_next_line_does_not_fuse_with_a_torn_one(path, resume, tail):
    before = write_session(path, *TALK).read_bytes() + tail
    path.write_bytes(before)
    assert await resume() == (SENT, [f"Skipped 1 damaged line(s) of {path}."])
    assert path.read_bytes().startswith(before + b"\n")
    assert (await resume())[0] == [*SENT, "done", "go"]


async def test_d6_a_line_that_another_writer_put_straight_after_nuls_is_read(path, resume):
    lines = write_session(path, *TALK).read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([*lines[:3], b'{"half\0\0\0', *lines[3:]]))
    assert (await resume())[0] == SENT


@pytest.mark.parametrize(
    "junk", ["garbage", "[1]", "null", "{}", '{"id": 5}', "[" * 100_000], ids=lambda junk: junk[:9]
)
async def test_d6_reading_goes_on_after_a_bad_line_and_its_child_is_relinked(path, resume, junk):
    lines = write_session(path, *TALK[:2], user("lost"), *TALK[2:]).read_text().split("\n")
    path.write_text("\n".join([*lines[:3], junk, *lines[4:]]))
    assert await resume() == (SENT, [f"Skipped 1 damaged line(s) of {path}."])


async def test_d6_losing_the_first_kept_line_does_not_lose_the_rest_of_the_tail(path, resume):
    compaction = {"type": "compaction", "summary": "S", "firstKeptEntryId": "e2", "tokensBefore": 9}
    lines = write_session(path, *TALK, compaction).read_text().split("\n")
    path.write_text("\n".join([*lines[:3], *lines[4:]]))
    assert (await resume())[0][1:] == ["a2", "go"]


async def test_d6_parents_that_form_a_cycle_are_relinked(path, resume):
    write_session(path, user("u1", parentId="e3"), assistant("a1", parentId="e1"), *TALK[2:])
    assert (await resume())[0] == SENT


async def test_d6_only_a_line_feed_ends_a_line(server, path):
    text = "a\u2028b\u2029c\x85d\x0be\x0cf\rg\x1ch\0i"
    await dexter.run(Task(text))
    await dexter.run(Task("go", continue_latest=True))
    assert user_texts(server.requests[-1]) == [text, "go"]


@pytest.mark.sampled(1)
async def test_d6_a_session_cut_at_any_byte_resumes(server, path, model):
    server.script(Reply("text", [Call("ls"), Call("ls")], thinking="hm"), Call("ls"))
    whole = (await dexter.run(Task("漢字", model=model))).transcript.read_bytes()
    path.parent.mkdir()
    chance, start = random.Random(1), whole.index(b'"role":"user"')
    for end in [whole.index(b"\n"), *chance.sample(range(start, len(whole)), 15)]:
        path.write_bytes(whole[:end])
        assert (await dexter.run(Task("go", session=path, model=model))).status == "done"


async def test_a_file_saved_on_windows_reads_the_same(path, resume):
    text = write_session(path, *TALK).read_text().replace("\n", "\r\n\r\n")
    path.write_bytes(text.rstrip().encode("utf-8-sig"))
    assert await resume() == (SENT, [])


async def test_what_we_do_not_know_is_passed_over_in_silence_and_kept(path, resume):
    unknown = {"type": "label", "label": "x"}, {"type": "message", "message": {"role": "note"}}
    write_session(path, *TALK[:2], *unknown, user("u2", extra=1), TALK[3])
    before = entries(path)
    assert await resume() == (SENT, [])
    assert entries((await dexter.run(Task("go", fork=path))).transcript)[:6] == before


async def test_a_reply_whose_cost_is_null_is_kept(path, resume):
    reply = assistant("a1")
    reply["message"]["usage"] = {"input": 5, "cost": {"total": None}}
    write_session(path, TALK[0], reply, *TALK[2:])
    assert await resume() == (SENT, [])


async def test_d6_an_entry_of_the_wrong_shape_is_skipped_but_holds_its_place(path, resume):
    wrong = {"type": "message", "message": {"role": "assistant", "content": 5}, "parentId": "e1"}
    write_session(path, *TALK[:2], user("left behind"), wrong, *TALK[2:])
    assert await resume() == (SENT, [f"Skipped 1 damaged line(s) of {path}."])


async def test_every_kind_of_entry_that_pi_shows_a_model_is_shown(path, resume):
    def ran(command, **fields):
        fields |= {"role": "bashExecution", "command": command, "output": "out", "exitCode": 0}
        return {"type": "message", "message": {**fields, "cancelled": False, "truncated": False}}

    write_session(
        path,
        ran("shown"),
        ran("private", excludeFromContext=True),
        {"type": "custom", "customType": "x", "data": "private"},
        {"type": "custom_message", "customType": "x", "content": "injected", "display": False},
        {"type": "branch_summary", "fromId": "e0", "summary": "tried A"},
        assistant("a"),
    )
    said = (await resume())[0][0]
    assert all(text in said for text in ("`shown`", "injected", "tried A"))
    assert "private" not in said


async def test_the_latest_edit_of_a_message_wins(path, resume):
    def edit(target, content):
        return {"type": "context_edit", "targetId": target, "replacement": content}

    edits = edit("e1", {"content": "changed"}), edit("e9", None)
    write_session(path, *TALK[:2], edit("e1", None), *TALK[2:], *edits)
    assert (await resume())[0] == ["u1", "changed", "u2", "a2", "go"]


HEADER = {"type": "session", "id": "x", "timestamp": "t", "cwd": "/"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "lacks the header"),
        (b"\x89PNG\r\n\0\0", "lacks the header"),
        (b'{"type":"user","message":"another program"}\n', "lacks the header"),
        (b"[]\n", "lacks the header"),
        (json.dumps(HEADER).encode(), "version 1 session; open it once in pi"),
        (json.dumps({**HEADER, "version": 4}).encode(), "is from a later Dexter"),
    ],
)
@pytest.mark.parametrize("way", ["session", "fork"])
async def test_d14_an_empty_or_foreign_file_is_refused_and_untouched(path, way, content, complaint):
    path.parent.mkdir()
    path.write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        await dexter.run(Task("go", **{way: path}))
    assert path.read_bytes() == content


async def test_d14_continue_passes_over_what_is_no_session(path):
    os.utime(write_session(path, *TALK), (1, 1))
    path.with_name("empty.jsonl").touch()
    path.with_name("folder.jsonl").mkdir()
    path.with_name("dangling.jsonl").symlink_to("nowhere")
    os.mkfifo(path.with_name("pipe.jsonl"))
    result = await dexter.run(Task("go", continue_latest=True, session_dir=path.parent))
    assert result.transcript == path


def peak_bytes(action):
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


async def test_d14_a_20_mb_session_is_found_by_its_header_and_loaded_line_by_line(
    path, project, resume
):
    old = [line for _ in range(1000) for line in (user("u"), assistant("y" * 20_000))]
    cut = {"type": "compaction", "summary": "S", "firstKeptEntryId": "e2000", "tokensBefore": 9}
    size = write_session(path, *old, *TALK, cut).stat().st_size
    found, listing_peak = peak_bytes(lambda: latest_session(project, path.parent))
    log, loading_peak = peak_bytes(lambda: SessionLog.resume(path))
    log.close()
    assert found == path and listing_peak < size / 50 and loading_peak < size * 1.3
    assert (await resume())[0][1:] == SENT[1:]


async def test_d14_an_image_is_stored_inline_and_sent_again_after_a_resume(
    server, path, agent_dir, project
):
    server.install(agent_dir, input=["text", "image"])
    PIL.Image.new("RGB", (8, 8)).save(project / "a.png")
    result = await dexter.run(Task("look", files=["a.png"]))
    (project / "a.png").unlink()
    data = entries(result.transcript, "message")[1]["message"]["content"][1]["data"]
    assert PIL.Image.open(io.BytesIO(base64.b64decode(data))).size == (8, 8)
    async with dexter.open_session(Options(continue_latest=True)) as session:
        await session.prompt("go")
    assert data.encode() in server.requests[-1].body
