"""Reaching a Temporal server, by Temporal's own settings, and waiting out its absence."""

import asyncio
import functools
import logging
import random
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

import msgspec
from temporalio import converter, runtime
from temporalio.api.common.v1 import Payload
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfigProfile
from temporalio.service import RPCError, RPCStatusCode

from dexter.system import debuglog
from dexter.system.errors import DexterError, InputError

CONNECT_SECONDS = 10
RPC_TIMEOUT = timedelta(seconds=20)
_FIRST_PAUSE_SECONDS = 0.05
_ADDRESS = re.compile(r"(\w[\w.-]{0,252}|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})", re.ASCII)
_REFUSED = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED)
_PASSING = (
    *(RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED),
    *(RPCStatusCode.RESOURCE_EXHAUSTED, RPCStatusCode.ABORTED, RPCStatusCode.UNKNOWN),
    RPCStatusCode.INTERNAL,
    RPCStatusCode.FAILED_PRECONDITION,  # as for an update that meets a failed workflow task
)

_T = TypeVar("_T")


class Gone(DexterError):
    """The server does not have the workflow, or it has ended and can take nothing more."""


class _Json(converter.EncodingPayloadConverter):
    @property
    def encoding(self) -> str:
        return "json/plain"

    def to_payload(self, value: Any) -> Payload:
        return Payload(metadata={"encoding": b"json/plain"}, data=msgspec.json.encode(value))

    def from_payload(self, payload: Payload, type_hint: type | None = None) -> Any:
        return msgspec.json.decode(payload.data, type=type_hint or Any)


class _Payloads(converter.CompositePayloadConverter):
    def __init__(self) -> None:
        plain = converter.BinaryNullPayloadConverter(), converter.BinaryPlainPayloadConverter()
        super().__init__(*plain, _Json())


class _ToDebugLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        debuglog.record(RuntimeWarning(self.format(record)))


@functools.cache
def _quiet_runtime() -> runtime.Runtime:
    """The core's own log is off: forwarding it calls into Python from threads that outlive it."""
    logger = logging.getLogger("temporalio")
    logger.addHandler(_ToDebugLog(logging.WARNING))
    logger.propagate = False
    telemetry = runtime.TelemetryConfig(logging=None)
    return runtime.Runtime(telemetry=telemetry, worker_heartbeat_interval=None)


async def connect(address: str) -> Client:
    """A server that cannot be used is an error now. Later, `patiently` waits for it."""
    if not (match := _ADDRESS.fullmatch(address)) or not 0 < int(match[2]) < 2**16:
        raise InputError("--cluster takes a Temporal server's HOST:PORT, such as localhost:7233.")
    try:
        settings = replace(ClientConfigProfile.load(), address=address).to_client_connect_config()
    except (RuntimeError, OSError, ValueError) as error:
        raise InputError(
            f"Temporal's settings cannot be used ({_cause(error)}); "
            "correct temporal.toml or the TEMPORAL_ variables."
        ) from None
    data = converter.DataConverter(payload_converter_class=_Payloads)
    namespace = settings.get("namespace", "default")
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            client = await Client.connect(**settings, data_converter=data, runtime=_quiet_runtime())
            request = DescribeNamespaceRequest(namespace=namespace)
            await client.workflow_service.describe_namespace(request)
            return client
    except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
        debuglog.record(error)
        if isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND:
            raise InputError(
                f"Temporal at {address} has no namespace {namespace!r}; "
                "create it, or set TEMPORAL_NAMESPACE."
            ) from None
        if re.search("Unauthenticated|PermissionDenied", str(error)) or (
            isinstance(error, RPCError) and error.status in _REFUSED
        ):
            raise InputError(_refusal(f"Temporal at {address}")) from None
        how = "with" if settings.get("tls") else "without"
        raise InputError(
            f"Temporal cannot be reached at {address} {how} TLS ({_cause(error)}); start it, as "
            "with `temporal server start-dev`, or check the address and the TEMPORAL_TLS settings."
        ) from None


async def patiently(call: Callable[[], Awaitable[_T]], longest_pause: float = 2) -> _T:
    """Repeat a call, which must be safe to repeat, while the server is away or busy."""
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            return await call()
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                raise Gone(
                    "Temporal no longer has the run, since its retention has passed or the server "
                    "was started again without a database; run the tasks anew."
                ) from error
            if error.status in _REFUSED:
                raise DexterError(_refusal("Temporal")) from error
            if error.status not in _PASSING:
                raise DexterError(f"Temporal refused a request: {_cause(error)}.") from error
        await asyncio.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, longest_pause)


def _refusal(server: str) -> str:
    return (
        f"{server} refuses these credentials; "
        "check TEMPORAL_API_KEY, the client certificate and TEMPORAL_NAMESPACE."
    )


def _cause(error: Exception) -> str:
    """The core's errors are Rust's nested debug text, whose innermost part says most."""
    text = str(error).partition("\n")[0]  # further lines quote the settings file
    inner = re.findall(r'message: "([^"]+)"|error: (\w+\(\w+)', text)
    return ("".join(inner[-1]).replace("(", ": ") if inner else text)[:200] or "no answer"
