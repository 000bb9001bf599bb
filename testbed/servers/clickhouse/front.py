"""ClickHouse's HTTP interface over chDB, for tests: front.py PORT DIRECTORY.

It has no users, sessions, external tables or streaming: a request is read whole,
and answered whole. A config.xml in the directory is the server's configuration.
"""

import gzip
import re
import signal
import sys
import zlib
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import frames
from engine import Engine, QueryError

HELLO = b"SELECT displayName(), version(), revision(), timezone()"

# Keys of a URL that are not settings.
PROTOCOL = {
    "buffer_size",
    "client_protocol_version",
    "compress",
    "decompress",
    "default_format",
    "password",
    "query",
    "query_id",
    "quota_key",
    "user",
    "wait_end_of_query",
}

# What a server answers to each of ClickHouse's error codes. The rest are 500.
STATUS = {
    code: status
    for status, codes in {
        HTTPStatus.BAD_REQUEST: (6, 26, 27, 36, 38, 41, 43, 53, 62, 72, 117, 167, 168, 376),
        HTTPStatus.FORBIDDEN: (497,),
        HTTPStatus.NOT_FOUND: (46, 47, 50, 56, 60, 63, 73, 78, 81, 115),
        HTTPStatus.REQUEST_TIMEOUT: (159,),
        HTTPStatus.NOT_IMPLEMENTED: (48,),
    }.items()
    for code in codes
}

INSERT = re.compile(rb"\s*(INSERT\s+INTO\s.*?)\s+FORMAT\s+(\w+)[ \t\r]*(?:\n|\Z)", re.IGNORECASE | re.DOTALL)
HAS_OWN_DATA = re.compile(rb"\b(SELECT|VALUES)\b", re.IGNORECASE)


def hello(engine: Engine) -> bytes:
    """Answer clickhouse-go's first query.

    The client reads this one block in the newest revision of the Native format, and
    later ones in the revision that it names. chDB writes only revision 0.
    """

    def text(value: str) -> bytes:
        return bytes([len(value)]) + value.encode()

    columns = [
        ("displayName()", "String", text("chdb")),
        ("version()", "String", text(engine.version)),
        ("revision()", "UInt32", bytes(4)),
        ("timezone()", "String", text(engine.zone)),
    ]
    block_info = b"\x01\x00\x02\xff\xff\xff\xff\x00"
    body = b"".join(text(name) + text(kind) + b"\x00" + value for name, kind, value in columns)
    return block_info + bytes([len(columns), 1]) + body


def answer(engine: Engine, keys: dict[str, str], body: bytes) -> bytes:
    """Run the statement that the key `query` and the body make together."""
    if keys.get("decompress") == "1":
        body = frames.unpack(body)
    request = keys["query"].encode() + b"\n" + body if "query" in keys else body
    if request == HELLO and "client_protocol_version" in keys:
        return hello(engine)
    params = {k.removeprefix("param_"): v for k, v in keys.items() if k.startswith("param_")}
    settings = {k: v for k, v in keys.items() if k not in PROTOCOL and not k.startswith("param_")}
    insert = INSERT.match(request)
    if insert and not HAS_OWN_DATA.search(insert[1]):
        engine.insert(insert[1].decode(), insert[2].decode(), settings, request[insert.end() :])
        return b""
    sql = request.decode(errors="backslashreplace")
    return engine.query(sql, keys.get("default_format", "TabSeparated"), settings, params)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    engine: Engine

    def do_POST(self) -> None:
        # chDB takes text, and reads \xNN in a literal or a parameter as that byte.
        keys = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True, errors="backslashreplace"))
        if database := self.headers["X-ClickHouse-Database"]:
            keys.setdefault("database", database)
        status, code = HTTPStatus.OK, 0
        try:
            body = self.read_body()
            result = answer(self.engine, keys, body) if body or "query" in keys else b"Ok.\n"
        except QueryError as error:
            message = str(error)
            found = re.match(r"Code: (\d+)", message)
            code = int(found[1]) if found else 1002  # UNKNOWN_EXCEPTION
            if "(version " not in message:
                message += f" (version {self.engine.version})"
            status, result = STATUS.get(code, HTTPStatus.INTERNAL_SERVER_ERROR), f"{message}\n".encode()
        except ValueError as error:
            status, result, self.close_connection = HTTPStatus.BAD_REQUEST, f"{error}\n".encode(), True
        if keys.get("compress") == "1":
            result = frames.pack(result)
        self.send_response(status)
        if code:
            self.send_header("X-ClickHouse-Exception-Code", str(code))
        self.send_header("Content-Length", str(len(result)))
        self.end_headers()
        self.wfile.write(result)

    do_GET = do_POST

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] == "chunked":
            chunks = []
            while size := int(self.rfile.readline(), 16):
                chunks.append(self.rfile.read(size))
                self.rfile.readline()
            self.rfile.readline()
            body = b"".join(chunks)
        else:
            size = int(self.headers.get("Content-Length", "0"))
            body = self.rfile.read(size)
            if len(body) < size:
                raise ValueError("the body is cut short")
        match self.headers["Content-Encoding"]:
            case None:
                return body
            case "gzip":
                return gzip.decompress(body)
            case "deflate":
                return zlib.decompress(body)
            case other:
                raise ValueError(f"the test server does not read Content-Encoding {other}")

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def main() -> None:
    port, directory = sys.argv[1:]
    config = Path(directory, "config.xml")
    Handler.engine = Engine(f"{directory}?config-file={config}" if config.exists() else directory)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Server(("127.0.0.1", int(port)), Handler).serve_forever()


if __name__ == "__main__":
    main()
