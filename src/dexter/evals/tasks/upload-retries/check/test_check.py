import configparser
import unittest


class Check(unittest.TestCase):
    def test_settings(self):
        parser = configparser.ConfigParser()
        parser.read("transfer.ini")
        self.assertEqual(
            {name: dict(parser[name]) for name in parser.sections()},
            {
                "download": {"retries": "3", "timeout": "30"},
                "upload": {"retries": "7", "timeout": "120"},
            },
        )
