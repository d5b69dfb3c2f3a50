"""Usage: python -m bench [PART...]. Exits with 1 if a target is missed."""

import gc
import os
import platform
import sys
import tempfile
from pathlib import Path

from bench import (
    build,
    checkpoints,
    cluster,
    cluster_scale,
    codemode,
    headless,
    interactive,
    long_sessions,
    mcp,
    sandbox,
    skills,
    swarm,
    timeline,
    trove,
    web,
)
from bench.contenders import install_dexter, install_pi
from bench.report import HEADING
from dexter.testing import ScriptedServer

PARTS = {
    "headless": headless.measure,
    "skills": skills.measure,
    "mcp": mcp.measure,
    "codemode": codemode.measure,
    "long-sessions": long_sessions.measure,
    "interactive": interactive.measure,
    "checkpoints": checkpoints.measure,
    "sandbox": sandbox.measure,
    "swarm": swarm.measure,
    "cluster": cluster.measure,
    "build": build.measure,
    "timeline": timeline.measure,
    "web": web.measure,
    "trove": trove.measure,
}
ONLY_BY_NAME = {
    "cluster-costs": cluster_scale.measure,
    "cluster-histories": cluster_scale.measure_histories,
}


def main(names: list[str]) -> int:
    known = PARTS | ONLY_BY_NAME
    if not known.keys() >= set(names):
        sys.exit(f"The parts are {', '.join(known)}.")
    missed = False
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, ScriptedServer() as server:
        dexter, pi = install_dexter(Path(folder)), install_pi()
        gc.freeze()
        system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        print(f"{system}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}\n")
        print(HEADING)
        for name in names or PARTS:
            for row in known[name](server, dexter, pi):
                print(row, flush=True)
                missed |= row.missed
    return int(missed)


sys.exit(main(sys.argv[1:]))
