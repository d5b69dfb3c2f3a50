"""The other side of `isolation`. Usage: MODULE:FUNCTION EXCHANGE_FILE MAX_BYTES"""

import pkgutil
import resource
import sys
from pathlib import Path
from typing import get_type_hints

import msgspec

from dexter.system.errors import DexterError, sentence

REFUSED, OUT_OF_MEMORY = 3, 4


def main(job: str, exchange: str, max_bytes: str) -> int:
    if sys.platform == "linux":  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_AS, (int(max_bytes), int(max_bytes)))
    try:
        function = pkgutil.resolve_name(job)
        request = msgspec.msgpack.decode(
            Path(exchange).read_bytes(), type=next(iter(get_type_hints(function).values()))
        )
        Path(exchange).write_bytes(msgspec.msgpack.encode(function(request)))
    except MemoryError:
        return OUT_OF_MEMORY
    except DexterError as error:
        cause = str(error)
    except Exception as error:  # parsers raise anything at a damaged file
        cause = f"it is damaged or cut short ({type(error).__name__}: {error})"
    else:
        return 0
    sys.stdout.buffer.write(sentence(cause).encode(errors="replace"))
    return REFUSED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
