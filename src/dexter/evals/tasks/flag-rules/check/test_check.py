import unittest
import zlib

from flagrules import ConfigError, parse

TEXT = """# Flags
flag wallet = no
  yes if flag checkout is on and flag theme is dark

flag checkout = off
    # staff first
on   if  team is qa
  on if country in NL,BE and app >= 2.10.0
  old if app < 2.0
  beta if rollout 25
flag theme = light
  dark if flag checkout is on
"""


class Check(unittest.TestCase):
    def values(self, *users):
        flags = parse(TEXT)
        return " ".join(flags.value("checkout", user) for user in users)

    def test_rules(self):
        users = [
            {},
            {"team": "qa", "app": "1"},
            {"team": "QA"},
            {"country": "BE"},
            {"country": "N", "app": "3"},
        ]
        self.assertEqual(self.values(*users), "off on off off off")
        self.assertRaises(KeyError, parse(TEXT).value, "other", {})

    def test_versions(self):
        users = [
            {"country": "BE", "app": app} for app in ("2.10", "10", "2.9", "2", "1.99.1", "1.x", "")
        ]
        self.assertEqual(self.values(*users), "on on off off old off off")

    def test_rollouts(self):
        flags = parse(TEXT)
        for name in (f"é{n}" for n in range(300)):
            inside = zlib.crc32(f"checkout:{name}".encode()) % 100 < 25
            self.assertEqual(flags.value("checkout", {"id": name}), "beta" if inside else "off")
        flags = parse("flag a = x\ny if rollout 0\nz if rollout 100")
        self.assertEqual([flags.value("a", {}), flags.value("a", {"id": "1"})], ["x", "z"])

    def test_prerequisites_and_explanations(self):
        flags = parse(TEXT)
        self.assertEqual(flags.explain("wallet", {"team": "qa"}), ("yes", 3))
        self.assertEqual(flags.explain("wallet", {}), ("no", 2))
        self.assertEqual(flags.explain("checkout", {"app": "1"}), ("old", 9))

    def line_refused(self, text):
        with self.assertRaises(ConfigError, msg=text) as caught:
            parse(text)
        return caught.exception.line

    def test_errors(self):
        conditions = [
            "",
            "a is",
            "a is b and",
            "a is b c",
            "a > 1",
            "a < 1.x",
            "rollout 101",
            "flag z is y",
        ]
        for line in ["flag a = y", "flag b", "y", *(f"y if {text}" for text in conditions)]:
            self.assertEqual(self.line_refused(f"flag a = x\n\n{line}\n"), 3, line)
        self.assertEqual(self.line_refused("# a\ny if a is b"), 2)

    def test_circles(self):
        self.assertEqual(self.line_refused("flag a = x\ny if flag a is x"), 2)
        text = "".join(
            f"flag {flag} = x\ny if flag {needed} is x\n" for flag, needed in ["ab", "bc", "cb"]
        )
        self.assertIn(self.line_refused(text), (4, 6))
