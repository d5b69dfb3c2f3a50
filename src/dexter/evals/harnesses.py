"""How each harness is started in a throw-away home, with the relay as its only provider."""

import sys
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.ai.model import Model, ThinkingLevel
from dexter.ai.wire import PROTOCOLS
from dexter.swarm.lanes import claude, codex, pi
from dexter.system import jsontext
from dexter.system.files import replace_file
from dexter.system.jsontext import JsonObject
from dexter.system.paths import AGENT_DIR_IN_HOME

PLACEHOLDER_KEY = "placeholder"
"""The relay knows a trial by its address, and adds the real key."""
_NOT_FOR_PI = ("ollama-chat", "bedrock-converse-stream", "google-vertex", "openai-codex-responses")
"""It lacks the first, and finds its own address or account for the others."""


class Seat(Struct, frozen=True):
    """A model that a contestant may ask."""

    model: Model
    thinking: ThinkingLevel
    lane: str = ""
    """Its lane of `dexter/auto`."""


class Launch(Struct, frozen=True):
    argv: list[str]
    variables: dict[str, str] = {}


class Harness(Struct, frozen=True, kw_only=True):
    launch: Callable[[list[Seat], Path], Launch]
    """From the models, at the relay's addresses, and the home in which it writes its settings."""
    protocols: tuple[str, ...] = PROTOCOLS
    """It asks in the first if the model's own is not among them."""
    package: str = ""
    """On npm. Dexter has none."""
    takes_goal: bool = False
    """The prompt is its `GOAL.md`, and its exit code is its claim."""


def _write_models(folder: Path, seats: list[Seat]) -> None:
    """Providers keep their names, by which both programs know their differences."""
    providers: JsonObject = {}
    for model in (seat.model for seat in seats):
        shared = {"api": model.api, "baseUrl": model.base_url, "apiKey": PLACEHOLDER_KEY}
        provider = providers.setdefault(model.provider, shared | {"models": []})
        row = msgspec.to_builtins(model) | {"name": model.name or model.id, "headers": {}}
        # pi would send an empty routing as `provider: {}`, to servers that know no such field.
        row["compat"] = {name: v for name, v in row["compat"].items() if v not in (None, {})}
        del row["cost"], row["provider"]  # the relay does the accounts
        provider["models"].append(row)
    replace_file(folder / "models.json", jsontext.encode({"providers": providers}))


def _dexter_as(*command: str) -> Callable[[list[Seat], Path], Launch]:
    def launch(seats: list[Seat], home: Path) -> Launch:
        _write_models(home / AGENT_DIR_IN_HOME, seats)
        lanes = {
            f"DEXTER_{s.lane.upper()}_MODEL": f"{s.model}:{s.thinking}" for s in seats if s.lane
        }
        model = "dexter/auto" if lanes else str(seats[0].model)
        chosen = ("--model", model, "--thinking", seats[0].thinking)
        unguarded = ("--no-sandbox", "--permissions", "unrestricted")
        return Launch([sys.executable, "-P", "-m", "dexter", *command, *chosen, *unguarded], lanes)

    return launch


def _pi(seats: list[Seat], home: Path) -> Launch:
    _write_models(home / ".pi/agent", seats)
    model, thinking = seats[0].model, seats[0].thinking
    chosen = ("--provider", model.provider, "--model", model.id, "--thinking", thinking)
    quiet = {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}
    return Launch(["pi", "--print", *chosen], quiet)


def _codex(seats: list[Seat], home: Path) -> Launch:
    model, thinking = seats[0].model, seats[0].thinking
    config = {
        "model_provider": "relay",
        "model_providers.relay.name": "relay",
        "model_providers.relay.base_url": model.base_url,
        "model_providers.relay.wire_api": "responses",
        "model_context_window": model.context_window,
        **(
            {"model_reasoning_effort": codex.EFFORTS.get(thinking, thinking)}
            if model.reasoning
            else {}
        ),
        "approval_policy": "never",
        "web_search": "disabled",
        "otel.metrics_exporter": "none",
        **dict.fromkeys(("check_for_update_on_startup", "analytics.enabled"), False),
        **dict.fromkeys(("features.plugins", "features.remote_plugin", "features.apps"), False),
    }
    lines = (f"{key} = {jsontext.dumps(value)}\n" for key, value in config.items())
    replace_file(home / ".codex/config.toml", "".join(lines).encode())
    return Launch(["codex", "exec", "--sandbox=danger-full-access", f"--model={model.id}"])


def _claude(seats: list[Seat], home: Path) -> Launch:
    model, thinking = seats[0].model, seats[0].thinking
    effort = claude.EFFORTS.get(thinking, thinking)
    variables = {
        "ANTHROPIC_BASE_URL": model.base_url,
        "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(model.max_tokens),
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(model.context_window),  # for models it does not know
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "IS_SANDBOX": "1",  # or it refuses root this mode
        **({"MAX_THINKING_TOKENS": "0"} if thinking == "off" else {}),
    }
    argv = ["claude", "--print", "--permission-mode=bypassPermissions", f"--model={model.id}"]
    argv += ["--disallowed-tools=WebSearch", *[f"--effort={effort}"] * model.reasoning]
    return Launch(argv, variables)


HARNESSES = {
    "dexter": Harness(launch=_dexter_as("--print")),
    "dexter build": Harness(launch=_dexter_as("build", "--auto"), takes_goal=True),
    "pi": Harness(
        launch=_pi,
        protocols=tuple(api for api in PROTOCOLS if api not in _NOT_FOR_PI),
        package=pi.LANE.package,
    ),
    "codex": Harness(launch=_codex, protocols=("openai-responses",), package=codex.LANE.package),
    "claude": Harness(
        launch=_claude, protocols=("anthropic-messages",), package=claude.LANE.package
    ),
}
