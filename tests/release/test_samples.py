"""What a release stored opens, whole. Each test thaws the sample that it is marked with, once for
each release that has one; `take_samples.py` shows how it came about."""

import json
import re
from pathlib import Path

import pytest

import dexter as sdk
from dexter.agent.session.log import SessionLog
from dexter.autonomy.build.prompts import instructions
from dexter.autonomy.cron.jobs import Jobs
from dexter.autonomy.trail import reading
from dexter.extensions.learning.store import Heals
from dexter.extensions.memory.store import MemoryFile
from dexter.frontends.tui.colours import parse_colour
from dexter.frontends.tui.editor.history import History
from dexter.frontends.tui.keymap import load_keymap
from dexter.frontends.tui.theme import load_theme
from dexter.runtime.remote import Remote
from dexter.swarm.cluster.client import tickets
from dexter.swarm.cluster.messages import Parcel
from dexter.swarm.cluster.transfer.courier import Courier
from dexter.swarm.cluster.transfer.depot import Depot
from dexter.swarm.roles import Roles
from dexter.swarm.worktrees.worktree import sweep
from dexter.system import services
from dexter.system.paths import Place
from tests.release import freezing
from tests.support import builds, evals, keychain, roadmaps, vortices
from tests.support.command import dexter, json_lines
from tests.support.fanouts import resume, statuses
from tests.support.repos import git
from tests.support.rewinds import Rewinds
from tests.support.sessions import fresh
from tests.support.supervised import put_aside, saved
from tests.support.swarms import prompt_of
from tests.support.tool_calls import calling
from tests.support.users import User

SAMPLES = sorted(freezing.FOLDER.glob("*/*.txt"))
WITHOUT_A_SAMPLE = {
    Place.CATALOG: "a cache: one that cannot be read gives way to the catalog that ships",
    Place.CACHE: "a cache",
    Place.TROVE: "a cache",
    Place.LOCAL_MODELS: "a cache, in llama.cpp's format",
    Place.SPILL: "plain text and images, which no code of ours parses",
    Place.MCP_LOGS: "plain text for people",
    Place.DEBUG_LOG: "plain text for people",
    Place.LOCKS: "empty files",
    Place.BROWSER: "Chromium's own",
}
_opened = set()


def opens(*names):
    chosen = [path for path in SAMPLES if path.stem in names]
    ids = [f"{path.parent.name}-{path.stem}" for path in chosen]
    assert {path.stem for path in chosen} == set(names), "run `make release-samples`"
    _opened.update(chosen)
    return pytest.mark.parametrize("sample", chosen, ids=ids, indirect=True)


@pytest.fixture
def sample(request, tmp_path, server):
    """A function that reads a file of what Dexter gave at the time."""
    freezing.thaw(request.param, top := tmp_path.resolve(), freezing.blanks(top, server))
    return lambda name: json.loads((top / f"{name}.json").read_text())


