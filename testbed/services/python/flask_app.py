"""The zoo's Flask service, for gunicorn's threaded workers."""

import fcntl
import os
import time
from pathlib import Path

import requests
from flask import Flask, Response, request
from requests.adapters import HTTPAdapter

import cpu

app = Flask(__name__)

session = requests.Session()
# The default pool of 10 would make most concurrent calls dial.
session.mount("http://", HTTPAdapter(pool_maxsize=64))


def lock_path(key: str) -> Path:
    return Path(os.environ["LOCK_DIR"], Path(key).name)


def suffer(fault: str, ms: int, key: str) -> None:
    match fault:
        case "none":
            pass
        case "sleep":
            time.sleep(ms / 1000)
        case "peer":
            session.get(f"{os.environ['PEER_URL']}/?ms={ms}").raise_for_status()
        case "cpu":
            cpu.burn(ms)
        case "flock":
            with lock_path(key).open("ab") as file:  # Closing releases the lock.
                fcntl.flock(file, fcntl.LOCK_EX)
        case "pipe":
            with lock_path(key).open("r+b", buffering=0) as fifo:
                fifo.read(1)
        case _:
            raise ValueError(f"unknown fault {fault!r}")


@app.get("/ready")
def ready() -> Response:
    return Response("ok\n", mimetype="text/plain")


@app.get("/work")
def work() -> Response:
    query = request.args
    try:
        suffer(query.get("fault", ""), int(query.get("ms", "0")), query.get("id", ""))
    except (KeyError, OSError, ValueError) as error:
        return Response(f"{error!r}\n", status=500, mimetype="text/plain")
    return Response("ok\n", mimetype="text/plain")
