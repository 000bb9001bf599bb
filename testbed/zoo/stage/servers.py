"""Debian's Redis, nginx and PostgreSQL, unmodified, and just enough of their protocols."""

import glob
import os
import pwd
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stage.files import settle
from stage.sockets import HEALTHY, Address, connect, listen
from stage.work import until


def program(name: str, package: str, directories: str = "") -> str:
    found = shutil.which(name, path=os.pathsep.join([*sorted(glob.glob(directories)), os.environ["PATH"]]))
    if not found:
        raise SystemExit(f"this incident needs {name}: install the package {package}")
    return found


def free_port() -> int:
    with listen(HEALTHY) as listener:
        return int(listener.getsockname()[1])


def tied(command: list[str]) -> list[str]:
    """Returns a command that runs as nobody, and does not outlive us."""
    account = pwd.getpwnam("nobody")
    identity = [f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"]
    return ["setpriv", *identity, "--pdeathsig=QUIT", *command]


@contextmanager
def running(command: list[str], stop: signal.Signals) -> Iterator[None]:
    with subprocess.Popen(command, cwd="/") as server:
        try:
            yield
        finally:
            server.send_signal(stop)


def accepts(address: Address) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    upstream back { server %s:%s; keepalive 4; }
    server {
        listen %s:%s;
        location / { proxy_pass http://back; proxy_http_version 1.1; proxy_set_header Connection ""; }
    }
}
"""


@contextmanager
def nginx(upstream: Address) -> Iterator[Address]:
    """A proxy with one event loop, which keeps its connections to the upstream open."""
    address = (HEALTHY, free_port())
    with tempfile.TemporaryDirectory(dir=os.environ["SCRATCH"]) as prefix:
        shutil.chown(prefix, "nobody")
        Path(prefix, "nginx.conf").write_text(NGINX % (*upstream, *address))
        command = [program("nginx", "nginx", "/usr/sbin"), "-e", "stderr", "-p", prefix, "-c", "nginx.conf"]
        with running(tied(command), signal.SIGTERM):
            until(lambda: accepts(address))
            yield address


@contextmanager
def redis() -> Iterator[Address]:
    address = (HEALTHY, free_port())
    options = f"--bind {HEALTHY} --port {address[1]} --loglevel warning --save".split()
    with running(tied([program("redis-server", "redis-server"), *options, ""]), signal.SIGTERM):
        until(lambda: accepts(address))
        yield address


def send_command(connection: socket.socket, *words: str) -> None:
    connection.sendall((f"*{len(words)}\r\n" + "".join(f"${len(w)}\r\n{w}\r\n" for w in words)).encode())


def read_reply(connection: socket.socket) -> None:
    reply = connection.recv(4096)
    assert reply[:1] in (b"+", b":", b"$"), reply


class Session:
    """A connection to PostgreSQL."""

    def __init__(self, address: Address) -> None:
        self.connection = connect(address)
        self.stream = self.connection.makefile("rb")
        self.backend = 0
        hello = struct.pack("!HH", 3, 0) + b"user\0zoo\0database\0postgres\0\0"
        self.connection.sendall(struct.pack("!I", 4 + len(hello)) + hello)
        self.await_ready()

    def execute(self, sql: str) -> None:
        self.connection.sendall(b"Q" + struct.pack("!I", 5 + len(sql)) + sql.encode() + b"\0")
        self.await_ready()

    def await_ready(self) -> None:
        kind, error = b"", ""
        while kind != b"Z":
            kind, size = struct.unpack("!cI", self.stream.read(5))
            body = self.stream.read(size - 4)
            if kind == b"E":
                error = body.replace(b"\0", b" ").decode()
                if "FATAL" in error:  # the server hangs up
                    break
            if kind == b"K":
                self.backend = int.from_bytes(body[:4])
        if error:
            raise RuntimeError(error)

    def close(self) -> None:
        self.stream.close()
        self.connection.close()


@contextmanager
def postgres() -> Iterator[Address]:
    """Its data is on DISK. Only backends write the WAL, so it is known who waits for it."""
    initdb, server = (
        program(name, "postgresql-15", "/usr/lib/postgresql/*/bin") for name in ("initdb", "postgres")
    )
    address = (HEALTHY, free_port())
    settings = {
        "listen_addresses": HEALTHY,
        "port": address[1],
        "unix_socket_directories": "",
        "autovacuum": "off",
        "wal_writer_delay": "10s",
        "bgwriter_lru_maxpages": 0,
        "log_min_messages": "panic",
    }

    def ready() -> bool:
        try:
            Session(address).close()
        except (OSError, RuntimeError, struct.error):
            return False
        return True

    with tempfile.TemporaryDirectory(dir=os.environ["DISK"]) as data:
        shutil.chown(data, "nobody")
        create = [initdb, "--no-sync", "--no-locale", "--auth=trust", "--username=zoo", data]
        subprocess.run(tied(create), cwd="/", check=True, stdout=subprocess.DEVNULL)
        settle("DISK")
        options = [f"--{name}={value}" for name, value in settings.items()]
        with running(tied([server, "-D", data, *options]), signal.SIGQUIT):
            until(ready)
            yield address
