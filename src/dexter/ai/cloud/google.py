"""Google Cloud: the project's address, and a token from the application default credentials."""

import asyncio
import logging
import os
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from dexter.ai.access import Access, filled_url
from dexter.ai.cloud import require_extra
from dexter.ai.failures import Fault, ModelError
from dexter.ai.model import Model
from dexter.system.errors import DexterError, InputError
from dexter.system.text import bare_urls, one_line

REQUEST_SECONDS = 30.0
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_PROJECT, _LOCATION = "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"
_REGIONAL_HOST = "{GOOGLE_CLOUD_LOCATION}-aiplatform.googleapis.com"
_OTHER_HOSTS = {
    "global": "aiplatform.googleapis.com",
    "us": "aiplatform.us.rep.googleapis.com",
    "eu": "aiplatform.eu.rep.googleapis.com",
}
_PROJECT_PATH = "/projects/{GOOGLE_CLOUD_PROJECT}/locations/{GOOGLE_CLOUD_LOCATION}"


class Account:
    def __init__(self, own: Mapping[str, str]) -> None:
        self._env = env = {**os.environ, **own}
        self._project = env.get(_PROJECT) or env.get("GCLOUD_PROJECT")
        self._credentials: Any = None
        self.secrets: set[str] = set()

    def address(self, model: Model) -> str:
        """A key belongs to a project, so the address need not name one."""
        url = model.base_url if self._project else model.base_url.replace(_PROJECT_PATH, "")
        return self._filled(replace(model, base_url=url))

    async def access(self, model: Model, headers: dict[str, str]) -> Access:
        if not (self._credentials and self._credentials.valid):
            require_extra()
            self._credentials = await asyncio.to_thread(self._renewed)
            self.secrets.add(self._credentials.token)
        self._credentials.apply(own := dict[str, str]())
        return Access(self._filled(model), own | headers)

    def refuse(self) -> None:
        self._credentials = None

    def _filled(self, model: Model) -> str:
        location = self._env.get(_LOCATION, "").strip() or "global"
        url = model.base_url.replace(_REGIONAL_HOST, _OTHER_HOSTS.get(location, _REGIONAL_HOST))
        values = {**self._env, _LOCATION: location, _PROJECT: self._project or ""}
        return filled_url(replace(model, base_url=url), values)

    def _renewed(self) -> Any:
        from google.auth import exceptions
        from google.auth.transport.requests import Request

        try:
            credentials = self._credentials or self._find()
            credentials.refresh(partial(Request(), timeout=REQUEST_SECONDS))
        except Exception as error:  # a damaged file raises its parsers' errors
            cause = one_line(bare_urls(str(error.args[0] if error.args else error)))
            if isinstance(error, exceptions.TransportError) or getattr(error, "retryable", False):
                said = f"Google's token could not be fetched ({cause}); try again"
                raise ModelError(said, Fault.TRANSIENT) from None
            kind = DexterError if isinstance(error, exceptions.RefreshError) else InputError
            raise kind(
                f"Google Cloud's credentials cannot be used ({cause}); run "
                "`gcloud auth application-default login`."
            ) from None
        return credentials

    def _find(self) -> Any:
        import google.auth

        library: Any = google.auth
        # Its advice on projects and quotas would land in the middle of the screen.
        logging.getLogger("google.auth").addHandler(logging.NullHandler())
        warnings.filterwarnings("ignore", module=r"google\.auth")
        if path := self._env.get("GOOGLE_APPLICATION_CREDENTIALS"):
            found, project = library.load_credentials_from_file(os.path.expanduser(path), _SCOPES)
        else:
            found, project = library.default(_SCOPES)
        self._project = self._project or project or found.quota_project_id
        return found
