"""The Climate and Atmosphere Data Stores, through cdsapi."""

import errno
import logging
import os
import warnings
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import cdsapi
import requests

from zoo.core.errors import UserError
from zoo.data.download import service
from zoo.data.download.folder import Part
from zoo.data.grids.product import Download

SITES = {
    "cds": "https://cds.climate.copernicus.eu",
    "ads": "https://ads.atmosphere.copernicus.eu",
}
_SUFFIXES = {"grib": ".grib", "netcdf_zip": ".zip"}


class Copernicus:
    def __init__(self, store: str) -> None:
        self._title, self._site = f"The {store.upper()}", SITES[store]
        file = Path(os.environ.get("CDSAPI_RC", "~/.cdsapirc")).expanduser()
        try:
            stored = cdsapi.api.read_config(file) if file.exists() else {}
        except UnicodeDecodeError as error:
            raise UserError(f"{file} is not plain text. Save it as UTF-8.") from error
        self._key: str = (os.environ.get("CDSAPI_KEY") or stored.get("key", "")).strip()
        self._key_remedy = (
            f"Copy the token from {self._site}/profile into {file} as `key: TOKEN`, "
            "or set CDSAPI_KEY."
        )
        if not self._key:
            raise UserError(f"{self._title} needs a key, and there is none. {self._key_remedy}")
        # With a colon, cdsapi would speak the protocol that was retired in 2024.
        if ":" in self._key or not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"The key is of the old form UID:KEY, or garbled. {self._key_remedy}")
        # cdsapi's one URL usually names one store, but we need two. Any other host is meant.
        own = os.environ.get("CDSAPI_URL") or stored.get("url", "")
        if (urlsplit(own).hostname or "").endswith((".copernicus.eu", ".ecmwf.int")):
            own = ""
        url = os.environ.get(f"ZOO_{store.upper()}_URL") or own or f"{self._site}/api"
        self.url = url.rstrip("/")
        self._verify = stored.get("verify") != "0"

    def files(self, download: Download, part: Part) -> dict[str, service.Transfer]:
        suffix = _SUFFIXES.get(str(part.request.get("data_format")), ".nc")
        return {part.name + suffix: partial(self._retrieve, download.dataset, part.request)}

    @cached_property
    def _client(self) -> Any:
        logger = logging.getLogger(__name__)

        def say(message: object) -> None:
            logger.info("  %s", service.quoted(message, [self._key]))

        # It warns if it cannot get the store's news. The request will then say what is wrong.
        with warnings.catch_warnings(action="ignore"):
            return cdsapi.Client(
                self.url,
                self._key,
                verify=self._verify,
                timeout=service.TIMEOUT,
                retry_max=service.TRIES,  # its own 500 tries last 17 hours
                sleep_max=service.PAUSE,
                progress=logger.isEnabledFor(logging.INFO),
                info_callback=say,
                warning_callback=say,
                error_callback=say,
                debug_callback=lambda *_: None,  # these hold the key
            )

    def _retrieve(self, dataset: str, request: dict[str, Any], target: Path) -> None:
        try:
            self._client.retrieve(dataset, request, str(target))  # which checks the size
        except Exception as error:  # from a failed assertion to a KeyError on an odd reply
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise
            raise UserError(self._explained(error, dataset)) from None

    def _explained(self, error: Exception, dataset: str) -> str:
        response = error.response if isinstance(error, requests.HTTPError) else None
        status = 0 if response is None else response.status_code
        # The first of several lines only repeats the status and the URL.
        words = str(error).partition("\n")[2] if status else ""
        answer = service.quoted(words or error, [self._key])
        page = f"{self._site}/datasets/{dataset}"
        if status in (401, 403) and any(w in words.lower() for w in ("licen", "terms", "polic")):
            return (
                f"{self._title} wants a licence accepted first ({answer}). "
                f"Log in, and accept it at {page}?tab=download"
            )
        if status == 401:
            return f"{self._title} does not accept the key. {self._key_remedy}"
        if 400 <= status < 500 and status not in (408, 429):
            return (
                f"{self._title} refused the request ({answer}). Compare what --dry-run prints "
                f"with the form at {page}, and correct download.dataset, names or request."
            )
        return (
            f"{self._title} at {self.url} did not deliver ({answer}). "
            "Try again later: the same command resumes."
        )
