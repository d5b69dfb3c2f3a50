"""Whether the usual model has a key. No model is asked anything."""

from collections.abc import AsyncIterator

from dexter.ai.transport import Transport
from dexter.doctor import configuration
from dexter.doctor.extensions import UNCHECKED
from dexter.doctor.finding import Context, Finding
from dexter.guard.secrets import Secrets
from dexter.runtime.options import Options
from dexter.runtime.preflight import Preflight
from dexter.system.errors import DexterError
from dexter.system.units import plural


async def credentials(context: Context) -> AsyncIterator[Finding]:
    if not configuration.readable(context):
        yield UNCHECKED
        return
    options = Options(cwd=context.cwd, discover_extensions=context.extensions_load)
    transport = Transport()
    try:
        preflight = Preflight(options, transport, lambda said: None)  # other checks have said it
        secrets = Secrets(preflight.credentials, lambda said: None)
        for model in [*await preflight.billed(None), *preflight.fallbacks]:
            origin = preflight.credentials.origin(model.provider)
            source = f", with {origin}" if origin else ""
            yield Finding("ok", f"{model} is set up{source}. No request was sent to try it.")
    except DexterError as error:
        yield Finding.of("broken", str(error), "Correct that; see `dexter --list-models`.")
        return
    finally:
        await transport.close()
    for mistyped in preflight.credentials.mistyped():
        yield Finding.of("warning", str(mistyped), "Correct it.")
    await preflight.credentials.unlock()
    for name in preflight.credentials.lost():
        remedy = f"Run `dexter login {name}` or `dexter logout {name}`."
        yield Finding("warning", f"The keychain no longer holds the login to {name}.", remedy)
    if secrets.names:
        await secrets.variables(secrets.names)
        yield Finding("ok", f"{plural(len(secrets.names), 'secret')} can be read.")
