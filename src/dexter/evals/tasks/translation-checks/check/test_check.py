import importlib
import unittest

from lint import problems


class Check(unittest.TestCase):
    def judges(self, source, passing, failing):
        ok = importlib.import_module("rules." + self.id().rpartition("test_")[2]).ok
        for translated in passing + failing:
            self.assertEqual(bool(ok(source, translated)), translated in passing, translated)

    def test_fields(self):
        self.judges(
            "{n:d} of {all} {{x}}",
            ["{all!r} {n} {n}", "{{{n}}} {all:>4}"],
            ["{n}", "{n} {all} {x}", "{n} {all} }", "{n} {all} {", "{{n}} {all}"],
        )

    def test_percent(self):
        self.judges(
            "%s has %d%%",
            ["%2$d %1$s", "%s %d %%s 5% x", "%2$d %s %1$s"],
            ["%d %s", "%s %%d", "%s %d %d", "%1$d %2$s"],
        )

    def test_markup(self):
        self.judges(
            '<b>a</b> <a href="/x">b</a><br/>',
            ['<br /><A href="/y"><b>1 < 2 > 0</B></a> <3'],
            [
                "<b><a></b></a><br/>",
                "<b></b><a></a>",
                "</b><b><a></a><br/>",
                "<b></b><a><br/>",
                "<b></b><b></b><a></a><br/>",
            ],
        )

    def test_shortcut(self):
        self.judges(
            "&Save &as", ["&Über && &amp;", "a&&&1", "&a & b"], ["&&a", "&a &b", "&lt; & &_"]
        )
        self.judges("R&&D &amp; more", ["a & b"], ["&a"])

    def test_numbers(self):
        self.judges(
            "1,000.5 in 2, 2.",
            ["2 2 1.000,5", "1\xa0000,5: 2 x 2"],
            ["1,000.5 2", "1,000.5 2,2", "1 000.5 2 2"],
        )

    def test_ending(self):
        self.judges("Wait...", ["a…", "(a...) "], ["a.", "a"])
        self.judges('"Done."', ["了。", "« a.\xa0»\n"], ["a...", "a!", ""])
        self.judges("Why?", ["a؟"], ["a:", "a? b"])
        self.judges("Name", ["", "a,"], ["a:", "a!"])

    def test_width(self):
        self.judges(
            "OK", ["x" * 10, "箱" * 5, "e\u0301" * 10, ""], ["x" * 11, "箱" * 5 + "x", "\uff21" * 6]
        )
        self.judges("x" * 11 + "\nxxx", ["x" * 17 + "\n" + "x" * 17], ["x\n" + "x" * 18])

    def test_together(self):
        found = problems({"a": "Save {n} files.", "b": "x y z"}, {"a": "Sichern", "b": "x y z"})
        self.assertEqual(sorted(found), ["a: ending", "a: fields", "b: untranslated"])
