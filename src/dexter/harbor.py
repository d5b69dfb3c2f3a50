"""Dexter as an agent of Harbor: `harbor run --agent dexter.harbor:Dexter`.

Only Harbor imports this module, on its own machine. The work is done in the task's container.
"""

import asyncio
import base64
import hashlib
import io
import json
import shlex
import tempfile
import zipfile
from collections.abc import Callable
from datetime import date
from functools import cache
from importlib import metadata, resources
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar

from harbor.agents.agent_auth_resolution import (
    ModelConnectionSpec,
    ProviderAccess,
    ResolvedModelConnection,
)
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed import base
from harbor.agents.options import Cli, InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext, ModelUsage
from pydantic import Field

from dexter.ai import catalog
from dexter.guard import history
from dexter.guard.spend import Spend
from dexter.system.documents import parse_document
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

__all__ = ["Dexter"]

_DEFAULT_DOLLARS = 5
_STOP_SECONDS = 10
_UV_INSTALLER = "https://astral.sh/uv/0.14.0/install.sh"
_PYTHONS = ">=3.11,<3.15"
_HOME = PurePosixPath("/installed-agent/dexter")
"""Dexter's Python and its agent folder, in the container."""
_KEY = "DEXTER_HARBOR_KEY"
_LOGGED = [place.value[0] for place in (Place.LEDGERS, Place.SESSIONS, Place.SUBAGENTS)]
_CIRCUMSTANCES = (
    "Nobody can answer questions. Your background jobs end when you finish, so start whatever "
    "must keep running after that with `setsid -f COMMAND </dev/null >LOG 2>&1`."
)


class _Options(InstalledAgentOptions):
    max_cost: Annotated[float | None, Cli("--max-cost")] = Field(
        None, description=f"US dollars. {_DEFAULT_DOLLARS} unless max_tokens is given."
    )
    max_tokens: Annotated[str | None, Cli("--max-tokens")] = Field(
        None, description="Input and output together, such as 2m."
    )
    max_turns: Annotated[int | None, Cli("--max-turns")] = Field(
        None, description="Replies of the model."
    )
    reasoning_effort: Annotated[str | None, Cli("--thinking")] = Field(
        None, description="A level of --thinking."
    )


