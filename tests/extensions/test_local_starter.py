"""Building the starter model, from a tiny checkpoint on a stand-in for the Hub."""

import os
import shutil
import signal

import gguf
import numpy as np
import pytest

from dexter.extensions.local import SERVICE, starter
from dexter.system import services
from tests.support import tiny_model
from tests.support.command import dexter, start
from tests.support.local_models import hub, served, tiny  # noqa: F401
from tests.support.waiting import wait_until

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def checkpoint(hub):
    hub.repos[starter.REPO] = tiny_model.checkpoint()


def kept(agent_dir):
    """Every model file in the home folder, whole or not."""
    files = (path for path in agent_dir.parents[1].rglob("*") if path.is_file())
    return [path for path in files if path.suffix == ".incomplete" or path.stat().st_size > 20_000]


def test_it_is_built_once_and_only_the_result_is_kept(hub, agent_dir):
    starter.path().parent.mkdir()
    starter.path().with_name("starter-0badf00d.gguf").write_bytes(bytes(30_000))  # an older build
    done = dexter("local", "start")
    assert done.stdout.startswith("local/starter is running")
    assert "only a taste" in done.stderr
    assert served("/props")["default_generation_settings"]["params"]["temperature"] == 0
    assert kept(agent_dir) == [starter.path()]
    services.stop(SERVICE)
    hub.repos.clear()
    again = dexter("local", "start", "starter")
    assert (again.returncode, "only a taste" in again.stderr) == (0, True)


def test_the_template_shows_tools_calls_and_results(tiny):
    dexter("local", "start", tiny)
    calls = [
        {"id": n, "type": "function", "function": {"name": "ls", "arguments": f'{{"path": "{n}"}}'}}
        for n in "ab"
    ]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Look."},
        {"role": "assistant", "content": None, "tool_calls": calls},
        *({"role": "tool", "tool_call_id": n, "content": f"in {n}"} for n in "ab"),
    ]
    tool = {"name": "ls", "description": "Lists.", "parameters": {"type": "object"}}
    tools = [{"type": "function", "function": tool}]
    prompt = served("/apply-template", {"messages": messages, "tools": tools})["prompt"]
    system, user, reply, results, opening = prompt.split("<|im_end|>\n")
    assert ("Be brief." in system, '"description": "Lists."' in system) == (True, True)
    assert (user, opening) == ("<|im_start|>user\nLook.", "<|im_start|>assistant\n")
    assert reply == (
        '<|im_start|>assistant\n<tool_call>[{"name": "ls", "arguments": {"path": "a"}}, '
        '{"name": "ls", "arguments": {"path": "b"}}]</tool_call>'
    )
    assert results.index("in a") < results.index("in b")


def test_conversion_keeps_the_weights_and_pairs_the_rotary_rows(tiny):
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(tiny).tensors}
    weights = tiny_model.weights()
    one_head = [row + half for row in range(16) for half in (0, 16)]
    for name, original, rows in [
        ("output_norm", "norm", ...),
        ("blk.0.attn_v", "layers.0.self_attn.v_proj", ...),
        ("blk.0.attn_k", "layers.0.self_attn.k_proj", one_head),
        ("blk.0.attn_q", "layers.0.self_attn.q_proj", one_head + [32 + r for r in one_head]),
    ]:
        tensor = tensors[f"{name}.weight"]
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        np.testing.assert_allclose(values, weights[f"model.{original}.weight"][rows], atol=0.005)


def test_room_is_needed_for_the_checkpoint_and_the_result_together(hub, agent_dir):
    hub.claimed_sizes["model.safetensors"] = int(shutil.disk_usage(agent_dir).free * 0.9)
    done = dexter("local", "start")
    assert (done.returncode, hub.downloads) == (1, [])
    assert "is free; make room" in done.stderr


def test_a_failed_conversion_leaves_no_model(hub, agent_dir):
    files = hub.repos[starter.REPO]
    files["model.safetensors"] = files["model.safetensors"][:-100]
    assert dexter("local", "start").returncode == 1
    assert os.listdir(agent_dir / "local-models") == []


def test_an_interrupted_download_leaves_nothing_and_a_rival_is_told_to_wait(hub, agent_dir):
    hub.stalled.add("model.safetensors")
    patient = {"env": os.environ | {"HF_HUB_DOWNLOAD_TIMEOUT": "100"}}
    with start("local", "start", **patient) as process:
        wait_until(lambda: "model.safetensors" in hub.downloads and kept(agent_dir))
        rival = dexter("local", "start")
        process.terminate()
    assert (rival.returncode, "wait for it" in rival.stderr) == (1, True)
    assert (process.returncode, kept(agent_dir)) == (128 + signal.SIGTERM, [])


def test_what_a_killed_build_left_is_cleared_by_the_next(hub, agent_dir):
    hub.stalled.add("model.safetensors")
    with start("local", "start") as process:
        wait_until(lambda: "model.safetensors" in hub.downloads and kept(agent_dir))
        process.kill()
    assert not starter.path().exists()
    hub.stalled.clear()
    assert dexter("local", "start").returncode == 0
    assert kept(agent_dir) == [starter.path()]
