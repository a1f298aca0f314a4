"""Moves this process, and all that it starts, into Linux namespaces with no way out but files."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

_NEW_MOUNTS, _NEW_USERS, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND = 0x1000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_SET_CHILD_SUBREAPER = 36


def isolate() -> None:
    """Needs no privilege. Raises OSError where the system does not allow it."""
    if sys.platform != "linux":
        raise OSError("only Linux has network namespaces")
    user, group, sockets = os.geteuid(), os.getegid(), _socket_files()
    # With users of its own, not even root can rejoin the machine's network.
    _call("unshare", _NEW_USERS | _NEW_NETWORK | _NEW_MOUNTS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    for path in sockets:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):  # out of reach already
            _call("mount", b"/dev/null", path, None, ctypes.c_ulong(_BIND), None)


def adopt_orphans() -> None:
    """A descendant whose parent ends becomes our child, and so can still be found."""
    if sys.platform == "linux":
        _call("prctl", _SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def _socket_files() -> set[bytes]:
    """A network namespace leaves these open, and behind one may be Docker or a database's proxy."""
    rows = (line.split(None, 7) for line in Path("/proc/net/unix").read_bytes().splitlines())
    bound = {row[7] for row in rows if len(row) == 8 and row[7].startswith(b"/")}
    return {path for path in bound if _is_socket(path)}


def _is_socket(path: bytes) -> bool:
    with suppress(OSError):
        return Path(os.fsdecode(path)).is_socket()
    return False


def _call(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
