"""NASA Earthdata, through earthaccess.

Its top-level `login` and `download` are passed by. They ask for a password on the terminal, probe
for an AWS region, and wait on a silent connection for ever.
"""

import dataclasses
import logging
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import earthaccess
import requests
from earthaccess.exceptions import LoginAttemptFailure, LoginStrategyUnavailable
from earthaccess.system import CMRBaseURL

from zoo.core.errors import UserError
from zoo.data.download import service
from zoo.data.download.folder import Part
from zoo.data.grids.product import Download

SITE = "https://urs.earthdata.nasa.gov"
_LOGIN_REMEDY = (
    f"With an account at {SITE}, set EARTHDATA_TOKEN, or EARTHDATA_USERNAME and "
    "EARTHDATA_PASSWORD, or add that host to ~/.netrc."
)
_SEVERAL_ARGUMENTS = ("temporal", "bounding_box", "point")  # earthaccess takes these as tuples


class _Impatient(requests.adapters.HTTPAdapter):
    def send(self, *arguments: Any, **options: Any) -> requests.Response:
        options["timeout"] = service.TIMEOUT
        return super().send(*arguments, **options)


class Earthdata:
    def __init__(self) -> None:
        self._auth = earthaccess.Auth()
        self._insisting(self._log_in)
        self._session = self._auth.get_session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, _Impatient())

    def files(self, download: Download, part: Part) -> dict[str, service.Transfer]:
        query = earthaccess.DataGranulesQuery(self._auth)
        query.session = self._session
        try:
            for key, value in part.request.items():
                several = key in _SEVERAL_ARGUMENTS and isinstance(value, list)
                query.parameters(**{key: tuple(value) if several else value})
        except (TypeError, ValueError) as error:
            raise UserError(
                f"Earthdata cannot be searched by {key}={value!r} ({error}). "
                "Correct download.request: its keys are those of earthaccess.search_data."
            ) from error
        granules = self._insisting(query.get_all)
        links = [link for granule in granules for link in granule.data_links(access="https")]
        # The provider's names are kept: some files tell their day in no other way.
        return {
            PurePosixPath(urlsplit(link).path).name: partial(self._transfer, link) for link in links
        }

    def _log_in(self) -> None:
        system = earthaccess.PROD
        if url := os.environ.get("ZOO_EARTHDATA_URL"):
            system = dataclasses.replace(system, cmr_base_url=CMRBaseURL(f"{url.rstrip('/')}/"))
        for strategy in ("environment", "netrc"):
            try:
                if self._auth.login(strategy, system=system).authenticated:
                    return
            except LoginStrategyUnavailable:
                continue
            except LoginAttemptFailure:
                raise UserError(f"Earthdata does not accept the login. {_LOGIN_REMEDY}") from None
        raise UserError(f"Earthdata needs a login, and there is none. {_LOGIN_REMEDY}")

    def _transfer(self, link: str, target: Path) -> None:
        self._insisting(partial(self._save, link, target))

    def _save(self, link: str, target: Path) -> None:
        with self._session.get(link, stream=True) as response:
            # An archive that the user has not authorised answers with a web page.
            is_page = response.ok and "html" in response.headers.get("Content-Type", "")
            if is_page or response.status_code in (401, 403):
                raise UserError(
                    f"Earthdata withholds {target.name}. Log in at {SITE}/profile, accept the "
                    "archive's licence (EULA), authorise its application, and check that your "
                    "token has not expired."
                )
            response.raise_for_status()
            with target.open("wb") as file:
                file.writelines(response.iter_content(2**20))  # raises if it ends too soon

    def _insisting[Result](self, action: Callable[[], Result]) -> Result:
        tries = 0
        while True:
            try:
                return action()
            # A search's HTTP error comes as RuntimeError, and an odd reply as KeyError.
            except (requests.RequestException, RuntimeError, KeyError) as error:
                response = getattr(error.__cause__ or error, "response", None)
                status = 0 if response is None else response.status_code
                token = (self._auth.token or {}).get("access_token", "").strip()
                answer = service.quoted(error, [token, self._auth.password])
            if status == 401:
                raise UserError(f"Earthdata does not accept the login. {_LOGIN_REMEDY}")
            if 400 <= status < 500 and status not in (408, 429):
                raise UserError(
                    f"Earthdata refused the request ({answer}). Check what --dry-run prints."
                )
            if (tries := tries + 1) == service.TRIES:
                raise UserError(
                    f"Earthdata did not deliver ({answer}). "
                    "Try again later: the same command resumes."
                )
            logging.getLogger(__name__).warning("  %s. Again in %g s.", answer, service.PAUSE)
            time.sleep(service.PAUSE)
