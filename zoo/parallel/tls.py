"""A workaround for CPython issue 148594, which breaks Dask's TLS connections from Python 3.13 on.

A failed read or write leaves its error in OpenSSL's queue for the thread. The next read that would
block, on any other connection, then fails with that error. So one lost worker would disconnect all.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class IsolatedSocket(ssl.SSLSocket):
    """A TLS socket whose errors do not reach the thread's other connections."""

    def read(self, *arguments: Any, **options: Any) -> Any:
        with self._clear_errors_on_failure():
            return super().read(*arguments, **options)

    def send(self, *arguments: Any, **options: Any) -> int:
        with self._clear_errors_on_failure():
            return super().send(*arguments, **options)

    def do_handshake(self, block: bool = False) -> None:
        with self._clear_errors_on_failure():
            super().do_handshake(block)

    @contextmanager
    def _clear_errors_on_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not isinstance(error, ssl.SSLError):  # for those, CPython has cleared the queue
                # `ssl` does not expose ERR_clear_error, but calls it for each new connection.
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_side=True)
            raise


def isolate_tls_errors() -> None:
    """Make the TLS sockets that this process opens from now on `IsolatedSocket`s."""
    if ssl.SSLContext.sslsocket_class is ssl.SSLSocket:
        ssl.SSLContext.sslsocket_class = IsolatedSocket


def dask_setup(worker: object) -> None:
    """Dask calls this in each `worker` that preloads this module."""
    isolate_tls_errors()
