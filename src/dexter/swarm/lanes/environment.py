"""The environment of a lane."""

import os
from collections.abc import Mapping
from pathlib import Path

from dexter.ai.credentials import Credentials
from dexter.guard.environment import OTHER_PROVIDER_VARIABLES, command_environment
from dexter.runtime.nesting import VARIABLE
from dexter.swarm.lanes.lane import Lane


def lane_environment(
    lane: Lane, credentials: Credentials, cwd: Path, changes: Mapping[str, str | None]
) -> dict[str, str]:
    """That of any command, and its provider's variables as the user set them. A key that only
    Dexter holds is in no variable."""
    of_all = OTHER_PROVIDER_VARIABLES | credentials.variables()
    own = {
        name: value
        for name, value in os.environ.items()
        if (name.startswith(lane.variables) if lane.provider else name in of_all)
    }
    return command_environment(
        credentials, cwd, {**own, **lane.environment, **changes, VARIABLE: None}
    )
