import base64
import io
import random

import PIL.Image
import pytest

import dexter
from dexter.ai.images import prepare_image
from dexter.testing import Call, Failure, Reply
from tests.support.requests import tool_results
from tests.support.wire import images, picture, run

READ = Call("read", {"path": "a.png"})


@pytest.fixture(autouse=True)
def seeing(server, agent_dir, project):
    server.install(agent_dir, input=["text", "image"])
    (project / "a.png").write_bytes(picture())


def opened(image):
    return PIL.Image.open(io.BytesIO(base64.b64decode(image.data)))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_a6_a_small_image_is_kept_as_it_is(kind):
    image = prepare_image(data := picture(kind))
    assert (base64.b64decode(image.data), image.mime_type) == (data, f"image/{kind.lower()}")


def test_a6_a_wide_image_is_scaled():
    assert opened(prepare_image(picture(size=(9000, 90)))).size == (2000, 20)


def test_a6_a_heavy_image_is_brought_under_five_megabytes():
    noise = PIL.Image.frombytes("RGB", (1200, 1200), random.Random(1).randbytes(3 * 1200**2))
    noise.save(output := io.BytesIO(), "PNG", compress_level=0)
    image = prepare_image(output.getvalue())
    assert len(image.data) < 5_000_000 and opened(image).format == "JPEG"


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_a6_a_damaged_image_is_refused_with_a_reason_or_still_opens(kind):
    frames = {"save_all": True, "append_images": [PIL.Image.new("RGB", (8, 8), "blue")]}
    whole, rng = picture(kind, **({} if kind == "JPEG" else frames)), random.Random(2)
    for cut in range(len(whole)):
        flipped = whole[:cut] + bytes([whole[cut] ^ rng.randint(1, 3)]) + whole[cut + 1 :]
        for data in (whole[:cut], flipped):
            try:
                image = prepare_image(data)
            except ValueError as reason:
                assert str(reason).startswith("it ")
            else:
                opened(image).load()


async def test_a6_a_broken_image_never_enters_the_history(server, project, model):
    (project / "a.png").write_bytes(picture()[:40])
    server.script(READ, "done")
    await run(model)
    assert not images(server.requests[1]) and "damaged" in tool_results(server.requests[1])[0]


@pytest.mark.parametrize(
    "rejection",
    [
        Failure(400, "messages.2.content.0.image.source.base64: image exceeds 5 MB maximum"),
        Failure(400, "At least one of the image dimensions exceed max allowed size: 2000 pixels"),
        Failure(400, "Could not process image"),
        Failure(400, "unknown variant `image_url`, expected `text`"),
        Failure(404, "No endpoints found that support image input"),
        Failure(500, "image input is not supported - hint: you may need to provide the mmproj"),
        Failure(413, {"type": "request_too_large", "message": "Request exceeds the maximum size"}),
    ],
)
async def test_a6_a_rejected_image_becomes_a_note_for_good(server, model, rejection):
    server.script(READ, rejection, "done", "again")
    assert (await run(model)).answer == "done"
    await run(continue_latest=True)
    assert [len(images(request)) for request in server.requests] == [0, 1, 0, 0]
    assert b"the server rejected it" in server.requests[-1].body


async def test_a6_the_newest_image_goes_first_and_then_the_rest(server):
    rejection = Failure(400, "Could not process image")
    server.script(READ, rejection, rejection, "done")
    assert (await run(files=["a.png"])).answer == "done"
    assert [len(images(request)) for request in server.requests] == [1, 2, 1, 0]


async def test_a34_images_follow_all_results_in_one_user_message(server):
    server.script(Reply(calls=[READ, Call("ls"), READ]), "done")
    await dexter.run(dexter.Task("look"))
    *results, last = server.requests[1].json["messages"][3:]
    assert [(m["role"], type(m["content"])) for m in results] == [("tool", str)] * 3
    assert [part["type"] for part in last["content"]] == ["image_url"] * 2
    url = last["content"][0]["image_url"]["url"]
    assert url == f"data:image/png;base64,{base64.b64encode(picture()).decode()}"


def test_a_png_opens_without_an_optional_chunk_whose_checksum_is_wrong():
    whole, after_header = picture(), 33
    damaged = whole[:after_header] + b"\0\0\0\1tEXtx\0\0\0\0" + whole[after_header:]
    assert base64.b64decode(prepare_image(damaged).data) == whole
