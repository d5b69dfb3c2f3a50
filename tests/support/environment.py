"""The environment from before any test ran, for the few that install packages or download."""

import os

OUTER = dict(os.environ)