def assert_holds(now, then, where="it"):
    """A later release may add fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        for name, value in then.items():
            assert name in now, f"{where} has lost {name}"
            assert_holds(now[name], value, f"{where}.{name}")
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for number, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{number}]")
    else:
        assert now == (pytest.approx(then) if isinstance(then, float) else then), where


def test_every_place_has_a_sample_or_a_reason():
    text = "".join(path.read_text("utf-8") for path in SAMPLES)
    stored = set(re.findall(r"^== \S+ \d+ home/\.dexter/agent/(.*)", text, re.M))
    sampled = {place for place in Place if any(p.startswith(place.value[0]) for p in stored)}
    assert set(Place) - sampled == set(WITHOUT_A_SAMPLE), (
        "Have take_samples.py write to the new place and open it here, or say why it needs none."
    )


def test_every_sample_is_opened():
    assert _opened == set(SAMPLES)


@pytest.mark.parametrize(
    "sample",
    [path for path in SAMPLES if " --json" in path.read_text("utf-8").partition("printed.json")[2]],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
    indirect=True,
)
def test_commands_print_what_they_printed_then(sample):
    assert sample("printed")
    for words, then in sample("printed").items():
        done = dexter(*words.split())
        assert (done.returncode, done.stderr) == (0, "")
        now = json_lines(done.stdout)
        for report in (*now, *then):  # commits of one second come in any order
            report.get("nodes", []).sort(key=lambda node: node["commit"])
        assert_holds(now, then, words)


@opens("session")
async def test_a_session_goes_on_with_all_that_the_model_knew(sample, server):
    async with calling(server, continue_latest=True, ui=User("Keep")) as model:
        assert "only reading" in await model.error("write", path="b.txt", content=""), "/plan"
        assert model.session.model == "dexter/auto"
    then = sample("sent")
    assert server.requests[0].json["messages"][1 : len(then) + 1] == then
    (child,) = Place.SUBAGENTS.path.glob("*/*.jsonl")
    async with sdk.open_session(sdk.Options(session=child)) as session:
        assert session.messages[-1].content[0].text == "Seven boats."


@opens("session")
async def test_checkpoints_undo_a_rewind_and_go_back_to_the_start(sample, project):
    (path,) = Place.SESSIONS.path.glob("*/*.jsonl")
    rewinds = Rewinds(project, SessionLog.resume(path))
    for step, text in [("undo", "before\n"), ("undo", "after\n"), ("rewind", "before\n")]:
        await getattr(rewinds, step)()
        assert Path("a.txt").read_text() == text
    await rewinds.checkpoints.close()
    rewinds.log.close()


@opens("learning")
async def test_what_was_learnt_reaches_the_model(sample, server, project):
    prompt, warnings = await fresh(server)
    assert warnings == ""
    for fact in ("Staging is slow.", "Deploys need a tag.", "Prefers tabs.", "Ships off", "- ship"):
        assert fact in prompt
    assert "Reach the harbour." in json.dumps(server.requests[-1].json)
    assert all(MemoryFile(target, project).read().trusted for target in ("memory", "user"))
    (heal,) = Heals(project).read().values()
    assert (heal.command, heal.remedy, heal.worked) == ("sh verify.sh", "Turn on", 1)


@opens("learning")
def test_cron_jobs_typed_prompts_and_remotes(sample, project):
    job = Jobs(project).get("1")
    assert (job.schedule, job.prompt, job.check) == ("0 0 29 2 *", "Mend it", "sh verify.sh")
    assert job.paused
    assert History().prompts == ["second\nprompt", "first prompt"]
    (folder,) = Place.REMOTES.path.iterdir()
    assert str(remote := Remote.behind(folder)) == "user@example.invalid:/srv/app"
    assert remote.stand_in() == folder.resolve()


@opens("credentials")
async def test_keys_and_secrets_from_files_and_the_keychain(sample, server, monkeypatch):
    keychain.install(monkeypatch)
    rows = json.loads(Place.MODELS.path.read_text())["providers"]
    keyless = {name: value for name, value in rows["scripted"].items() if name != "apiKey"}
    Place.MODELS.path.write_text(json.dumps({"providers": {"openai": keyless, "groq": keyless}}))
    for provider, place in [("openai", "file"), ("groq", "keychain")]:
        async with calling(server, model=f"{provider}/model", permissions="unrestricted") as model:
            name = f"IN_{place.upper()}"
            await model.ok("bash", command=f'printf %s "${name}" > got', secrets=[name])
        assert server.requests[-1].headers["authorization"] == f"Bearer sample-key-in-a-{place}"
        assert Path("got").read_text() == f"sample-secret-in-a-{place}"


@opens("mcp")
async def test_mcp_servers_and_their_logins(sample):
    from dexter.extensions.mcp.entry import checked
    from dexter.extensions.mcp.logins import bare_auth
    from dexter.runtime.mcp_servers import Declared, entries_in

    entries = entries_in(file := Place.MCP.path)
    far, near = (
        checked(name, Declared(entry=entries[name], file=file)) for name in ("far", "near")
    )
    assert (near.command, list(near.args), near.env) == (
        "sample-server",
        ["--quiet"],
        {"DEPTH": "3"},
    )
    tokens = await bare_auth("far", far).get_tokens()
    assert [f"Bearer {tokens.access_token}"] == sample("tokens")


@opens("customising")
async def test_the_users_own_files_packages_and_trust(sample, server, project):
    prompt, warnings = await fresh(server)
    assert prompt.startswith("You keep a lighthouse.") and "Answer briefly." in prompt
    assert (set(re.findall("- (chart|moor|sink):", prompt)), warnings) == ({"chart", "moor"}, "")
    async with sdk.open_session() as session:
        assert (await session.prompt("/own")).answer == "From the user."
        assert (await session.prompt("/near")).answer == "From the project."
        server.script("Hello.")
        await session.prompt("/greet all")
    assert prompt_of(server.requests[-1]).strip() == "Greet all."
    pilot = Roles(None, pytest.fail).cast(sdk.Task("Go.", agent="pilot"))
    assert list(pilot.tools) == ["read", "ls"]
    assert load_keymap(pytest.fail).keys["app.interrupt"] == ["ctrl+q"]
    assert load_theme("sea", light=False).colours["accent"] == parse_colour("#003366")
    assert instructions(project)["plan"] == "Plan in one page."


@opens("service")
def test_the_record_of_a_service(sample, monkeypatch):
    then = json.loads((Place.SERVICES.path / "sample.json").read_text())
    monkeypatch.setattr("dexter.system.pids.birth", {then["pid"]: then["birth"]}.get)
    assert services.find("sample").details == {"model": "small"}


@opens("build")
def test_a_build_goes_on_from_an_earlier_stage(sample, server):
    (trail,) = (each for each in reading.summaries() if each.records > 1)
    work = reading.work(trail.id)
    assert_holds(trail.closed.report, sample("report"))
    assert (len(work.commits), work.agents[0].started.stage) == (trail.records, "clarify")
    assert (
        sum(agent.ended.usage.input for agent in work.agents) == sample("report")["usage"]["input"]
    )
    assert dexter("timeline", "jump", "implement:1").returncode == 0
    server.otherwise = builder = builds.Builder("alpha")
    done = builds.build("--no-sandbox")
    assert (done.statuses, builder.steps()) == ({"alpha": "proven"}, ["verify", "learnings"])
    assert builds.checkpoints() == builds.undisturbed(1)
    assert done.report["usage"]["input"] > sample("report")["usage"]["input"]


@opens("keepalive")
def test_a_killed_keepalive_shows_its_state_and_goes_on(sample, server):
    (status,) = json.loads(dexter("keepalive", "status", "--all", "--json").stdout)["repositories"]
    schedule = {
        "scheduler": "cron",
        "everyMinutes": 45,
        "arguments": ["--worktree", "--no-sandbox"],
    }
    then = {
        "schedule": schedule,
        "pausedBy": [str(Place.PAUSE.path)],
        "heartbeat": {"loop": "keepalive"},
        "guards": {"check": "sh check.sh", "caps": {"maxWorkersPerHour": 1000}},
        "records": [{"event": "started"}, {"event": "done", "item": "a: make the file"}],
    }
    assert_holds(status, then)
    assert dexter("keepalive", "resume", "--all").returncode == 0
    server.otherwise = worker = roadmaps.Worker()
    done = roadmaps.keepalive("--check", "sh check.sh")
    assert (done.returncode, worker.names) == (0, ["b"]), done.stderr
    assert [item["status"] for item in done.report["items"]] == ["done", "done"]
    assert done.report["run"] == status["records"][0]["run"]
    assert (put_aside("notes.log") or {Path("notes.log").read_text().strip()}) == {"kept"}
    assert saved("b.txt") == {"ok"}


@opens("vortex")
def test_a_vortex_goes_on_from_its_log(sample, server):
    server.otherwise = improver = vortices.Improver(None, None, vortices.scoring(9))
    done = vortices.vortex(*vortices.EVAL, "--iterations", 3, "--eval-runs", 2)
    assert list(improver.prompts) == [3], done.stderr
    assert_holds(done.report["points"][:3], sample("report")["points"])
    assert done.report["points"][-1]["score"] == 9
    vortices.assert_log_agrees_with_git()


@opens("fanout")
def test_a_fanout_runs_only_what_had_failed(sample, server):
    server.script("At last.")
    _, report = resume((then := sample("report"))["run"])
    assert (statuses(report), report["tasks"][2]["answer"]) == (["done"] * 3, "At last.")
    assert_holds(report["tasks"][:2], then["tasks"][:2])


@opens("worktree")
async def test_the_work_in_an_abandoned_worktree_is_saved(sample):
    (told,) = await sweep()
    assert git("show", f"{told.split()[-1].rstrip('.')}:half.txt") == "half"


@opens("cluster")
async def test_a_ticket_leads_to_its_shipment_its_parcel_and_the_half_applied_plan(sample, project):
    (run,) = Place.RUNS.path.glob("*.jsonl")
    (ticket,) = tickets.of(run.stem.rpartition("_")[2])
    ticket.close()
    shipment, depot = ticket.facts.shipment, Depot()
    async with depot.open(shipment) as copy:
        assert (task := copy.task(0)).prompt == "work"
        assert Path(task.cwd, "README.md").read_text() == "A project\n"
    await depot.tidy(0)
    commits = git("for-each-ref", "--format=%(objectname)", cwd=shipment.url).split()
    (parcel,) = (Parcel(commit=commit) for commit in commits if commit != shipment.commit)
    courier = await Courier.at(project, ticket.facts.url)
    delivery = await courier.receive(shipment, sdk.Task("work"), parcel, project.parent / "got")
    assert (delivery.result.answer, delivery.result.branch) == ("Made it.", None)
    assert "Made it." in delivery.result.transcript.read_text() and delivery.ledger
    assert Path("made.txt").read_text() == "made\n"


@opens("eval")
def test_an_eval_gives_its_report_again_and_its_tasks_still_hold(sample):
    then = sample("report")
    assert_holds(evals.evaluate("--resume", then["run"]).report, then)
    assert dexter("eval", "--prove", "--suite", "suite", "--no-sandbox").returncode == 0
