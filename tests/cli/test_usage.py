import json
from datetime import date, datetime

import pytest

from dexter.testing import Reply
from tests.support.command import dexter


@pytest.fixture
def ledger(agent_dir):
    """A function that writes a ledger of (UTC time, model, cost or None) requests."""

    def write(project, *requests):
        lines = [{"type": "ledger", "version": 1, "project": project}]
        for id, (time, model, cost) in enumerate(requests):
            held = {"time": int(datetime.fromisoformat(f"{time}Z").timestamp() * 1000), "pid": 1}
            held |= {"birth": "", "model": model, "purpose": "turn", "input": 9, "output": 9}
            spend = {"requests": 1, "input": 1000, "output": 10, "cacheRead": 500, "cacheWrite": 1}
            spend |= {"unpriced": 1} if cost is None else {"knownCost": cost}
            settled = {"spend": spend, "chargedTokens": 1511, "chargedCost": cost or 0}
            lines.append(
                {"type": "reserve", "id": str(id), "inputRate": 0, "outputRate": 0, **held}
            )
            lines.append({"type": "settle", "id": str(id), **settled})
        path = agent_dir / "ledger" / f"{project.strip('/')}.jsonl"
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))
        return path

    return write


@pytest.fixture
def history(ledger, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    ledger("/app", ("2026-03-01T23:00", "a/big", 1.5), ("2026-03-02T01:00", "a/big", 0.25))
    ledger("/lib", ("2026-03-02T02:00", "b/local", None))


def report(*arguments):
    return json.loads(dexter("usage", "--json", *arguments).stdout)


def test_spend_is_shown_by_day_model_and_project(history):
    assert dexter("usage").stdout.split("\n") == [
        "day         requests  input  cached  output               cost",
        "2026-03-01         1  1,001     500      10            $1.5000",
        "2026-03-02         2  2,002   1,000      20  $0.2500 + unknown",
        "",
        "model       requests  input  cached  output               cost",
        "a/big              2  2,002   1,000      20            $1.7500",
        "b/local            1  1,001     500      10            unknown",
        "",
        "project     requests  input  cached  output               cost",
        "/app               2  2,002   1,000      20            $1.7500",
        "/lib               1  1,001     500      10            unknown",
        "",
        "total              3  3,003   1,500      30  $1.7500 + unknown",
        "",
    ]


def test_by_and_since_narrow_the_report(history):
    narrowed = report("--by", "model", "--since", "2026-03-02")
    assert list(narrowed) == ["version", "total", "model"]
    assert {name: row["cost"] for name, row in narrowed["model"].items()} == {
        "a/big": 0.25,
        "b/local": None,
    }
    assert (narrowed["total"]["cost"], narrowed["total"]["knownCost"]) == (None, 0.25)


def test_days_are_local(history, monkeypatch):
    monkeypatch.setenv("TZ", "EST5")
    assert list(report()["day"]) == ["2026-03-01"]


def test_real_runs_add_up_and_a_fork_does_not_count_its_parent_twice(server, agent_dir, project):
    server.otherwise = Reply("done", input_tokens=1000, output_tokens=100)
    began = str(date.today())
    dexter("-p", "one")
    dexter("-p", "two", "--fork", *agent_dir.glob("sessions/*/*"))
    found = report()
    assert min(found["day"]) >= began and list(found["model"]) == ["scripted/model"]
    assert found["project"][str(project)]["cost"] == pytest.approx(2 * 0.0045)


def test_what_cannot_be_read_is_named_and_the_rest_is_counted(ledger):
    path = ledger("/app", ("2026-03-01T12:00", "a/big", 1))
    whole = path.read_text()
    path.write_text(whole + whole.replace('"time": ', '"time": 9999') + '{"type":"res\0\0')
    path.with_name("later.jsonl").write_text(whole.replace('"version": 1', '"version": 2'))
    path.with_name("folder.jsonl").mkdir()
    done = dexter("usage", "--json")
    assert json.loads(done.stdout)["total"]["cost"] == 1
    assert "later.jsonl is from a later Dexter" in done.stderr and "folder.jsonl" in done.stderr
    assert f"Skipped 2 damaged line(s) of {path}." in done.stderr


def test_without_spend_it_says_so():
    assert dexter("usage").stdout == "Nothing was spent.\n"


@pytest.mark.parametrize("arguments", [["--since", "01/02/2026"], ["--by", "week"]])
def test_a_bad_argument_is_one_line_and_exit_code_2(arguments):
    done = dexter("usage", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert arguments[0] in done.stderr