class Dexter(base.BaseInstalledAgent):
    """Copies the Dexter that is installed beside Harbor into the container, and runs it there."""

    options_model = _Options
    capabilities = AgentCapabilities(
        base_url=True, native_config=True, reasoning_effort=True, skills=True, mcp_servers=True
    )
    MODEL_CONNECTION = ModelConnectionSpec()
    # Harbor gives these no score, since they are no fault of the agent's.
    ERROR_PATTERNS: ClassVar = [
        base.ErrorPattern(r"dexter: HTTP 40[13]", base.AgentAuthenticationError),
        base.ErrorPattern(r"dexter: HTTP 402", base.ApiUsageLimitError),
        base.ErrorPattern(r"dexter: HTTP 429", base.ApiRateLimitError),
        base.ErrorPattern(r"dexter: HTTP 5\d\d", base.ApiInternalServerError),
        base.ErrorPattern(r"dexter: The request to \S+ failed", base.NetworkConnectionError),
    ]

    @staticmethod
    def name() -> str:
        return "dexter"

    @staticmethod
    def _parse_model_name_for_connection(model_name: str, **_: Any) -> tuple[str, str]:
        """Harbor would ask LiteLLM, whose names for providers are not ours."""
        provider, _slash, model = model_name.partition("/")
        if not (provider and model):
            raise ValueError("Dexter needs --model PROVIDER/ID; see `dexter --list-models`.")
        return provider, model

    @classmethod
    def resolve_model_connection_for_execution(
        cls, model_name: str | None, resolve_env: Callable[..., Any], **options: Any
    ) -> ResolvedModelConnection:
        """Tell Harbor the provider's key variables, and the host that a closed task must reach."""
        name, _ = cls._parse_model_name_for_connection(model_name or "")
        written = _providers((options.get("kwargs") or {}).get("config")).get(name, {})
        row = catalog.provider_rows().get(name, {}) | written
        address = row.get("baseUrl", "")
        options["spec"] = ModelConnectionSpec(
            agent_provider_access=ProviderAccess(row.get("env", [])),
            base_url_overrides={(name, None): None if "{" in address else address or None},
        )
        return super().resolve_model_connection_for_execution(model_name, resolve_env, **options)

    def get_version_command(self) -> str:
        return shlex.join([*self._program(), "--version"])

    async def install(self, environment: BaseEnvironment) -> None:
        name, content = _wheel()
        if self.version() not in (None, name.split("-")[1]):
            raise ValueError("The container gets the Dexter beside Harbor; install that version.")
        await self._send(environment, {name: content})
        script = ["set -e", f"cd {_HOME}", f"PATH={_HOME}/uv:$PATH"]
        if (await environment.exec("command -v uv")).return_code:
            await self.ensure_system_dependencies(environment, ("curl", "ca_certificates", "tar"))
            script.append(f"curl -fsSL {_UV_INSTALLER} | UV_UNMANAGED_INSTALL={_HOME}/uv sh")
        script += [
            f"export UV_PYTHON_INSTALL_DIR={_HOME}/python UV_NO_CACHE=1",
            f"uv venv --quiet --python '{_PYTHONS}' venv",
            f"uv pip install --quiet --python venv/bin/python ./{name}",
        ]
        await self.exec_as_agent(environment, "\n".join(script))

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        await self._send(environment, self._inputs(self.render_instruction(instruction)))
        try:
            ended = await environment.exec(command := self._script())
        except asyncio.CancelledError:
            await self._stop(environment)
            raise
        if ended.return_code == 2:
            raise base.ModelNotFoundError(ended.stderr or ended.stdout)
        if ended.return_code not in (0, 3):
            raise self._classify_exec_error(command, ended)

    def populate_context_post_run(self, context: AgentContext) -> None:
        """From the ledger, which also holds subagents and the request at which a kill came."""
        ledgers = sorted((self.logs_dir / Place.LEDGERS.value[0]).glob("*.jsonl"))
        spent = history.read(date.min, self.logger.warning, ledgers)
        for field, value in _usage(spent.total):
            setattr(context, field, value)
        context.model_usage = {name: _usage(one) for name, one in spent.groups["model"].items()}
        context.metadata = {"requests": spent.total.requests, "estimated": spent.total.estimated}

    def _program(self) -> list[str]:
        """-I keeps the task's PYTHONPATH and working directory out of Dexter's imports."""
        ours = [f"{_HOME}/venv/bin/python", "-I", "-m", "dexter"]
        return ["dexter"] if self.options.skip_install else ours

    def _inputs(self, instruction: str) -> dict[str, bytes]:
        """The key goes in a file, as Harbor puts variables on Docker's command line."""
        connection, providers = self.model_connection, _providers(self.config_source)
        name, _ = self._parse_model_name_for_connection(self.model_name)
        row = providers.setdefault(name, {})
        if connection.api_key and (self._model_api_key_name or "apiKey" not in row):
            row["apiKey"] = f"${_KEY}"
        if connection.user_supplied_base_url and (self._base_url or "baseUrl" not in row):
            row["baseUrl"] = connection.user_supplied_base_url
        if instruction.lstrip().startswith("/"):  # or it could run a command or a skill
            instruction = f"Task: {instruction}"
        servers = {
            server.name: {"type": server.transport}
            | server.model_dump(include={"url", "command", "args"}, exclude_defaults=True)
            for server in self.mcp_servers
        }
        files = {
            "instruction": instruction,
            "key": f"export {_KEY}={shlex.quote(connection.api_key or '')}\n",
            Place.MODELS.value[0]: json.dumps({"providers": providers}),
            Place.MCP.value[0]: json.dumps({"mcpServers": servers}),
            Place.SETTINGS.value[0]: json.dumps({"checkpoints": False}),
        }
        return {name: text.encode() for name, text in files.items()}

    def _script(self) -> str:
        words = [*self._program(), "--mode", "json", "--model", self.model_name, "--no-approve"]
        words += ["--permissions", "unrestricted", "--append-system-prompt", _CIRCUMSTANCES]
        if self.options.max_cost is None and self.options.max_tokens is None:
            words += ["--max-cost", str(_DEFAULT_DOLLARS)]
        if self.skills_dir:
            words += ["--skill", self.skills_dir]
        logs = self.environment_logs_dir
        folders = shlex.join(str(logs / name) for name in _LOGGED)
        events = shlex.quote(str(logs / "events.jsonl"))
        return f"""set -e
            echo $$ >{_HOME}/pid
            . {_HOME}/key
            rm {_HOME}/key
            mkdir -p {folders}
            ln -sf {folders} {_HOME}
            export DEXTER_AGENT_DIR={_HOME}
            exec {shlex.join(words)} {self.build_cli_flags()} <{_HOME}/instruction >{events}"""

    async def _stop(self, environment: BaseEnvironment) -> None:
        """At a timeout Harbor only stops waiting, and Dexter would work and spend on. Without its
        key file, a run that has not begun never does."""
        await environment.exec(f"""rm -f {_HOME}/key
            read pid <{_HOME}/pid && kill $pid || exit 0
            for ((n = 0; n < {_STOP_SECONDS * 10}; n++)); do
                kill -0 $pid || exit 0
                sleep 0.1
            done
            kill -KILL $pid""")

    async def _send(self, environment: BaseEnvironment, files: dict[str, bytes]) -> None:
        """Into a folder that only the agent's user can open. An image may name that user itself."""
        user = int((await self.exec_as_agent(environment, "id -u")).stdout.split()[-1])
        await self.exec_as_root(environment, f"mkdir -p -m 700 {_HOME} && rm -f {_HOME}/pid")
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
            await environment.upload_dir(folder, str(_HOME))
        await self.exec_as_root(environment, f"cd {_HOME} && chown {user} . {shlex.join(files)}")


def _providers(config: JsonObject | Path | str | None) -> dict[str, JsonObject]:
    """Those of the option `config`, which is a models.json or its path."""
    if isinstance(config, Path | str):
        config = parse_document(Path(config).read_text(), str(config), JsonObject)
    return dict((config or {}).get("providers", {}))


def _usage(spend: Spend) -> ModelUsage:
    return ModelUsage(
        n_input_tokens=spend.tokens - spend.output,
        n_cache_tokens=spend.cache_read,
        n_output_tokens=spend.output,
        cost_usd=spend.cost,
    )


@cache
def _wheel() -> tuple[str, bytes]:
    """The name and content of a wheel of this very installation, whatever it was installed from."""
    installed, package = metadata.distribution("dexter-harness"), resources.files("dexter")
    stem, folder = f"dexter_harness-{installed.version}", Path(str(package))
    files = {
        path.relative_to(folder.parent).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        files[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    rows, record = [], f"{stem}.dist-info/RECORD"
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            rows.append(f"{name},sha256={digest.decode()},{len(content)}\n")
            wheel.writestr(name, content)
        wheel.writestr(record, "".join([*rows, f"{record},,\n"]))
    return f"{stem}-py3-none-any.whl", packed.getvalue()
