"""A scripted model that works until its context is full, and writes notes when asked."""

import itertools

from dexter import Tool
from dexter.testing import Call, Failure, Reply
from tests.support.requests import system_prompt

OUTPUT_SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


def output_tool(api):
    """An extension whose tool `output` gives `chars` characters, which start with its `n`."""

    async def run(args, context):
        return f"output {args['n']}: ".ljust(args.get("chars", 0), "x")

    api.register_tool(Tool("output", "Gives text.", OUTPUT_SCHEMA, run, listed=True))


def is_summary(request):
    return "handover notes" in system_prompt(request)


def turns(server):
    return [request for request in server.requests if not is_summary(request)]


def summaries(server):
    return [request for request in server.requests if is_summary(request)]


class Worker:
    """A step for `otherwise`. It refuses any request that is larger than its window."""

    def __init__(self, window, bytes_per_token=4):
        self.window, self.bytes_per_token = window, bytes_per_token
        self.plan = []
        """The steps for the coming turns. After them it answers "done"."""
        self.notes = lambda request: f"notes {next(self._notes)}."
        self.overflows = 0
        self._notes, self._calls = itertools.count(1), itertools.count(1)

    def work(self, count, says=0, gets=0):
        """Plan turns, in each of which it says and gets so many characters."""
        for n in itertools.islice(self._calls, count):
            call = Call("output", {"n": n, "chars": gets})
            self.plan.append(Reply(f"step {n}: ".ljust(says, "y"), [call]))

    def __call__(self, request):
        tokens = len(request.body) // self.bytes_per_token
        if tokens > self.window:
            self.overflows += 1
            return Failure(400, "prompt is too long")
        if is_summary(request):
            return self.notes(request)
        step = self.plan.pop(0) if self.plan else Reply("done")
        if isinstance(step, Reply) and not step.input_tokens:
            return Reply(step.text, step.calls, thinking=step.thinking, input_tokens=tokens)
        return step
