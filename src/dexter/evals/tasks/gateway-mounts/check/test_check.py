import unittest

from gateway import Gateway

ROUTES = {
    "/apiary/hives": ("site", "/apiary/hives"),
    "/api/items": ("api", "/items"),
    "/api/api/": ("api", "/api/"),
    "/api": ("api", "/"),
    "/api/v2/": ("new", "/"),
    "/api/v22": ("api", "/v22"),
    "/api?next=/v2/a?b": ("api", "/?next=/v2/a?b"),
    "/api/v2/a?q=%20": ("new", "/a?q=%20"),
    "/": ("site", "/"),
}


class Check(unittest.TestCase):
    def test_routes(self):
        gateway = Gateway()
        for mount in [("/", "site"), ("/api", "old"), ("/api/v2", "new"), ("/api/", "api")]:
            gateway.mount(*mount)
        self.assertEqual({target: gateway.route(target) for target in ROUTES}, ROUTES)

    def test_no_match(self):
        gateway = Gateway()
        gateway.mount("/api", "api")
        self.assertRaises(LookupError, gateway.route, "/apiary")
