import asyncio
import random

import pytest

from dexter.ai.messages import UserMessage
from dexter.frontends.tui.editor.editor import Editor
from dexter.frontends.tui.transcript.transcript import Transcript
from dexter.frontends.tui.work import Waiting, Work
from dexter.system.errors import DexterError


@pytest.mark.parametrize("seed", range(5))
async def test_f5_each_prompt_ends_up_once_in_the_session_or_the_editor(seed):
    chance, editor, recorded, returned = random.Random(seed), Editor(lambda: None, print), [], []
    work = Work(editor, Transcript(lambda: None), lambda interrupted: None, lambda: None)

    async def stumble():
        for _ in range(chance.randrange(3)):
            await asyncio.sleep(0)
        if chance.random() < 0.1:
            raise DexterError("failed")

    def record(message):
        recorded.append(message.content)
        work.recorded(message)

    async def run(waiting):
        await stumble()
        record(UserMessage(waiting.text))
        await stumble()
        for steered in [other for other in work.queue if other.steering]:
            steered.message = UserMessage(steered.text)
            record(steered.message)
        await stumble()

    for number in range(500):
        work.submit(Waiting(str(number), run, True, steering=chance.random() < 0.5))
        for _ in range(chance.randrange(8)):
            acts = work.interrupt, work.take_back, lambda: work.aside(stumble, holds_queue=True)
            if chance.random() < 0.1:
                chance.choice(acts)()
            await asyncio.sleep(0)
        returned += editor.take().split()
    await work.stop()
    returned += editor.take().split()
    assert recorded
    assert returned
    assert sorted(map(int, recorded + returned)) == list(range(500))
