"""A task as JSON gives it. It has no field that could load code or lift a guard."""

from msgspec import Struct, ValidationError, convert, structs

from dexter.ai.model import ThinkingLevel
from dexter.guard.limits import Limits
from dexter.guard.settings import Mode
from dexter.swarm.task import Harness, Isolation, Task
from dexter.system.channel import as_plain
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject


class Order(Struct, frozen=True, kw_only=True):
    prompt: str
    files: tuple[str, ...] = ()
    agent: str | None = None
    isolation: Isolation | None = None
    harness: Harness | None = None
    cwd: str | None = None
    model: str | None = None
    thinking: ThinkingLevel | None = None
    tools: tuple[str, ...] | None = None
    exclude_tools: tuple[str, ...] = ()
    system_prompt: str | None = None
    append_system_prompt: tuple[str, ...] = ()
    context_files: bool = True
    limits: Limits = Limits()
    schema: JsonObject | None = None
    permissions: Mode | None = None
    sandbox: bool | None = None

    @classmethod
    def of(cls, task: Task) -> "Order":
        """Raises `InputError` if the task asks for more. To ask for less changes nothing."""
        fields, defaults = structs.asdict(task), structs.asdict(Task(""))
        for name in sorted(fields.keys() - cls.__struct_fields__):
            if fields[name] and fields[name] != defaults[name]:
                raise InputError(f"A subagent cannot have its own `{name}`; leave that out.")
        try:
            return convert({name: as_plain(fields[name]) for name in cls.__struct_fields__}, cls)
        except ValidationError as error:
            raise InputError(f"The task has a wrong value ({error}); correct it.") from None

    def task(self) -> Task:
        return Task(**structs.asdict(self))
