"""Putting a session together, and taking it down."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from functools import partial

from dexter.agent import events, hooks
from dexter.agent.compaction import Compactor
from dexter.agent.conversation import Conversation
from dexter.agent.dispatch import Dispatch
from dexter.agent.gate import Gate
from dexter.agent.loop import Agent
from dexter.agent.recovery import Recovery
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.guard.environment import command_environment, far_environment
from dexter.guard.places import Places
from dexter.guard.secrets import Secrets
from dexter.runtime.admission import Admission
from dexter.runtime.checkpoints import Checkpoints
from dexter.runtime.extensions import Extensions
from dexter.runtime.first_model import first_model
from dexter.runtime.guards import permissions_for, start_sandbox
from dexter.runtime.lineage import ALONE, Lineage
from dexter.runtime.loading import load
from dexter.runtime.nesting import require_no_agent_above
from dexter.runtime.opening import open_log
from dexter.runtime.options import Options
from dexter.runtime.parts import Parts
from dexter.runtime.session import Session
from dexter.runtime.session_state import SessionState
from dexter.runtime.settings import Settings
from dexter.runtime.setup import Setup
from dexter.runtime.system_prompt import SystemPrompt
from dexter.runtime.toolbox import Toolbox, core_tools
from dexter.runtime.ui import UI
from dexter.system.machine import Machine
from dexter.tools import submit
from dexter.tools.shell import Shell

SHUTDOWN_SECONDS = 5


def open_session(
    options: Options | None = None, on_event: events.Listener | None = None, ui: UI | None = None
) -> AbstractAsyncContextManager[Session]:
    """Open a session for an `async with` block. Leaving it ends every process that it started."""
    return open_descendant(options or Options(), ALONE, on_event, ui)


def open_descendant(
    options: Options, lineage: Lineage, on_event: events.Listener | None, ui: UI | None
) -> AbstractAsyncContextManager[Session]:
    settings, extensions, project = load(options, lineage)
    extensions.ui = ui or extensions.ui
    if project.notice:
        extensions.bus.warn(project.notice)
    return assemble(lineage.options(options), settings, extensions, on_event)


@asynccontextmanager
async def assemble(
    options: Options,
    settings: Settings,
    extensions: Extensions,
    on_event: events.Listener | None,
    state: SessionState | None = None,
    machine: Machine | None = None,
) -> AsyncIterator[Session]:
    """`machine` is that of `options.remote`, if the link is to outlast the session."""
    require_no_agent_above()
    bus, added, lineage = extensions.bus, extensions.all, extensions.lineage
    if on_event:
        bus.subscribe(on_event)
    bus.release()
    extensions.set_flags(options.flags)
    async with AsyncExitStack() as closing:
        providers = Providers(added.providers)
        credentials, transport = Credentials(providers, lineage.keys), Transport()
        closing.push_async_callback(transport.close)
        if state is None:
            limits = settings.subagents.bounded(options.limits)
            state = SessionState.new(*open_log(options, settings, bus.warn), limits, lineage.books)
            closing.callback(state.close)
        log, cwd, ledger, brake = state.log, state.cwd, state.ledger, state.brake
        places, secrets, ui = Places(cwd), Secrets(credentials, bus.warn), extensions.ui
        environment = partial(command_environment, credentials, cwd, lineage.variables)
        remote_side = variables = None
        if options.remote:
            from dexter.runtime.remote_side import RemoteSide, linked

            machine = machine or closing.enter_context(linked(options.remote, lineage.connection))
            variables = partial(far_environment, credentials, machine)
            remote_side = await RemoteSide.open(options, settings, extensions, machine, variables)
        work = remote_side.permissions.places if remote_side else places
        setup = Setup(options, settings, lineage, extensions.project, places, ui, remote_side)
        sandbox = await start_sandbox(options, settings, places, closing)
        # A parent's snapshots cover what its children change, and a worktree has its branch.
        covered = lineage.books or lineage.origin
        wanted = (
            settings.checkpoints
            and (options.save or ui.interactive)
            and not (covered or remote_side)
        )
        checkpoints = Checkpoints(log, places, environment, bus, enabled=wanted)
        closing.push_async_callback(checkpoints.close)
        permissions = permissions_for(options, settings, places, environment, sandbox)
        admission = Admission(permissions, checkpoints, cwd, ui, bus.warn, remote_side)
        shell = Shell(
            work.cwd,
            lambda: environment() | {name: value() for name, value in setup.exports.items()},
            sandbox,
            secrets,
            settings.shell_path,
            settings.shell_command_prefix,
            work.machine,
            variables,
        )
        closing.push_async_callback(shell.close)
        closing.push_async_callback(setup.children.aclose)
        closing.push_async_callback(setup.sources.aclose)
        toolbox = _toolbox(setup, extensions, shell, state)
        models = Models(providers, credentials, transport, added.routers)
        model, thinking = await first_model(options, settings, log.view, models, credentials)
        gate = Gate(transport, credentials, secrets, ledger, extensions.hooks, settings, bus.emit)
        conversation = Conversation(log, gate, model, bus.emit)
        if settings.fallback_models:
            await _add_fallback(conversation, models, settings, extensions)
        system_prompt = SystemPrompt(options, work, added.sections, bus.warn)
        await system_prompt.fetch()
        compactor = Compactor(
            conversation, settings.compaction, extensions.hooks, system_prompt.reloaded
        )
        if settings.cache_warming != "off":
            from dexter.agent.warming import Warmer

            when_idle = settings.cache_warming == "idle"
            gate.warmer = Warmer(conversation, compactor, when_idle, brake.check, transport.rest)
            closing.callback(bus.subscribe(gate.warmer.on_event))
            closing.push_async_callback(gate.warmer.stop)
        dispatch = Dispatch(toolbox, cwd, extensions.hooks, admission.admitted, secrets, bus.emit)
        parts = Parts(
            conversation=conversation,
            agent=Agent(
                conversation, Recovery(conversation, compactor), dispatch, brake, extensions.hooks
            ),
            brake=brake,
            compactor=compactor,
            providers=providers,
            models=models,
            credentials=credentials,
            transport=transport,
            system_prompt=system_prompt,
            toolbox=toolbox,
            shell=shell,
            admission=admission,
            checkpoints=checkpoints,
            secrets=secrets,
            bus=bus,
            hooks=extensions.hooks,
            commands=added.commands,
            prompts=list(added.prompts.values()),
            needs_output=options.schema is not None,
            setup=setup,
        )
        session = extensions.session = Session(parts)
        await toolbox.open()
        await session._use(model, thinking)
        closing.push_async_callback(session._close)
        closing.push_async_callback(_shut_down, extensions)
        if hooks.SessionStart in extensions.hooks:
            async with brake.applied():
                await extensions.hooks.run(hooks.SessionStart(resumed=bool(log.view.messages)))
        yield session


def _toolbox(setup: Setup, extensions: Extensions, shell: Shell, state: SessionState) -> Toolbox:
    options, rights, added = setup.options, setup.lineage.rights, extensions.all
    core, others = core_tools(shell, state.log.view.messages), added.tools.values()
    setup.replacers.extend(o for t in core if (o := extensions.owners.get(("tools", t.name))))
    return Toolbox(
        setup.remote_side.tools(core, others) if setup.remote_side else [*core, *others],
        setup.settings.default_tools if options.tools is None else options.tools,
        options.exclude_tools,
        [] if options.schema is None else [submit.tool(options.schema)],
        rights.tools if rights else None,
        may_delegate=state.ledger.depth < state.ledger.max_depth,
        optional=extensions.optional,
        sources=added.tool_sources,
    )


async def _add_fallback(
    conversation: Conversation, models: Models, settings: Settings, extensions: Extensions
) -> None:
    from dexter.agent.fallback import Fallback
    from dexter.runtime.fallbacks import usable_fallbacks

    check, bus = conversation.gate.ledger.check_priced, extensions.bus
    warn = bus.warn if extensions.lineage.books else None
    listed = await usable_fallbacks(settings.fallback_models, models, check, warn)
    conversation.fallback = Fallback(listed, settings.retry, bus.emit)


async def _shut_down(extensions: Extensions) -> None:
    try:
        async with asyncio.timeout(SHUTDOWN_SECONDS):
            await extensions.hooks.run(hooks.SessionShutdown())
    except TimeoutError:
        extensions.bus.warn(f"A SessionShutdown handler was stopped after {SHUTDOWN_SECONDS} s.")
