"""The sandbox on macOS. In a profile, the last rule that matches decides."""

import os
import shlex

from dexter.guard.sandbox.policy import Access, Layout, Policy
from dexter.guard.sandbox.remedies import quoted, unavailable
from dexter.system.errors import InputError

_PROGRAM = "/usr/bin/sandbox-exec"
# Users, logs, certificates and file events; not the keychain, the clipboard or launching apps.
_SERVICES = (
    *("system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "bsd.dirhelper"),
    *("system.logger", "logd", "system.notification_center", "trustd.agent", "FSEvents"),
)
_NETWORK_SERVICES = (
    *("dnssd.service", "SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration"),
)
_BASE = (
    "(version 1)",
    "(deny default)",
    "(allow process-exec process-fork signal sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm)",
    "(allow process-info* (target same-sandbox))",
    "(allow file-read* system-socket)",
    '(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|tty.*|fd/[0-9]+)$"))',
)
_ONLINE = (
    '(allow network-bind network-inbound (local ip "*:*"))',
    '(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))',
)
_OFFLINE = (
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)
_SOCKETS = "network-bind network-outbound"
_OPERATIONS = {
    Access.WRITE: (f"allow file-read* file-write* {_SOCKETS}",),
    Access.READ: ("allow file-read* network-outbound", "deny file-write*"),
    Access.HIDDEN: (f"deny file-read* file-write* {_SOCKETS}",),
}


class Seatbelt:
    """Its commands share the machine's processes and loopback, so there is nothing to keep."""

    def __init__(self, policy: Policy) -> None:
        self._network = policy.network

    async def start(self) -> None:
        pass

    async def close(self) -> None:
        pass

    def failure(self, output: str) -> InputError:
        remedy = "start Dexter outside any other sandbox"
        return unavailable(f"sandbox-exec failed ({quoted(output)})", remedy)

    def launcher(self, layout: Layout) -> str:
        """Paths are parameters, so that no name can be taken for a rule."""
        services = _SERVICES + _NETWORK_SERVICES * self._network
        names = " ".join(f'(global-name "com.apple.{name}")' for name in services)
        lines = [*_BASE, f"(allow mach-lookup {names})", *(_ONLINE if self._network else _OFFLINE)]
        rules = [(path, "subpath", _OPERATIONS[access]) for path, access in layout.rules.items()]
        guarded = (p for p, access in layout.rules.items() if access is not Access.WRITE)
        anchors = sorted(layout.anchors(path for path in guarded if os.path.exists(path.parent)))
        rules += [(path, "literal", ("deny file-write-unlink",)) for path in anchors]
        parameters = []
        for number, (path, scope, operations) in enumerate(rules):
            parameters += ["-D", f"P{number}={path}"]
            lines += [f'({operation} ({scope} (param "P{number}")))' for operation in operations]
        return "exec " + shlex.join([_PROGRAM, *parameters, "-p", "\n".join(lines)]) + ' "$@"'
