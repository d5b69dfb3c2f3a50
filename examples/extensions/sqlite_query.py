"""A tool that queries a SQLite file and cannot change it, so it also works in plan mode."""

import asyncio
import time
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from dexter import ExtensionAPI, Tool, ToolContext, ToolError, effects

MAX_ROWS = 100
MAX_SECONDS = 10


class Arguments(Struct):
    path: str
    sql: str


def select(path: Path, sql: str) -> str:
    import sqlite3  # here, so that a session without a query does not pay for it

    # A read-only connection could still ATTACH another file, or write one with VACUUM INTO.
    reading = (
        sqlite3.SQLITE_SELECT,
        sqlite3.SQLITE_READ,
        sqlite3.SQLITE_FUNCTION,
        sqlite3.SQLITE_RECURSIVE,
    )
    deadline = time.monotonic() + MAX_SECONDS
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            database.set_authorizer(
                lambda action, *_: sqlite3.SQLITE_OK if action in reading else sqlite3.SQLITE_DENY
            )
            database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            cursor = database.execute(sql)
            rows = cursor.fetchmany(MAX_ROWS + 1)
            names = [column[0] for column in cursor.description or ()]
    except sqlite3.Error as error:
        raise ToolError(
            f"SQLite says: {error}. Give one SELECT that ends within {MAX_SECONDS} seconds."
        ) from error
    lines = ["\t".join(map(str, row)) for row in (names, *rows[:MAX_ROWS])]
    return "\n".join(lines + ["[More rows follow; use OFFSET.]"] * (len(rows) > MAX_ROWS))


async def query(args: Arguments, context: ToolContext) -> str:
    return await asyncio.to_thread(select, context.cwd / args.path, args.sql)


def setup(api: ExtensionAPI) -> None:
    api.register_tool(
        Tool(
            "sqlite_query",
            "Run a SELECT on a SQLite database file. Its tables are listed in sqlite_master.",
            Arguments,
            query,
            read_only=True,
            effects=lambda args, cwd: [effects.Reads(cwd / args.path)],
        )
    )
    api.register_renderer("sqlite_query", call=lambda arguments: str(arguments.get("sql")))
