"""pi's TypeScript and JavaScript extensions, run unchanged in one Node process.

The loader imports this only when it has found such a file.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dexter.extensions.pi_bridge.bridge import Bridge
from dexter.runtime.extensions import PI_BRIDGE, Extensions, Setup
from dexter.system.errors import DexterError
from dexter.system.text import listed, one_line

_FAULT_CHARS = 500


def setups(files: Sequence[Path], cwd: Path, host: Extensions) -> Iterator[tuple[str, Setup]]:
    """The bridge, then each extension that has loaded, by its name."""
    paths = list(map(str, files))
    try:
        bridge = Bridge(paths, cwd, host)
    except DexterError as error:
        host.lineage = replace(host.lineage, needless=(*host.lineage.needless, *paths))
        host.bus.warn(
            f"pi's extensions ({listed(file.name for file in files)}) did not load: {error}."
        )
        return
    host.closing.callback(bridge.close)
    offers = bridge.offers
    idle = [p for p, o in offers.items() if not (o.tools or o.events or o.flags or o.listens)]
    host.lineage = replace(host.lineage, needless=(*host.lineage.needless, *idle))
    for path, offer in offers.items():
        if offer.fault is not None:
            host.bus.warn(
                f"The extension {path} did not load: {one_line(offer.fault, _FAULT_CHARS)}"
            )
    if not (loaded := [path for path, offer in offers.items() if offer.fault is None]):
        return bridge.close()
    yield PI_BRIDGE, bridge.setup
    for path in loaded:
        yield path, partial(bridge.setup_one, path)
