"""curl_cffi's low-level interface, without the rest of that package.

The package's `__init__` loads a client in the style of requests, and with it markdownify, Beautiful
Soup and lxml if they are installed. That takes up to a third of a start. So it is run only when
somebody else asks the package for a name.
"""

import importlib.util
import sys
from typing import Any

__all__ = ["AsyncCurl", "Curl", "CurlECode", "CurlError", "CurlOpt"]


def _put_off_init(name: str) -> None:
    if name in sys.modules or not (spec := importlib.util.find_spec(name)):
        return
    package = sys.modules[name] = importlib.util.module_from_spec(spec)

    def completed(attribute: str) -> Any:
        del package.__getattr__
        assert spec.loader
        spec.loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = completed


_put_off_init("curl_cffi")
_put_off_init("certifi")  # needed only where the system has no certificates of its own

from curl_cffi.aio import AsyncCurl  # noqa: E402
from curl_cffi.const import CurlECode, CurlOpt  # noqa: E402
from curl_cffi.curl import Curl, CurlError  # noqa: E402
from curl_cffi.utils import config_warnings  # noqa: E402

config_warnings(on=False)  # as the package's `__init__` does
