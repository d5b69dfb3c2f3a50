"""Roles: Markdown files that give a task its instructions, tools and model."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.model import ThinkingLevel
from dexter.guard.settings import Mode, stricter
from dexter.runtime.instructions import read_instructions
from dexter.swarm.task import Harness, Isolation, Task
from dexter.system.errors import InputError
from dexter.system.frontmatter import read_frontmatter
from dexter.system.paths import Place, role_files
from dexter.system.text import one_line

DEFAULT = "worker"
_SHIPPED = Path(__file__).parent
_KEYWORDS = ("thinking", "permissions", "isolation", "harness")


class Role(Struct, frozen=True):
    name: str = ""
    description: str = ""
    tools: str | tuple[str, ...] | None = None
    model: str | None = None
    thinking: ThinkingLevel | None = None
    permissions: Mode | None = None
    isolation: Isolation | None = None
    harness: Harness | None = None
    prompt: str = ""


class Roles:
    """A role goes by its `name` and by its file's, in any case. A later file beats an earlier."""

    def __init__(self, project: Path | None, warn: Callable[[str], None]) -> None:
        self._known: dict[str, Role | InputError] = {}
        for path in [*sorted(_SHIPPED.glob("*.md")), *role_files(project)]:
            try:
                role, prompt = read_frontmatter(path, Role, _KEYWORDS)
                if role == Role() and not prompt:
                    raise InputError(f"{path} defines no role; fill it in or delete it.")
            except InputError as error:  # it may be meant to replace a role with more rights
                self._known[path.stem.lower()] = error
                warn(str(error))
            else:
                role = replace(role, name=role.name or path.stem, prompt=prompt)
                self._known |= dict.fromkeys((path.stem.lower(), role.name.lower()), role)

    def named(self, name: str) -> Role:
        role = self._known.get(name.strip().lower())
        if isinstance(role, Role):
            return role
        good = {known.name: known for known in self._known.values() if isinstance(known, Role)}
        listed = "; ".join(f"{r.name} ({one_line(r.description, 120)})" for r in good.values())
        raise role or InputError(f"There is no agent {name!r}; choose from: {listed}.")

    def cast(self, task: Task) -> Task:
        """The task, with what its role adds."""
        if task.agent is None:
            return task
        role = self.named(task.agent)
        tools = role.tools.replace(",", " ").split() if isinstance(role.tools, str) else role.tools
        appended = task.append_system_prompt or [read_instructions(Place.APPENDED_PROMPT.path)]
        return replace(
            task,
            agent=role.name,
            tools=tools if task.tools is None else task.tools,
            model=task.model or (None if role.model == "inherit" else role.model),
            thinking=task.thinking or role.thinking,
            permissions=stricter(role.permissions, task.permissions)
            if role.permissions
            else task.permissions,
            isolation=task.isolation or role.isolation,
            harness=task.harness or role.harness,
            append_system_prompt=[text for text in (*appended, role.prompt) if text],
        )
