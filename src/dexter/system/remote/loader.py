"""The first code to run on the other machine. It imports our modules from memory. Portable."""

import __future__

import base64
import json
import sys
import zlib
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType


class Sources:
    def __init__(self, packed: str) -> None:
        self._sources: dict[str, str] = json.loads(zlib.decompress(base64.b64decode(packed)))

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        is_package = any(known.startswith(f"{name}.") for known in self._sources)
        if not is_package and name not in self._sources:
            return None
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        module.__file__ = module.__name__
        exec(self.code(module.__name__), vars(module))

    def get_source(self, name: str) -> str:
        return self._sources.get(name, "")

    def code(self, name: str) -> CodeType:
        """Annotations stay text, since an older Python cannot evaluate them."""
        flags = __future__.annotations.compiler_flag
        code: CodeType = compile(self.get_source(name), name, "exec", flags)
        return code


def run(packed: str) -> None:
    """The first argument names the module to run as a script."""
    sources = Sources(packed)
    sys.meta_path.insert(0, sources)
    del sys.argv[0]
    exec(sources.code(sys.argv[0]), {"__name__": "__main__"})
