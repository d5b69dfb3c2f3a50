import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from dexter.system import pids, services
from dexter.system.errors import DexterError, InputError
from tests.support.waiting import wait_until

ENV = {"PATH": os.defpath}


@pytest.fixture(autouse=True)
def record(agent_dir):
    yield agent_dir / "services" / "test.json"
    services.stop("test")


def start(script="exec sleep 300", env=ENV):
    with services.starting("test", ["sh", "-c", script], env, {"url": "here"}) as service:
        return service


def log():
    return services.log_path("test").read_text()


def in_another_process(body):
    opening = "import os\nfrom dexter.system import services\n"
    return subprocess.run([sys.executable, "-c", opening + body], capture_output=True, text=True)


def test_a_service_outlives_its_starter_and_holds_none_of_its_pipes():
    in_another_process("with services.starting('test', ['sleep', '300'], os.environ, {}): pass")
    service = services.find("test")
    assert os.getsid(service.pid) == service.pid
    assert services.stop("test") == service
    assert not service.alive


def test_it_gets_only_the_given_environment_and_logs_both_streams_in_private(monkeypatch, record):
    monkeypatch.setenv("OURS", "secret")
    start('echo "[$OURS$GIVEN]"; echo oops >&2; exec sleep 300', ENV | {"GIVEN": "yes"})
    wait_until(lambda: log() == "[yes]\noops\n")
    assert {path.stat().st_mode & 0o777 for path in record.parent.iterdir()} == {0o600}


def test_stop_ends_the_children_too_and_removes_the_record(record):
    service = start("sleep 300 & echo ready; wait")
    wait_until(log)
    assert len(pids.members(service.pid)) == 2
    services.stop("test")
    assert (pids.members(service.pid), record.exists()) == ([], False)
    assert services.stop("test") is None


def test_stop_asks_first_and_then_kills(monkeypatch):
    start("trap 'echo bye; exit' TERM; echo ready; sleep 300 & wait")
    wait_until(log)
    services.stop("test")
    assert "bye" in log()
    monkeypatch.setattr(services, "STOP_GRACE_SECONDS", 0.05)
    deaf = start("trap '' TERM; echo ready; exec sleep 300")
    wait_until(log)
    services.stop("test")
    assert not deaf.alive


def test_of_several_starts_at_once_one_wins_and_the_losers_leave_it_alone():
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(start) for _ in range(4)]
    (winner,) = [one.result() for one in tries if not isinstance(one.exception(), DexterError)]
    assert services.find("test") == winner


@pytest.mark.parametrize("error", [DexterError, KeyboardInterrupt])
def test_an_error_while_it_starts_leaves_nothing(record, error):
    with pytest.raises(error), services.starting("test", ["sleep", "300"], ENV, {}) as service:
        raise error
    assert (service.alive, record.exists()) == (False, False)


def test_a_failed_start_leaves_its_successor_alone():
    with pytest.raises(DexterError), services.starting("test", ["true"], ENV, {}) as first:
        wait_until(lambda: not first.alive)
        second = start()
        raise DexterError
    assert services.find("test") == second


def test_it_never_runs_if_its_starter_dies_before_the_record_is_written(project):
    done = in_another_process(
        "def die(path, data):\n"
        "    print(data.decode(), flush=True)\n"
        "    os.kill(os.getpid(), 9)\n"
        "services.replace_file = die\n"
        f"with services.starting('test', ['touch', '{project}/ran'], os.environ, {{}}): pass"
    )
    wait_until(lambda: not pids.birth(json.loads(done.stdout)["pid"]))
    assert not (project / "ran").exists()


def test_one_that_died_is_not_found_and_can_start_again():
    os.kill(start().pid, signal.SIGKILL)
    wait_until(lambda: not services.find("test"))
    assert start().alive


def test_a_later_process_with_the_same_id_is_never_signalled(record):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other:
        record.parent.mkdir()
        record.write_text(json.dumps({"version": 1, "pid": other.pid, "birth": "0", "details": {}}))
        assert services.stop("test") is None
    assert other.returncode == 0


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b'{"pid": "x"}', b"\xff\0"])
def test_a_damaged_record_blocks_nothing(record, content):
    record.parent.mkdir()
    record.write_bytes(content)
    assert services.find("test") is None
    assert start() == services.find("test")


def test_the_record_of_a_later_version_is_neither_replaced_nor_removed(record):
    record.parent.mkdir()
    record.write_text('{"version": 2}')
    for change in (start, partial(services.stop, "test"), partial(services.discard, "test")):
        with pytest.raises(InputError, match="from a later Dexter"):
            change()
    assert record.read_text() == '{"version": 2}'
    record.unlink()
