"""Keeps the code under test from the network, from the compiler and from leaving files behind."""

import ipaddress
import sys
from importlib.machinery import SourceFileLoader

_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}


def isolate():
    sys.addaudithook(_refuse_remote_hosts)
    sys.modules["dagsmith"] = None  # generated files must stand without the compiler
    _cache_only_installed_code()


def _refuse_remote_hosts(event, args):
    if event in _LOOKUPS:
        host = args[0]
    elif event in _SENDS and isinstance(args[1], tuple):  # anything else is a Unix socket
        host = args[1][0]
    else:
        return
    if not _is_loopback(host):
        raise PermissionError(f"tests may reach only loopback addresses, not {host!r}")


def _is_loopback(host):
    name = host.decode() if isinstance(host, bytes) else host
    try:
        return name in (None, "localhost") or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _cache_only_installed_code():
    # Airflow is slow without bytecode. But a __pycache__ would litter a test's output folder, and would
    # hide a rewrite of a DAG file that keeps its size and falls in the same second.
    write = SourceFileLoader.set_data

    def set_data(self, path, data, **options):
        if path.startswith(sys.prefix):
            write(self, path, data, **options)

    SourceFileLoader.set_data = set_data
