"""A client of RPC mode, for Dexter and for pi."""

import itertools
import json
import subprocess
import threading

from tests.support.waiting import SECONDS, wait_until


class Client:
    def __init__(self, argv, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(list(map(str, argv)), **pipes | options)
        self.records, self._seen, self._ids = [], set(), itertools.count()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self._reader.join()
        self.process.__exit__(None, None, None)

    def _read(self):
        for line in self.process.stdout:
            self.records.append(json.loads(line))

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, type, **fields):
        """Returns the command's id."""
        command = {"id": f"c{next(self._ids)}", "type": type, **fields}
        self.write(json.dumps(command, ensure_ascii=False).encode() + b"\n")
        return command["id"]

    def next(self, type, **fields):
        """The first such record that has not been asked for yet."""
        wanted = {"type": type, **fields}.items()

        def found():
            for place, record in enumerate(self.records):
                if place not in self._seen and wanted <= record.items():
                    self._seen.add(place)
                    return record
            return None

        return wait_until(found)

    def response(self, type, **fields):
        return self.next("response", id=self.send(type, **fields), command=type)

    def ask(self, type, **fields):
        response = self.response(type, **fields)
        assert response["success"], response
        return response.get("data")

    def refusal(self, type, **fields):
        response = self.response(type, **fields)
        assert not response["success"], response
        return response["error"]

    def run(self, message, **fields):
        assert self.ask("prompt", message=message, **fields) == {"disposition": "started"}
        return self.next("agent_settled")

    def question(self, method):
        return self.next("extension_ui_request", method=method)

    def reply(self, method, **answer):
        question = self.question(method)
        self.send("extension_ui_response", id=question["id"], **answer)
        return question

    def all(self, type):
        return [record for record in self.records if record["type"] == type]

    def end(self):
        """Close stdin, and return the exit code once all output is read."""
        self.process.stdin.close()
        code = self.process.wait(SECONDS)
        self._reader.join()
        return code


class Held:
    """A step of the scripted server that waits until it is let go."""

    def __init__(self, step):
        self._step, self._reached, self._free = step, threading.Event(), threading.Event()

    def __call__(self, request):
        self._reached.set()
        self._free.wait(SECONDS)
        return self._step

    def reached(self):
        assert self._reached.wait(SECONDS)

    def let_go(self):
        self._free.set()
