"""pi's TypeScript and JavaScript extensions, run unchanged in one Node process.

The loader imports this only when it has found such a file.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dexter.extensions.pi_bridge.bridge import Bridge
from dexter.extensions.pi_bridge.node import Offer
from dexter.runtime.extension_api import SetupFunction
from dexter.runtime.extensions import PI_BRIDGE, Extensions
from dexter.system.errors import DexterError
from dexter.system.text import listed, one_line

_FAULT_CHARS = 500


def setups(
    files: Sequence[Path], cwd: Path, host: Extensions
) -> Iterator[tuple[str, SetupFunction]]:
    """The bridge, then each extension that has loaded, by its name."""
    paths, lineage = list(map(str, files)), host.lineage
    loaded: dict[str, Offer] = {}
    try:
        bridge = Bridge(paths, cwd, host)
    except DexterError as error:
        host.bus.warn(f"pi's extensions ({listed(paths)}) did not load: {error}.")
    else:
        host.closing.callback(bridge.close)
        for path, offer in bridge.offers.items():
            if offer.fault is None:
                loaded[path] = offer
            else:
                fault = one_line(offer.fault, _FAULT_CHARS)
                host.bus.warn(f"The extension {path} did not load: {fault}")
        if loaded:
            yield PI_BRIDGE, bridge.setup
            yield from ((path, partial(bridge.setup_one, path)) for path in loaded)
        else:
            bridge.close()
    needed = [p for p, o in loaded.items() if o.tools or o.events or o.flags or o.listens]
    guards = [path for path, offer in loaded.items() if "tool_call" in offer.events]
    host.lineage = replace(
        lineage,
        guards=(*lineage.guards, *guards),
        needless=(*lineage.needless, *(p for p in paths if p not in (*needed, *lineage.guards))),
    )
