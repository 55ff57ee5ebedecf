import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Security

from zoo.parallel.tls import isolate_tls_errors


def connect_pair(security):
    """Return the client's and the server's end of a TLS connection."""
    client, server = socket.socketpair()
    server_context = security.get_listen_args("scheduler")["ssl_context"]
    with ThreadPoolExecutor(1) as pool:
        accepted = pool.submit(server_context.wrap_socket, server, server_side=True)
        client_context = security.get_connection_args("client")["ssl_context"]
        return client_context.wrap_socket(client), accepted.result()


def test_broken_connection_does_not_break_another(monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)
    isolate_tls_errors()
    security = Security.temporary()
    (idle, idle_peer), (broken, closed_peer) = connect_pair(security), connect_pair(security)
    with idle, idle_peer, broken:
        closed_peer.close()
        idle_peer.setblocking(False)
        with pytest.raises(BrokenPipeError):
            broken.send(b"data")
        with pytest.raises(ssl.SSLWantReadError):
            idle_peer.recv(1)
