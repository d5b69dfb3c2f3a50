import argparse


def parse(argv):
    parser = argparse.ArgumentParser(prog="thumbs")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--prefix")
    parser.add_argument("--no-cache", dest="cache", action="store_false", default=None)
    parser.add_argument("--verbose", action="store_true", default=None)
    return vars(parser.parse_args(argv))
