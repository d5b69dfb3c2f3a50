"""The pages that a session read last, so that reading on asks no server and sees no change."""

from dexter.extensions.kit.web.reading import Page

MAX_KEPT_BYTES = 64 * 1024**2


class PageCache:
    def __init__(self) -> None:
        self._pages: dict[tuple[str, bool], Page] = {}

    def get(self, url: str, whole: bool) -> Page | None:
        return self._pages.get((url, whole))

    def put(self, url: str, page: Page) -> None:
        """Under the URL that was asked for, and the one that it led to."""
        keys = {(url, page.whole), (page.reply.address.url, page.whole)}
        older = [item for item in self._pages.items() if item[0] not in keys]
        room = MAX_KEPT_BYTES - _size(page) - sum(_size(one) for _, one in older)
        while older and room < 0:
            room += _size(older.pop(0)[1])
        self._pages = dict(older) | dict.fromkeys(keys, page)


def _size(page: Page) -> int:
    return len(page.reply.body) + len(page.content.text)
