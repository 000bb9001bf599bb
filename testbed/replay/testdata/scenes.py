"""The Python part of the replay corpus. The first argument names a scene."""

import asyncio
import concurrent.futures
import hashlib
import http.server
import mmap
import multiprocessing
import os
import random
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import uuid


def get(url: str, timeout: float = 60) -> str:
    request = urllib.request.Request(url, headers={"X-Request-Id": str(uuid.uuid4())})
    context = None
    if url.startswith("https"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with urllib.request.urlopen(request, timeout=timeout, context=context) as response:
        body: bytes = response.read()
    return hashlib.sha256(body).hexdigest() if len(body) > 100 else body.decode()


def client(url: str) -> None:
    for path in "/a", "/b?sleep=30ms", "/big":
        start = time.monotonic()
        print(get(url + path), time.monotonic() - start)


def server(url: str) -> None:
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = get(url + self.path).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        print(f"listening on 127.0.0.1:{listener.server_port}", flush=True)
        listener.serve_forever()


def inputs(path: str) -> None:
    print(time.time_ns(), time.process_time(), random.random(), uuid.uuid4(), os.getpid(), os.getppid())
    print({"a", "b", "c", "d"}, id(object()), os.uname(), os.stat(path), os.listdir(os.path.dirname(path)))
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        print(mapped[:])
        file.write(b"changed")
    with tempfile.TemporaryDirectory() as directory, open("/proc/uptime") as uptime:
        os.rename(path, directory + "/moved")
        print(directory, os.listdir(directory), uptime.read(), sys.stdin.read())


def threads(url: str) -> None:
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        print(list(pool.map(get, [f"{url}/{n}?sleep={n % 3}ms" for n in range(12)])))
    print(threading.Event().wait(0.05), time.time())


def processes() -> None:
    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, range(-5, 0)))
    print(subprocess.run(["sh", "-c", "echo $$; date +%N"], capture_output=True).stdout)
    try:
        subprocess.run(["sleep", "60"], timeout=0.1)
    except subprocess.TimeoutExpired:
        print("killed")


def race(url: str) -> None:
    """Counts on the quicker of two replies to come first."""
    order = []

    async def fetch(path: str) -> None:
        host, port = url.removeprefix("http://").split(":")
        reader, writer = await asyncio.open_connection(host, int(port))
        writer.write(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        await reader.read()
        order.append(path.partition("?")[0])
        writer.close()

    async def both() -> None:
        await asyncio.gather(fetch("/first"), fetch("/second?sleep=1s"))

    asyncio.run(both())
    print(order)
    sys.exit(order[0] != "/first")


def timeout(url: str, seconds: str) -> None:
    try:
        print(get(url, float(seconds)))
    except OSError as error:
        print("error:", error)
        sys.exit(3)


def retry(url: str) -> None:
    for path in "/a", "/b", "/c":
        try:
            print(get(url + path))
        except OSError as error:
            print("error:", error)
            print(get(url + path))


def upload(url: str) -> None:
    """Sends more than the socket takes at once."""
    request = urllib.request.Request(url + "/sum?sleep=50ms", data=bytes(range(256)) * 40_000)
    print(urllib.request.urlopen(request, timeout=60).read())


def datagram(address: str) -> None:
    host, port = address.split(":")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.settimeout(60)
        for word in b"one", b"two":
            udp.sendto(word, (host, int(port)))
            print(udp.recvfrom(100), udp.getsockname())
    print(socket.getaddrinfo("localhost", 80, flags=socket.AI_ADDRCONFIG))


def follow(path: str) -> None:
    """Reads a file that an outsider adds to."""
    with open(path) as file:
        print("waiting", flush=True)
        while "end" not in (text := file.read()):
            print(repr(text), flush=True)
            time.sleep(0.02)


def many(url: str) -> None:
    for n in range(2000):
        get(f"{url}/{n}")


def lasting(url: str) -> None:
    """Uses a connection through a copy of its descriptor, after many sockets have come and gone."""
    with socket.create_connection(("127.0.0.1", int(url.rsplit(":", 1)[1]))) as first:
        copy = first.dup()
    for _ in range(2500):
        socket.socket().close()
    copy.sendall(b"GET /a HTTP/1.0\r\n\r\n")
    print(copy.makefile().read())


def idle(url: str) -> None:
    for n in range(60):
        print(get(f"{url}/{n}"), time.time())
        time.sleep(1)


globals()[sys.argv[1]](*sys.argv[2:])
