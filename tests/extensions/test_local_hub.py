"""`dexter local start OWNER/NAME`, against a stand-in for the Hub."""

import os
import termios
from contextlib import suppress

import pytest

from dexter import InputError
from dexter.extensions.local import SERVICE
from dexter.extensions.local.selection import select
from dexter.system import services
from tests.support import tiny_model
from tests.support.command import dexter, start
from tests.support.local_models import hub, tiny  # noqa: F401

# ruff: noqa: F811

FILES = [
    "README.md",
    "mmproj-m-F16.gguf",
    "m-imatrix.gguf",
    "m-BF16.gguf",
    "m-F16.gguf",
    "m.q4_k_m.gguf",
    "m.q4_k_m-00001-of-00002.gguf",
    "m.q4_k_m-00002-of-00002.gguf",
    "m-Q6_K.gguf",
    "m-Q6_K_L.gguf",
    "m-IQ4_XS.gguf",
    "Q8_0/m-Q8_0-00002-of-00002.gguf",
    "Q8_0/m-Q8_0-00001-of-00002.gguf",
    "m-Q2_K-00001-of-00002.gguf",
]
SPLIT = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]


@pytest.mark.parametrize(
    ("wanted", "files"),
    [
        ("", ["m.q4_k_m.gguf"]),
        ("q6_k", ["m-Q6_K.gguf"]),
        ("F16", ["m-F16.gguf"]),
        ("Q8_0", SPLIT),
        (SPLIT[1], SPLIT),
        ("m-Q8_0", SPLIT),
        ("m-IQ4_XS.gguf", ["m-IQ4_XS.gguf"]),
    ],
)
def test_one_model_is_chosen_with_all_its_parts(wanted, files):
    assert select("o/r", FILES, wanted) == files


def test_the_only_model_is_chosen_whatever_its_name():
    assert select("o/r", ["mmproj-Q8_0.gguf", "model.gguf"], "") == ["model.gguf"]


@pytest.mark.parametrize(
    ("files", "wanted", "complaint"),
    [
        (FILES, "Q4_XS", "no model 'Q4_XS'.* m-IQ4_XS"),
        (FILES, "Q2_K", "no model 'Q2_K'"),
        (["1b-Q4_K_M.gguf", "70b-Q4_K_M.gguf"], "", "several .* 1b-Q4_K_M, 70b-Q4_K_M"),
        (["model.safetensors"], "", "no GGUF model"),
    ],
)
def test_a_doubtful_choice_is_left_to_the_user(files, wanted, complaint):
    with pytest.raises(InputError, match=complaint):
        select("o/r", files, wanted)


def test_a_model_is_downloaded_once_and_then_starts_offline(hub, tiny, monkeypatch, dead_url):
    hub.repos["o/r"] = {"r-Q4_K_M.gguf": tiny.read_bytes(), "r-Q8_0.gguf": b"large"}
    done = dexter("local", "start", "o/r")
    assert done.stdout.startswith("local/r-Q4_K_M is running")
    assert "Downloading r-Q4_K_M.gguf from o/r" in done.stderr
    assert hub.downloads == ["r-Q4_K_M.gguf"]
    monkeypatch.setenv("HF_ENDPOINT", dead_url)
    for form in ("hf.co/o/r:q4_k_m", "https://huggingface.co/o/r/blob/main/r-Q4_K_M.gguf?x=1"):
        services.stop(SERVICE)
        assert dexter("local", "start", form).returncode == 0
    services.stop(SERVICE)
    other = dexter("local", "start", "o/r:Q8_0")
    assert (other.returncode, other.stderr.count("\n")) == (1, 1)
    assert f"Could not download o/r from {dead_url}" in other.stderr


def test_a_split_model_is_served_and_a_terminal_shows_progress(hub, tiny, tmp_path):
    parts = tiny_model.split(tiny, tmp_path, "r-Q8_0")
    hub.repos["o/r"] = {f"Q8_0/{part.name}": part.read_bytes() for part in parts}
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    with start("local", "start", "o/r:Q8_0", stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while data := terminal.read(4096):
                shown += data
        assert process.communicate()[0].startswith(b"local/r-Q8_0 is running")
    assert shown.count(b"100%|") >= len(parts)


@pytest.mark.parametrize(
    ("repo", "code", "complaint"),
    [
        ("o/none", 2, "has no repository o/none"),
        ("o/gated", 2, "accept its terms"),
        ("o/a..b", 2, "not a repository name"),
        ("o/huge", 1, "needs 1,000,000.0 GB"),
    ],
)
@pytest.mark.sampled(2)
def test_what_cannot_be_had_is_one_line_and_no_download(hub, repo, code, complaint):
    hub.repos |= {"o/gated": {"m.gguf": b""}, "o/huge": {"huge.gguf": b""}}
    hub.gated.add("o/gated")
    hub.claimed_sizes["huge.gguf"] = 10**15
    done = dexter("local", "start", repo)
    assert (done.returncode, done.stderr.count("\n"), hub.downloads) == (code, 1, [])
    assert complaint in done.stderr
