"""Refreshes the catalog that ships from its three sources, and pins it."""

import asyncio
import sys
from datetime import date

from dexter.ai.catalog import store
from dexter.ai.catalog.generate import generate
from dexter.system.errors import DexterError

if __name__ == "__main__":
    try:
        lists = asyncio.run(generate(print))
    except DexterError as error:
        sys.exit(str(error))
    print(store.ship(store.files_of(lists), date.today().isoformat()).revision)
