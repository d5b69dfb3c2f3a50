import json

import flags

DEFAULTS = {"workers": 4, "prefix": "thumb_", "cache": True, "verbose": False}


def resolve(file_text, argv):
    settings = dict(DEFAULTS)
    for layer in (json.loads(file_text), flags.parse(argv)):
        for key in DEFAULTS:
            settings[key] = layer.get(key) or settings[key]
    return settings
