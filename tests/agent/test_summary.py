"""The requests for notes, and what happens when they go wrong."""

import asyncio
import io
import re

import PIL.Image
import pytest

import dexter
from dexter import Options, events, hooks
from dexter.testing import Call, Failure, Raw, Reply
from tests.support.long_work import output_tool, summaries
from tests.support.requests import user_texts
from tests.support.transcripts import assistant, entries, user, write_session
from tests.support.waiting import until


def opened(on_event=None, extensions=(), **options):
    options = Options(extensions=[output_tool, *extensions], tools=["output"], **options)
    return dexter.open_session(options, on_event)


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (" \n", "wrote no summary"),
        (Reply(thinking="only thoughts"), "wrote no summary"),
        (Reply("notes", [Call("output")]), "wrote no summary"),
        ("endless " * 5000, "cut off"),
        ("I\u2019m sorry, but I can't help with that.", "refused"),
        ("I apologize, but no.", "refused"),
        (Failure(500, "broken"), "broken"),
        (Raw([], then="drop"), "request failed"),
    ],
    ids=["blank", "thinking", "call", "cut", "sorry", "apology", "error", "dropped"],
)
async def test_d2_a_bad_summary_changes_nothing(worker, answer, complaint):
    worker.work(6, says=2400)
    worker.notes = lambda request: answer
    heard = []
    async with opened(heard.append) as session:
        await session.prompt("work")
        before = session.messages, session.transcript.read_bytes()
        assert not await session.compact()
        assert (session.messages, session.transcript.read_bytes()) == before
    assert complaint in heard[-1].error_message


async def test_d2_a_good_summary_is_one_appended_line(worker):
    worker.work(6, says=2400)
    async with opened() as session:
        await session.prompt("work")
        before = session.transcript.read_bytes()
        assert await session.compact()
    after = session.transcript.read_bytes()
    assert after.startswith(before) and after.count(b"\n") == before.count(b"\n") + 1
    assert entries(session.transcript)[-1]["details"] == {"notes": "notes 1."}


async def test_d2_an_aborted_summary_changes_nothing(server, worker):
    worker.work(20, says=2400)
    worker.notes = lambda request: Raw([], then="hang")
    heard = []
    async with opened(heard.append) as session:
        working = asyncio.create_task(session.prompt("work"))
        await until(lambda: summaries(server))
        session.abort()
        assert (await working).status == "aborted"
    assert [e.aborted for e in heard if isinstance(e, events.CompactionEnd)] == [True]
    assert not entries(session.transcript, "compaction")


@pytest.mark.parametrize(("given", "notes"), [("mine", "mine"), (" ", "notes 1.")])
async def test_d2_an_extension_can_write_the_notes_but_not_blank_ones(worker, given, notes):
    def extension(api):
        api.on(hooks.BeforeCompact, lambda hook: hook.replace(summary=given))

    worker.work(6, says=2400)
    async with opened(extensions=[extension]) as session:
        await session.prompt("work")
        await session.compact()
    assert entries(session.transcript)[-1]["details"] == {"notes": notes}


async def test_nothing_is_paid_for_a_summary_that_could_not_be_shorter(server, worker):
    async with opened() as session:
        assert not await session.compact()
        await session.prompt("hello")
        assert not await session.compact()
    assert not summaries(server)


@pytest.mark.parametrize("bytes_per_token", [4, 1], ids=["fits", "overflows"])
async def test_d4_a_history_of_several_windows_is_summarised_in_pieces_and_none_is_skipped(
    server, worker, tmp_path, bytes_per_token
):
    worker.bytes_per_token = bytes_per_token
    pairs = ((user("go"), assistant(f"<{n}>{'字' * 300}")) for n in range(100))
    path = write_session(tmp_path / "s.jsonl", *(line for pair in pairs for line in pair))
    async with opened(session=path) as session:
        assert await session.compact()
        kept = "".join(str(message.content) for message in session.messages)
    accepted = [r for r in summaries(server) if len(r.body) // bytes_per_token <= worker.window]
    pieces = [
        re.search(r"(?s)<transcript>\n(.*)\n</transcript>", user_texts(r)[0]) for r in accepted
    ]
    seen = "".join(piece[1] for piece in pieces) + kept
    assert len(accepted) > 4 and bool(worker.overflows) == (bytes_per_token == 1)
    assert re.findall(r"<(\d+)>字{300}", seen) == [str(n) for n in range(100)]


async def test_d4_a_piece_that_fails_fails_the_whole_summary(server, worker, tmp_path):
    answers = iter(["notes", ""])
    worker.notes = lambda request: next(answers)
    lines = [user("go"), assistant("y" * 40_000), user("go"), assistant("y")]
    async with opened(session=write_session(tmp_path / "s.jsonl", *lines)) as session:
        assert not await session.compact()
    assert len(summaries(server)) == 2 and not entries(session.transcript, "compaction")


async def test_d4_the_request_has_short_results_no_images_and_no_tools(
    server, worker, agent_dir, project
):
    server.install(agent_dir, contextWindow=worker.window, input=["text", "image"])
    PIL.Image.new("RGB", (8, 8)).save(image := io.BytesIO(), "PNG")
    (project / "a.png").write_bytes(image.getvalue())
    worker.work(1, gets=7000)
    worker.work(3, says=2800)
    async with opened() as session:
        await session.prompt("look", ["a.png"])
        assert await session.compact()
    (request,) = summaries(server)
    assert b"base64" in server.requests[0].body and b"base64" not in request.body
    assert "(image)" in user_texts(request)[0] and "tools" not in request.json
    assert 1500 < user_texts(request)[0].count("x") < 2100
