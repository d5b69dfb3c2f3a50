import subprocess
import sys
import unittest

from usage import usage


def of(rows):
    return usage(iter(["meter,day,dial", *rows.split()]))


class Check(unittest.TestCase):
    def test_command(self):
        output = subprocess.check_output([sys.executable, "usage.py", "readings.csv"], text=True)
        self.assertEqual(output, "garage 30\nkitchen 45\n")

    def test_any_order(self):
        self.assertEqual(of("a,100,70 b,1,5 a,9,10 c,4,8 a,20,30 b,2,6"), {"a": 60, "b": 1, "c": 0})

    def test_several_turns_of_the_dial(self):
        self.assertEqual(of("a,1,90000 a,2,50000 a,3,10000"), {"a": 120000})

    def test_corrections(self):
        self.assertEqual(of("a,1,10 a,2,900 b,1,0 a,3,40 a,2,20"), {"a": 30, "b": 0})

    def test_no_rows(self):
        self.assertEqual(of(""), {})
