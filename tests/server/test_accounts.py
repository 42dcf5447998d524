"""With no token, a server answers only to the account that started it."""

import os
import re
import socket
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from doxa.server import access

NOBODY = 65534
as_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="only root can act as another account")


def status(url, account=None, headers=None):
    """Of a request over a socket that this account owns."""
    address = urlsplit(url)
    connection = HTTPConnection(address.hostname, address.port)
    connection.sock = socket.socket(socket.AF_INET6 if ":" in address.hostname else socket.AF_INET)
    with connection.sock as end:
        if account:
            os.fchown(end.fileno(), account, account)
        end.connect((address.hostname, address.port))
        connection.request("POST", address.path, b"{}", {"content-type": "application/json"} | (headers or {}))
        return connection.getresponse().status


@as_root
@pytest.mark.parametrize("path", ["/_doxa/session", "/s/shop/_doxa/confirm", "/v1/chat/completions", "/v1/models"])
def test_another_account_is_refused_by_the_viewer_and_the_proxy(proxy, provider, path):
    assert status(proxy.url + path, NOBODY) == 403
    assert provider.seen == []
    assert status(proxy.url + path) != 403


@as_root
def test_another_account_gets_in_with_a_token(start):
    assert status(start(token=("shared",)).url + "/_doxa/session", NOBODY, {"x-doxa-token": "shared"}) == 200


@as_root
def test_another_account_is_refused_by_mcp_over_http(tmp_path):
    command = [sys.executable, "-m", "doxa", "mcp", "--http", "--port", "0", "--data", str(tmp_path)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stderr.readline())[0]
            assert status(url, NOBODY) == 403
            assert status(url, headers={"x-forwarded-for": "127.0.0.2"}) != 403
        finally:
            server.terminate()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_own_socket_is_known_in_both_ways_and_a_closed_one_is_not(host):
    try:
        listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError:
        pytest.skip(f"this machine has no {host}")
    with listener, socket.create_connection(listener.getsockname()[:2]) as client, listener.accept()[0] as served:
        ends = served.getpeername(), served.getsockname()
        assert access._is_in_own_process(*ends)
        assert access._owner_by_kernel(*ends) in (os.geteuid(), None)

        client.close()
        assert not access._is_in_own_process(*ends)
        assert access._owner_by_kernel(*ends) in (-1, None)
