import random
from contextlib import suppress

import pytest

from dexter import InputError
from dexter.autonomy.cron import times
from dexter.extensions.cron.parsing import job_in


@pytest.mark.parametrize(
    "typed",
    [
        "0 0 * * * Fix what's red --check ruff format --check 'a b' --attempts 2",
        '"0 0 * * *" "Fix what\'s red" --attempts=2 --check="ruff format --check \'a b\'"',
        "--attempts 2 @Daily  “Fix what's red” --check `ruff format --check 'a b'`",
        "0  0\t* * *\r\n--attempts 2\r\nFix what's red\r\n--check ruff format --check 'a b'\r\n",
    ],
)
def test_a_job_reads_the_same_however_it_is_typed(typed):
    job = job_in(typed)
    assert (job.schedule, job.prompt, job.attempts) == ("0 0 * * *", "Fix what's red", 2)
    assert job.check == "ruff format --check 'a b'"


def test_quotes_keep_our_options_in_a_prompt_or_a_check():
    job = job_in('@daily "Add --check x" --protect a --protect "b c" --check "t --attempts 3"')
    assert (job.prompt, job.check) == ("Add --check x", "t --attempts 3")
    assert (set(job.protect), job.attempts) == ({"a", "b c"}, 5)
    assert job_in('@daily Go --check "$A" = "$B"').check == '"$A" = "$B"'


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("", "needs a schedule"),
        ("0 3 * * Fix it --check true", "bad day-of-week"),
        ("0 0 3 * * * Fix it --check true", "no seconds"),
        ("@daily Fix it", "needs a check"),
        ("@daily --check true", "needs a prompt"),
        ("@daily Go --check true --attempts 0", "could do nothing"),
        ("@daily Go --check true --max-cost lots", "not an amount"),
        ("@daily " + "x" * 20_000, "at most"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_explained(typed, why):
    with pytest.raises(InputError, match=why):
        job_in(typed)


def test_any_words_give_a_usable_job_or_a_sentence():
    chance, accepted = random.Random(7), 0
    fields = ["*"] * 14 + ["0", "1", "L", "5L", "1#2", "*/7", "1-1/2", "LW", "L/2", "²", "mon"]
    words = ["--check", "--check", "x", '"', "'a'", "--attempts", "3", "\0", "\ud800", "--protect="]
    for _ in range(1500):
        typed = " ".join([*chance.choices(fields, k=5), *chance.choices(words, k=5)])
        with suppress(InputError):
            job = job_in(typed)
            assert job.prompt and job.check and times.in_words(job.schedule)
            assert "\0" not in job.check and job.check.encode() and job.due > 0
            accepted += 1
    assert accepted > 50
