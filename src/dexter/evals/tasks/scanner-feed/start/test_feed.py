import unittest

from feed import Feed


class Chunks(unittest.TestCase):
    def test_one_chunk(self):
        self.assertEqual(Feed().push(b"code=17\nbin=A\n\n"), [{"code": "17", "bin": "A"}])

    def test_cut_inside_a_character(self):
        feed = Feed()
        scans = feed.push(b"code=17\nitem=caf\xc3") + feed.push(b"\xa9\n\n")
        self.assertEqual([scan["code"] for scan in scans], ["17"])
