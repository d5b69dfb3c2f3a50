"""AWS: the region, and a SigV4 signature from the credentials that botocore finds."""

import asyncio
import configparser
import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from dexter.ai.access import Access, filled_url
from dexter.ai.cloud import CLOUDS, require_extra
from dexter.ai.failures import Fault, ModelError
from dexter.ai.model import Model
from dexter.system.errors import DexterError, InputError
from dexter.system.text import bare_urls, one_line

DEFAULT_REGION = "us-east-1"
_SERVICE = "bedrock"
_SETTINGS = {
    "AWS_PROFILE": "profile",
    "AWS_CONFIG_FILE": "config_file",
    "AWS_SHARED_CREDENTIALS_FILE": "credentials_file",
}
"""botocore's names. A profile that it is told beats the keys among the process's variables."""
_IN_ARN = re.compile(r"arn:aws[\w-]*:bedrock:([a-z0-9-]+):")
_IN_HOST = re.compile(r"[/.]bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.")


class Account:
    def __init__(self, own: Mapping[str, str]) -> None:
        self._own, self._env = own, {**os.environ, **own}
        self._profile = self._env.get("AWS_PROFILE") or self._env.get("AWS_DEFAULT_PROFILE")
        self._credentials: Any = None
        self.secrets: set[str] = set()

    def address(self, model: Model) -> str:
        return filled_url(model, {**self._env, "AWS_REGION": self._region(model)})

    async def access(self, model: Model, headers: dict[str, str]) -> Access:
        require_extra()
        frozen = await asyncio.to_thread(self._frozen)
        self.secrets.update(filter(None, [frozen.secret_key, frozen.token]))
        return Access(self.address(model), headers, partial(_signed, frozen, self._region(model)))

    def refuse(self) -> None:
        self._credentials = None

    def _region(self, model: Model) -> str:
        if named := _IN_HOST.search(model.base_url) or _IN_ARN.match(model.id):
            return named[1]
        chosen = self._env.get("AWS_REGION") or self._env.get("AWS_DEFAULT_REGION")
        return (chosen or self._profile_region() or DEFAULT_REGION).strip()

    def _profile_region(self) -> str | None:
        """Not through botocore, which a request with a key does not need."""
        profile, region = self._profile or "default", None
        for variable, usual, _ in CLOUDS["aws"].files:
            path, parser = self._env.get(variable) or usual, configparser.RawConfigParser()
            try:
                parser.read(os.path.expanduser(path), encoding="utf-8-sig")
            except (configparser.Error, UnicodeError):  # its words may quote a line with a key
                raise InputError(f"{path} is not a valid AWS profile file; correct it.") from None
            for section in parser.sections():
                if section.removeprefix("profile ").strip(" \"'") == profile:
                    region = parser[section].get("region") or region
        return region

    def _frozen(self) -> Any:
        """May run a command or ask a server. botocore renews what is about to end."""
        import botocore.session
        from botocore.exceptions import ConnectionError, HTTPClientError

        try:
            self._credentials = self._credentials or self._find(botocore.session.Session())
            if self._credentials:
                return self._credentials.get_frozen_credentials()
        except (ConnectionError, HTTPClientError) as error:
            said = f"AWS's credentials could not be fetched ({_cause(error)}); try again"
            raise ModelError(said, Fault.TRANSIENT) from None
        except Exception as error:  # its providers let many kinds through
            raise DexterError(
                f"AWS's credentials cannot be used ({_cause(error)}); correct the profile, "
                "or run `aws sso login`."
            ) from None
        raise InputError("AWS has no credentials here; run `aws configure`, or set AWS_PROFILE.")

    def _find(self, session: Any) -> Any:
        """botocore reads the process's variables, and so must be told those of a login."""
        own = self._own
        for variable, setting in _SETTINGS.items():
            if variable in own:
                session.set_config_variable(setting, own[variable])
        if "AWS_ACCESS_KEY_ID" in own:
            secret, token = own.get("AWS_SECRET_ACCESS_KEY", ""), own.get("AWS_SESSION_TOKEN")
            session.set_credentials(own["AWS_ACCESS_KEY_ID"], secret, token)
        return session.get_credentials()


def _cause(error: Exception) -> str:
    return one_line(bare_urls(str(error)))


def _signed(
    credentials: Any, region: str, url: str, headers: Mapping[str, str], body: bytes
) -> dict[str, str]:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest

    request = AWSRequest("POST", url, {"content-type": "application/json", **headers}, body)
    SigV4Auth(credentials, _SERVICE, region).add_auth(request)
    return {name.lower(): value for name, value in request.headers.items()}
