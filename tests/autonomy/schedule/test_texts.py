"""What is written for each scheduler says what was meant, by the word of that scheduler's tools."""

import os
import plistlib
import random
import re
import subprocess
from datetime import datetime

import pytest
from cronsim import CronSim

from dexter.autonomy.schedule import crontab, launchd, systemd, times
from dexter.autonomy.schedule.scheduler import Entry
from dexter.system.errors import InputError
from tests.support.peers import program

NAME = "0123456789ab"
ODD = '/a b/it\'s "100%" \\\\ \\% $HOME ${x} %h `id` ; <&> é\\'
# From launchd.plist(5).
LAUNCHD_KEYS = {
    "Label": str,
    "ProgramArguments": list,
    "StartCalendarInterval": list,
    "ExitTimeOut": int,
}


def entry(every=30, folder=ODD, name=NAME):
    argv = [f"{folder}/python", "keepalive", "scheduled", f"{folder}/{name}/schedule.json"]
    return Entry(name, argv, every, f"{folder}\n* * * * * evil\\")


def cron_lines(given):
    lines = crontab.with_block(b"", given).decode().splitlines()
    return [line.split(" ", 5) for line in lines if not line.startswith("#")]


@pytest.mark.parametrize("every", times.INTERVALS)
def test_every_interval_is_kept_all_day(every):
    wanted, eve = list(range(0, 1440, every)), datetime(2030, 12, 31, 23, 59)
    by_cron = []
    for line in cron_lines(entry(every)):
        for moment in CronSim(" ".join(line[:5]), eve):
            if moment.day > 1:
                break
            by_cron.append(moment.hour * 60 + moment.minute)
    calendar = plistlib.loads(launchd.plist(entry(every)))["StartCalendarInterval"]
    by_launchd = [
        hour * 60 + when["Minute"]
        for when in calendar
        for hour in range(24)
        if when.get("Hour", hour) == hour
    ]
    assert sorted(by_cron) == sorted(by_launchd) == wanted


@pytest.mark.parametrize("every", [1, 30, 45, 90, 1440])
def test_systemd_reads_the_same_times(every):
    calendar = re.findall("OnCalendar=(.*)", systemd.timer_text(entry(every)))
    words = ["calendar", "--base-time=2030-12-31 23:59:30", f"--iterations={1440 // every}"]
    argv = [program("systemd-analyze"), *words, *calendar]
    said = subprocess.check_output(argv, text=True, env={**os.environ, "TZ": "UTC"})
    found = {int(h) * 60 + int(m) for h, m in re.findall(r"2031-01-01 (\d\d):(\d\d):00", said)}
    assert sorted(found) == list(range(0, 1440, every))


@pytest.mark.parametrize(
    ("every", "near"), [(0, "1"), (7, "6 or 8"), (50, "48 or 60"), (1441, "1440"), (10**30, "1440")]
)
def test_an_interval_that_cannot_be_kept_is_refused(every, near):
    with pytest.raises(InputError, match=f"use --every {near}\\.$"):
        times.require_interval(every)


def test_a_command_stays_text_with_and_without_vixies_rule_for_percent():
    chance = random.Random(7)
    for _ in range(40):
        folder = "/" + "".join(chance.choices("a %\\'\"$`;#=*~é", k=chance.randrange(12)))
        given = entry(folder=folder)
        command = cron_lines(given)[0][5]
        assert not re.search(r"(?<!\\)%|\\\\", command)
        script = "".join(f"printf '%s\\n' {c}\n" for c in (command, command.replace("\\%", "%")))
        said = subprocess.check_output(["sh", "-c", script], text=True)
        assert said.splitlines() == [*given.argv] * 2


@pytest.mark.parametrize("odd", ["\n", "\r", "\x1b", "\udcff"])
def test_a_path_with_a_line_break_is_refused(odd):
    with pytest.raises(InputError, match="No scheduler can hold"):
        entry(folder=f"/a{odd}b")


def test_a_command_that_cron_would_cut_is_refused():
    with pytest.raises(InputError, match="990 bytes"):
        crontab.with_block(b"", entry(folder="/" + "a" * 500))


def test_any_crontab_comes_back_byte_for_byte():
    chance = random.Random(7)
    pieces = [
        b"\n",
        b"\r\n",
        b"\n\n",
        b"# caf\xe9",
        b"MAILTO=''",
        b"* * * * * a%b ",
        b"\t",
        b"\x0c",
    ]
    other = entry(name="ba9876543210")
    for _ in range(300):
        table = b"".join(chance.choices(pieces, k=chance.randrange(6)))
        both = crontab.with_block(crontab.with_block(table, other), entry(45))
        again = crontab.with_block(both, entry(30))
        assert again.count(b" keepalive scheduled ") == 2
        assert crontab.without_block(again, NAME) == crontab.with_block(table, other)
        assert crontab.without_block(crontab.without_block(again, other.name), NAME) == table


def test_a_line_of_the_users_survives_inside_a_damaged_block():
    begin, ours, _ = crontab.with_block(b"", entry()).splitlines(keepends=True)
    table = begin + b"@daily mine\n" + b"#" + ours + b"@hourly mine too\n"
    assert crontab.without_block(table, NAME) == b"@daily mine\n@hourly mine too\n"


def test_the_units_pass_systemds_validator_and_keep_their_words(tmp_path):
    given = entry(45)
    (service := tmp_path / "ours.service").write_text(systemd.service_text(given))
    (timer := tmp_path / "ours.timer").write_text(systemd.timer_text(given))
    (tmp_path / "basic.target").write_text("[Unit]\n")  # an unpacked systemd finds none of its own

    def verify(level):
        argv = [program("systemd-analyze"), "--user", "verify", service, timer]
        env = {**os.environ, "XDG_RUNTIME_DIR": str(tmp_path), "SYSTEMD_LOG_LEVEL": level}
        return subprocess.run(argv, env=env, capture_output=True, text=True)

    assert ((done := verify("warning")).returncode, done.stderr) == (0, "")
    parsed = re.search("Command Line: (.*)", verify("debug").stdout)[1]
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {parsed}"], text=True)
    # systemd takes `$$` for `$` only when it starts the command.
    assert words.replace("$$", "$").splitlines() == [
        "/bin/sh",
        "-c",
        'exec "$@"',
        "sh",
        *given.argv,
    ]
    assert "$" not in words.replace("$$", "")
    timer.write_text(systemd.timer_text(given).replace("OnCalendar=*", "OnCalendar=?"))
    assert verify("warning").returncode


def test_the_plist_passes_libplist_and_has_only_launchds_keys(tmp_path):
    (text := tmp_path / "ours.plist").write_bytes(launchd.plist(entry(90)))
    subprocess.run([program("plistutil"), "-i", text, "-o", tmp_path / "binary"], check=True)
    job = plistlib.loads((tmp_path / "binary").read_bytes(), fmt=plistlib.FMT_BINARY)
    assert {key: type(value) for key, value in job.items()} == LAUNCHD_KEYS
    assert job["ProgramArguments"] == entry().argv
    assert {tuple(sorted(when)) for when in job["StartCalendarInterval"]} == {("Hour", "Minute")}
