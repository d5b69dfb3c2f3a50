"""Spend by day and model, as `dexter usage` counts it."""

import asyncio
from datetime import date, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from dexter.frontends.web.routing import Where, get
from dexter.guard import history

MAX_DAYS = 36_500


class Range(Struct, frozen=True):
    days: Annotated[int, Meta(ge=1, le=MAX_DAYS)] | None = None
    """With today. By default all that is on record."""


async def spend(where: Where, wanted: Range) -> dict[str, object]:
    today = date.today()
    since = today - timedelta(wanted.days - 1) if wanted.days else None
    warnings: list[str] = []
    past = await asyncio.to_thread(history.read, since or date.min, warnings.append)
    return {
        "since": since,
        "today": today,
        "total": past.total,
        "models": past.groups["model"],
        "days": past.daily,
        "warnings": warnings,
    }


ROUTES = (get("spend", Range, spend),)
