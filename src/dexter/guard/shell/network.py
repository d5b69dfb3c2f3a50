"""Programs that can send data to another machine."""

import re
from collections.abc import Callable

from dexter.guard.shell.call import Call
from dexter.guard.shell.marks import NAME, UNKNOWN, Word
from dexter.guard.shell.options import Options

SENDS = "sends data to another machine"
_LOCAL = (
    r"(?i)(\w+://)?([^/@?#\\]*@)?(([\w-]+\.)*localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])"
    rf"(:[\d{NAME}{UNKNOWN}]*)?([/?#].*)?"
)
_CURL_BODY = (
    "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form "
    "--form-string -T --upload-file"
)
_CURL_FILES = "-o --output -D --dump-header -c --cookie-jar --output-dir --trace --stderr"
_CURL = (
    f"{_CURL_BODY} {_CURL_FILES} -X --request -H --header -u --user -A --user-agent -e --referer "
    "-b --cookie -m --max-time --connect-timeout --retry --retry-delay --retry-max-time -w "
    "--write-out -x --proxy -K --config --cacert --cert --key -r --range --resolve --max-redirs"
)
_WGET_BODY = "--post-data --post-file --body-data --body-file"
_WGET_FILES = "-O --output-document -P --directory-prefix -o --output-file"
_WGET = f"{_WGET_BODY} {_WGET_FILES} --method --header -T --timeout -t --tries -U"
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def is_local(address: str) -> bool:
    return bool(re.fullmatch(_LOCAL, address))


def is_remote_path(path: str) -> bool:
    return ":" in path.partition("/")[0]


def _judge(call: Call, sends: bool, addresses: list[Word]) -> None:
    call.stem = 0
    if sends and not (addresses and all(is_local(word.value) for word in addresses)):
        call.risk = SENDS


def _curl(call: Call) -> None:
    options = Options(call.args, _CURL)
    call.writes(*options.values(_CURL_FILES))
    if options.has("-O --remote-name"):
        call.writes(Word.of("."))
    call.reads(*options.values("-T --upload-file"))
    uploads = options.has("-T --upload-file -K --config")
    for word in options.values(f"{_CURL_BODY} -H --header"):
        if found := re.match(r"(\w*=?[@<])[^;]*", word.value):
            call.reads(Word.of(found[0]).after(found.end(1)))
            uploads = True
    call.reads(*(word.after(7) for word in options.operands if word.value.startswith("file://")))
    method = any(w.value.upper() not in _SAFE_METHODS for w in options.values("-X --request"))
    body = options.has(_CURL_BODY) and not options.has("-G --get")
    _judge(call, uploads or method or body, options.operands + options.values("-x --proxy --url"))


def _wget(call: Call) -> None:
    options = Options(call.args, _WGET)
    call.writes(*options.values(_WGET_FILES) or [Word.of(".")])
    call.reads(*options.values("--post-file --body-file"))
    method = any(word.value.upper() not in _SAFE_METHODS for word in options.values("--method"))
    _judge(call, method or options.has(_WGET_BODY), options.operands)


def _httpie(call: Call) -> None:
    operands = Options(call.args, "-a --auth -o --output").operands
    method = operands.pop(0).value if operands and operands[0].value.isupper() else "GET"
    body = any(re.match(r"[\w.-]*(:?=(?!=)|@)", word.value) for word in operands[1:])
    addresses = [Word.of(re.sub("^:", "localhost:", word.value)) for word in operands[:1]]
    _judge(call, body or method not in _SAFE_METHODS, addresses)


def _socket(call: Call) -> None:
    options = Options(call.args, "-w -p -q -i")
    _judge(call, not options.has("-z -l -h"), options.operands[:1])


def _scp(call: Call) -> None:
    operands = Options(call.args, "-i -P -o -F -J -l -c").operands
    call.reads(*(word for word in operands[:-1] if not is_remote_path(word.value)))
    if operands and (is_remote_path(operands[-1].value) or UNKNOWN in operands[-1].value):
        call.risk = SENDS
    else:
        call.writes(*operands[-1:])


HANDLERS: dict[str, Callable[[Call], None]] = {
    **dict.fromkeys(("http", "https", "xh"), _httpie),
    **dict.fromkeys(("nc", "ncat", "netcat", "telnet"), _socket),
    "curl": _curl,
    "wget": _wget,
    "scp": _scp,
}
