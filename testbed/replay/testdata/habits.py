"""A service with one habit, and one dependency on a kept-alive connection: habits.py HABIT."""

import os
import socket
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HABIT = sys.argv[1]
host, port = os.environ["ADDR"].split(":")
dependency = os.environ["PRICES"].removeprefix("http://")
prices = HTTPConnection(dependency, timeout=10)
calls: list[str] = []


def get(connection: HTTPConnection, path: str, headers: dict[str, str]) -> str:
    connection.request("GET", path, headers=headers)
    return connection.getresponse().read().decode()


def answer(path: str, traceparent: str) -> str:
    calls.append(path)
    if HABIT == "calls-itself":
        return str(len(calls)) if path == "/inner" else get(HTTPConnection(host, int(port)), "/inner", {})
    if HABIT == "resolves":
        socket.getaddrinfo("localhost", 80, flags=socket.AI_ADDRCONFIG)
    if HABIT == "retries":
        try:
            return get(HTTPConnection(dependency, timeout=10), "/charge", {"traceparent": traceparent})
        except TimeoutError:
            return get(HTTPConnection(dependency), "/charge", {"traceparent": traceparent})
    if HABIT == "makes-pairs":
        for _ in range(3000):
            ends = socket.socketpair()
            ends[0].send(b"x")
            for end in ends:
                end.close()
    return get(prices, path, {})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = answer(self.path, self.headers.get("traceparent", "")).encode()
        if self.path != "/inner":
            print(body.decode(), flush=True)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


ThreadingHTTPServer.request_queue_size = 0 if HABIT == "has-no-backlog" else 5
ThreadingHTTPServer((host, int(port)), Handler).serve_forever()
