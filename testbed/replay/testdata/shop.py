"""A service with three dependencies, each behind its usual client: shop.py 500ms."""

import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import psycopg2
import redis
import requests

orders = psycopg2.connect(os.environ["POSTGRES"])
orders.autocommit = True
visits = redis.Redis.from_url(f"redis://{os.environ['REDIS']}/1")
prices = requests.Session()


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        path, status = urlsplit(self.path).path, 200
        with orders.cursor() as cursor:
            cursor.execute("SELECT md5(random()::text || %s)", [path])
            line = f"{cursor.fetchall()[0][0]} {visits.incr('visits')} "
        try:
            line += prices.get(os.environ["PRICES"] + self.path, timeout=int(sys.argv[1][:-2]) / 1000).text
        except requests.RequestException:
            status, line = 504, "failed"
        body = f"{path} {line}".encode()
        print(body.decode(), flush=True)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


host, port = os.environ["ADDR"].split(":")
ThreadingHTTPServer((host, int(port)), Shop).serve_forever()
