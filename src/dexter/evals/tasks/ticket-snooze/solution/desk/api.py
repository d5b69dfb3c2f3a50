import re
import time
from datetime import datetime

from .service import Closed


def describe(ticket, now):
    until = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(ticket.wakes))
    return {
        "id": ticket.id,
        "subject": ticket.subject,
        "opened": ticket.opened.isoformat(),
        "closed": ticket.closed,
        "snoozed_until": until if ticket.snoozed(now) else None,
    }


def dispatch(desk, request, body):
    def show(ticket):
        return describe(ticket, desk.clock())

    if request == "GET /queue":
        return [show(ticket) for ticket in desk.queue()]
    if request == "POST /tickets":
        return show(desk.open(body.get("subject", "")))
    if found := re.fullmatch(r"GET /tickets/(\d+)", request):
        return show(desk.tickets[int(found[1])])
    if found := re.fullmatch(r"POST /tickets/(\d+)/reply", request):
        return show(desk.reply(int(found[1]), body.get("author"), body.get("text", "")))
    if found := re.fullmatch(r"POST /tickets/(\d+)/close", request):
        return show(desk.close(int(found[1])))
    if found := re.fullmatch(r"POST /tickets/(\d+)/snooze", request):
        until = datetime.fromisoformat(str(body.get("until")).replace("Z", "+00:00"))
        return show(desk.snooze(int(found[1]), until))
    raise KeyError(request)


def handle(desk, request, body=None):
    """Answer a request such as "GET /queue" with a status and a body."""
    try:
        return 200, dispatch(desk, request, body or {})
    except KeyError:
        return 404, {"error": "not found"}
    except Closed:
        return 409, {"error": "the ticket is closed"}
    except ValueError as error:
        return 400, {"error": str(error)}
