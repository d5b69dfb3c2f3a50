import unittest

from feed import Feed


class Check(unittest.TestCase):
    def gives(self, data, scans, unfinished=()):
        cuts = [[data[:n], b"", data[n:]] for n in range(len(data) + 1)]
        for chunks in [*cuts, [bytes([byte]) for byte in data]]:
            feed = Feed()
            self.assertEqual([scan for chunk in chunks for scan in feed.push(chunk)], scans, chunks)
            self.assertEqual(feed.close(), list(unfinished), chunks)

    def test_characters(self):
        self.gives("item=café 箱 📦\n\n".encode(), [{"item": "café 箱 📦"}])

    def test_line_endings(self):
        self.gives(
            b"a=1\r\nb=2\r\n\r\n\r\nc=3\n\nd=4\re=5\r\r",
            [{"a": "1", "b": "2"}, {"c": "3"}, {"d": "4", "e": "5"}],
        )

    def test_other_separators_are_text(self):
        self.gives("a=01\x1d10=7\u2028x\x0c\n\n".encode(), [{"a": "01\x1d10=7\u2028x\x0c"}])

    def test_only_the_opening_mark_is_dropped(self):
        self.gives("\ufeffa=x\ufeffy\n\n".encode(), [{"a": "x\ufeffy"}])

    def test_continued_values(self):
        self.gives(b"a=1\n two \n\nstray\nb=2\nend", [{"a": "1\n two "}], [{"b": "2\nend"}])

    def test_invalid_bytes(self):
        self.gives(b"a=\xffz\n\nb=\xc3", [{"a": "\ufffdz"}], [{"b": "\ufffd"}])
