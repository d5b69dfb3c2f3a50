import re

from .service import Closed


def show(ticket):
    return {
        "id": ticket.id,
        "subject": ticket.subject,
        "opened": ticket.opened.isoformat(),
        "closed": ticket.closed,
    }


def dispatch(desk, request, body):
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
