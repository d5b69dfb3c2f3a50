import json
import os
import signal

import pytest

from tests.support.flows import Held, answered, words
from tests.support.repos import commit, git
from tests.support.swarms import bash, prompt_of, tree_of
from tests.support.waiting import wait_until


@pytest.mark.long
def test_the_user_works_beside_a_job_that_goes_on_after_a_kill(tui, server, project, agent_dir):
    commit(project, {"a.txt": "bad\n"})
    server.script(bash("echo 1 > a.txt"), "Done.", bash("echo 2 > a.txt"), held := Held("Late."))
    pane = tui()
    answered(pane, "/cron add @monthly Mend it --check grep . a.txt; grep -q ok a.txt", "is added")
    pane.send("/cron run 1")
    held.reached()
    pane.wait_for("job 1: attempt 2 of 5")
    server.script("Here for you.")
    answered(pane, "Hello.", "Here for you.")
    pid = json.loads(next(agent_dir.glob("loops/*/heartbeat.json")).read_text())["pid"]
    assert pid in tree_of(int(pane.show("pane_pid")))
    os.kill(pid, signal.SIGKILL)
    held.release()

    server.script(bash("grep -q 1 a.txt && echo ok > a.txt"), "Mended.")
    pane = tui()
    wait_until(lambda: "dexter timeline promote dex/cron-1-" in words(pane.everything()))
    assert "passed its check at attempt 2" in words(pane.everything())
    pane.wait_for(lambda screen: "$0.00" in screen and "$0.0000" not in screen)
    assert "<output>\n1\n</output>" in prompt_of(server.requests[-1])
    assert "+2" in git("log", "-p", "--glob=refs/dexter/saved/*").split()
