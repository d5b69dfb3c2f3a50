"""`dexter secret`. Every value here is made up."""

import json
import os
import pty
import stat

import pytest

from tests.support import keychain
from tests.support.command import dexter, start
from tests.support.waiting import wait_until

VALUE = "made-up-0123456789"


def stored(agent_dir):
    return json.loads((agent_dir / "secrets.json").read_text())


@pytest.mark.parametrize("backend", ["fail", "null"])
@pytest.mark.sampled(1)
def test_h10_without_a_keychain_a_value_goes_to_a_private_file(agent_dir, monkeypatch, backend):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", f"keyring.backends.{backend}.Keyring")
    done = dexter("secret", "set", "TOKEN", stdin=VALUE, umask=0)
    assert (done.returncode, done.stdout) == (0, "") and "there is no keychain" in done.stderr
    assert stored(agent_dir) == {"version": 1, "secrets": {"TOKEN": {"value": VALUE}}}
    assert stat.S_IMODE((agent_dir / "secrets.json").stat().st_mode) == 0o600
    assert dexter("secret", "list").stdout == "TOKEN  file\n"
    assert dexter("secret", "remove", "TOKEN").returncode == 0
    assert (dexter("secret", "list").stdout, stored(agent_dir)["secrets"]) == ("", {})


def test_a_keychain_holds_the_value_until_it_is_moved_or_removed(agent_dir, monkeypatch):
    keychain.install(monkeypatch)
    for name, value in [("A", "the-first-value"), ("A", VALUE), ("BB", VALUE)]:
        assert dexter("secret", "set", name, stdin=value).returncode == 0
    assert list(keychain.items().values()) == [VALUE, VALUE]
    assert "value" not in str(stored(agent_dir))
    dexter("secret", "set", "BB", "--file", stdin=VALUE)
    assert dexter("secret", "list").stdout == "A   keychain\nBB  file\n"
    dexter("secret", "remove", "A")
    assert keychain.items() == {}


def test_a_locked_keychain_never_means_a_silent_fall_back_to_the_file(agent_dir, monkeypatch):
    keychain.install(monkeypatch)
    dexter("secret", "set", "A", stdin=VALUE)
    keychain.install(monkeypatch, "locked")
    done = dexter("secret", "set", "B", stdin=VALUE)
    assert done.returncode == 1 and "(it is locked); unlock it, or add --file." in done.stderr
    assert dexter("secret", "list").stdout == "A  keychain\n"
    assert "may still hold the old value" in dexter("secret", "remove", "A").stderr


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        (f"\ufeff{VALUE}\r\n", VALUE),
        (f"\n{VALUE}\n\n  ", VALUE),
        (f" {VALUE} \n\n", f" {VALUE} "),
        ("line one\r\n\r\n// twö\n", "line one\n\n// twö"),
    ],
)
@pytest.mark.sampled(2)
def test_stdin_loses_the_blank_lines_around_it_and_keeps_the_rest(agent_dir, given, kept):
    done = dexter("secret", "set", "A", "--file", stdin=given)
    assert ("with a blank" in done.stderr) == kept.endswith(" ")
    assert stored(agent_dir)["secrets"]["A"]["value"] == kept


def test_a_terminal_is_asked_and_shows_nothing(agent_dir):
    ours, theirs = pty.openpty()
    with start("secret", "set", "A", stdin=theirs, start_new_session=True) as process:
        assert wait_until(process.stderr.read1).startswith(b"Value of A")
        os.write(ours, f"{VALUE}\n".encode())
        assert process.wait() == 0
    os.write(theirs, b"end")
    assert os.read(ours, 1000) == b"end"
    os.close(ours)
    os.close(theirs)
    assert stored(agent_dir)["secrets"]["A"]["value"] == VALUE


@pytest.mark.parametrize("pasted", [f"{VALUE}\nsecond line", f"{VALUE * 300}\n"], ids=["2", "long"])
def test_a_paste_is_never_stored_in_part(agent_dir, pasted):
    ours, theirs = pty.openpty()
    with start("secret", "set", "A", stdin=theirs, start_new_session=True) as process:
        wait_until(process.stderr.read1)
        os.write(ours, pasted.encode())
        assert process.wait() == 2 and b"on stdin" in process.stderr.read()
    os.close(ours)
    os.close(theirs)
    assert not (agent_dir / "secrets.json").exists()


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        ([], "", "Say set, list or remove"),
        (["set"], VALUE, "Set takes one name"),
        (["set", "A", VALUE], "", "at the prompt or on stdin"),
        (["set", "A", f"-{VALUE}"], "", "at the prompt or on stdin"),
        (["set", f"A={VALUE}"], "", "letters, digits and underscores"),
        (["set", "1A"], VALUE, "no digit first"),
        (["set", "PATH"], VALUE, "choose another name"),
        (["set", "LD_PRELOAD"], VALUE, "choose another name"),
        (["set", "A"], " \n", "is empty"),
        (["set", "A"], "1234 567\n", "too short to mask"),
        (["set", "A"], VALUE.encode("utf-16"), "UTF-16 or binary"),
        (["set", "A"], b"caf\xe9-0123456789", "not UTF-8"),
        pytest.param(["set", "A"], "x" * 40_000, "over 32 KB", id="long"),
        (["remove", "A"], "", "There is no secret A; none is stored"),
        (["list", "A"], "", "List takes no arguments"),
    ],
)
@pytest.mark.sampled(5)
def test_bad_input_is_refused_without_quoting_a_value(agent_dir, arguments, stdin, cause):
    done = dexter("secret", *arguments, stdin=stdin)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and cause in done.stderr
    assert VALUE not in done.stderr and not (agent_dir / "secrets.json").exists()


def test_a_rewrite_keeps_unknown_fields_and_closes_an_open_file(agent_dir):
    path = agent_dir / "secrets.json"
    path.write_text(json.dumps({"x": 1, "secrets": {"A": {"value": "the-old-value", "y": 2}}}))
    path.chmod(0o644)
    dexter("secret", "set", "A", stdin=VALUE)
    assert stored(agent_dir) == {"version": 1, "x": 1, "secrets": {"A": {"value": VALUE, "y": 2}}}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2, "secrets": []}', "a later Dexter"),
        ('{"secrets": {"A": {"value": "short"}}}', "too short"),
        ('{"secrets": ', "not valid JSON"),
    ],
)
@pytest.mark.sampled(1)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(agent_dir, text, cause):
    (agent_dir / "secrets.json").write_text(text)
    done = dexter("secret", "set", "B", stdin=VALUE)
    assert done.returncode == 2 and cause in done.stderr and "secrets.json" in done.stderr
    assert (agent_dir / "secrets.json").read_text() == text
