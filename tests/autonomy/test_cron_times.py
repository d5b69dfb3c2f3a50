import random
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from dexter import InputError
from dexter.autonomy.cron import times

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


@pytest.fixture
def zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()


def following(schedule, start, count):
    moment, found = datetime.fromisoformat(start).timestamp(), []
    for _ in range(count):
        moment = times.after(schedule, moment)
        found.append(time.strftime("%d %H:%M %Z", time.localtime(moment)))
    return ", ".join(found)


@pytest.mark.parametrize(
    ("schedule", "start", "expected"),
    [
        ("30 2 * * *", "2026-03-28T12:00", "29 03:30 CEST, 30 02:30 CEST"),
        ("30 2,3 * * *", "2026-03-28T12:00", "29 03:30 CEST, 30 02:30 CEST"),
        ("30 2 * * *", "2026-10-24T12:00", "25 02:30 CEST, 26 02:30 CET"),
        ("30 2 * * *", "2026-10-25T02:10+01:00", "26 02:30 CET"),
        ("*/30 * * * *", "2026-03-29T01:10", "29 01:30 CET, 29 03:00 CEST, 29 03:30 CEST"),
        ("0 * * * *", "2026-10-25T01:10", "25 02:00 CEST, 25 02:00 CET, 25 03:00 CET"),
    ],
)
def test_a_change_of_the_clock_neither_drops_nor_doubles_a_run(zone, schedule, start, expected):
    zone(BERLIN)
    assert following(schedule, start, expected.count(",") + 1) == expected


@pytest.mark.parametrize("name", ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_frequent_schedules_agree_with_cronsim_s_own_reckoning_of_zones(zone, name):
    zone(name)
    chance = random.Random(7)
    for _ in range(150):
        day = chance.choice(["03-08", "04-05", "10-04", "11-01"])
        moment = datetime.fromisoformat(f"2026-{day}").timestamp() + chance.randrange(5 * 3600)
        schedule = f"*/{chance.choice([5, 10, 15, 30])} * * * *"
        theirs = next(CronSim(schedule, datetime.fromtimestamp(moment, ZoneInfo(name))))
        assert times.after(schedule, moment) == theirs.timestamp()


@pytest.mark.parametrize("bad", ["", "* * * * * *", "61 * * * *", "0 0 30 2 *", "@reboot"])
def test_what_never_comes_is_refused(bad):
    with pytest.raises(InputError, match="is no schedule"):
        times.normal(bad)
