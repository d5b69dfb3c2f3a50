"""A stand-in for Troy's agent bridge, in the shapes of its three variants.

Like the real one, it lets a client do anything in any tab, the user's too.
"""

import itertools
import json
import os
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.support.loopback import Loopback

TOKEN = "5ec2e7" * 8
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
USERS_TAB = {"id": 1, "url": "https://bank.test/", "title": "My savings", "active": True}
ELEMENTS = [
    {"tag": "input", "type": "text", "role": "textbox", "label": "Message", "editable": True},
    {"tag": "input", "type": "password", "label": "Password", "value": "hunter2"},
    {"tag": "button", "role": "button", "text": "Details"},
    {"tag": "button", "role": "button", "text": "Pay now", "refusal": "commerce"},
    {"tag": "button", "role": "button", "text": "Leave team", "refusal": "account"},
    {"tag": "a", "role": "link", "text": "Partner", "href": "https://partner.test/"},
    {"tag": "button", "role": "button", "text": "Inert"},
    {"tag": "select", "role": "combobox", "label": "Size"},
]
BASIC_TOOLS = ("read", "find", "text", "navigate", "click", "fill", "select", "act", "recall")


def origin_of(url):
    return "{}://{}".format(*urlsplit(url))


class Troy(Loopback):
    """`variant` is full, basic or advanced. `canned` holds the next answers of /tool, each a body
    or a status and a body. `done` has what was really clicked, filled, selected or pressed."""

    def __init__(self, file, variant="full"):
        super().__init__(_Handler)
        self.file, self.variant, self.token = file, variant, TOKEN
        self.tabs, self.granted, self.refs = {1: dict(USERS_TAB)}, set(), {}
        self.requests, self.done, self.canned, self.forgotten = [], [], [], []
        self.redirects, self.on_open = {}, lambda url: None
        self._numbers = itertools.count(1)
        self.announce()

    def announce(self, **changes):
        fields = {"agentPort": self.server_port, "agentToken": self.token, "pid": os.getpid()}
        fields |= {"port": 0, "httpEndpoint": "", "version": "0.1.5", **changes}
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(json.dumps({k: v for k, v in fields.items() if v is not None}))

    def answer(self, route, body):
        self.requests.append((route, body))
        match route:
            case "/health":
                return {"tabs": len(self.tabs)} | self._by_variant({}, {"engine": "lite"})
            case "/tabs":
                return {"tabs": list(self.tabs.values())}
            case "/open":
                number, url = max(self.tabs) + 1, self.redirects.get(body["url"], body["url"])
                self.tabs[number] = {"id": number, "url": url, "title": "Shop", "loading": False}
                self.on_open(url)
                return {"id": number, "url": url}
            case "/close":
                del self.tabs[body["tabId"]]
            case "/grant-origin":
                self.granted.add(body["origin"])
            case "/recall":
                return {"pages": [{"url": "https://shop.test/", "title": "Shop", "excerpt": "Tea"}]}
            case "/forget":
                self.forgotten.append(body["origin"] if "://" in body.get("origin", "") else "all")
            case "/tool" if self.canned:
                return self.canned.pop(0)
            case "/tool":
                name = body["tool" if self.variant == "advanced" else "name"].removeprefix("page_")
                if self.variant == "basic" and name not in BASIC_TOOLS:
                    return {"ok": False, "error": f"unknown tool page_{name}"}
                return self._tool(self.tabs[body.get("tabId", 1)], name, body["args"])
            case _:
                return 404, {"ok": False, "error": f"no route {route}"}
        return {}

    def _tool(self, tab, name, args):
        element = self.refs.get(args.get("ref"))
        if "ref" in args and not element:
            return {"ok": False, "error": f"unknown ref {args['ref']}; read the page again"}
        match name:
            case "read":
                self.refs, text = {}, "Tea for sale"
                found = self._issue(ELEMENTS)
                full = {"interactive": found, "textPreview": text, "characterCount": len(text)}
                return tab | self._by_variant(full, {"elements": found, "content": text})
            case "find":
                found = self._issue(e for e in ELEMENTS if args["query"] in e.get("text", ""))
                full = {"matches": len(found), "items": found}
                return self._by_variant(full, {"count": len(found), "matches": found})
            case "text":
                text = "".join(f"Line {n} of the terms.\n" for n in range(800))
                return self._by_variant({"text": text}, {"content": text})
            case "navigate":
                return self._go(tab, args["url"])
            case "click":
                return self._click(tab, element, args)
            case "fill" | "select" | "press":
                self.done.append(args.get("text") or args.get("value") or args["key"])
                return {"changed": True}
            case "screenshot":
                return {"mimeType": "image/png", "data": PNG, "title": tab["title"]}
        return {}

    def _click(self, tab, element, args):
        if "refusal" in element and not (args.get("allowSubmit") and self.variant != "basic"):
            return self._refusal(element["refusal"])
        self.done.append(element["text"])
        if element["text"] == "Inert":
            return {"ok": False, "changed": False, "note": "NOT VERIFIED: nothing changed"}
        return self._go(tab, element["href"]) if "href" in element else {"changed": True}

    def _go(self, tab, url):
        if origin_of(url) not in {
            *self.granted,
            *(origin_of(t["url"]) for t in self.tabs.values()),
        }:
            return self._refusal("origin") | {"origin": origin_of(url)}
        tab["url"] = url
        return {"kind": "url", "url": url}

    def _refusal(self, code):
        shape = self._by_variant({"ok": False, "blocked": True}, {"status": "boundary"})
        return shape | {"error": f"refused as {code}", "code": code}

    def _issue(self, elements):
        issued = [element | {"ref": f"e{next(self._numbers)}"} for element in elements]
        self.refs |= {element["ref"]: element for element in issued}
        return issued

    def _by_variant(self, full, advanced):
        return advanced if self.variant == "advanced" else full


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.headers["x-troy-agent"] != self.server.token:
            return self.do_GET()
        answer = self.server.answer(self.path, body)
        if isinstance(answer, dict):
            answer = 200, answer if "error" in answer else {"ok": True} | answer
        return self._send(*answer)

    def do_GET(self):
        self._send(401, {"ok": False, "error": "missing agent token"})

    def _send(self, status, body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
