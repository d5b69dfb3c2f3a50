import importlib
import json
import pkgutil
import sys
from pathlib import Path

import rules


def problems(sources, translations):
    for module in pkgutil.iter_modules(rules.__path__):
        rule = importlib.import_module(f"rules.{module.name}")
        for key, translated in translations.items():
            if not rule.ok(sources[key], translated):
                yield f"{key}: {module.name}"


if __name__ == "__main__":
    found = sorted(problems(*(json.loads(Path(name).read_bytes()) for name in sys.argv[1:])))
    sys.exit("\n".join(found) or 0)
