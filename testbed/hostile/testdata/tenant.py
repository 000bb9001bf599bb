"""A tenant of the node, with no SDK.

wait FILE: waits for a lock on FILE, and prints the times of that as a span in JSON.
post ADDRESS NAME RESOURCE SPAN [AGENT]: sends a span, with its resource's attributes.
    SPAN may be a file's path. In RESOURCE, PID stands for the pid that the span came with.
as UID ...: does either as a user, with no exec after the change.
"""

import fcntl
import http.client
import json
import os
import sys
import time


def wait(path: str) -> None:
    with open(path, "w") as held, open(path) as wanted:
        fcntl.flock(held, fcntl.LOCK_EX)
        if os.fork() == 0:
            time.sleep(0.2)
            fcntl.flock(held, fcntl.LOCK_UN)
            os._exit(0)
        start = time.time_ns()
        fcntl.flock(wanted, fcntl.LOCK_EX)
        end = time.time_ns()
    print(json.dumps({"startTimeUnixNano": start, "endTimeUnixNano": end, "pid": os.getpid()}))
    os.wait()


def post(address: str, name: str, resource: str, span: str, agent: str = "app") -> None:
    if span.startswith("/"):
        print("reading", flush=True)
        with open(span) as file:
            span = file.read()
    resource = resource.replace("PID", str(json.loads(span)["pid"]))
    ids = {"name": name, "traceId": os.urandom(16).hex(), "spanId": os.urandom(8).hex()}
    attributes = [{"key": k, "value": {"stringValue": v}} for k, v in json.loads(resource).items()]
    scopes = [{"spans": [json.loads(span) | ids]}]
    body = {"resourceSpans": [{"resource": {"attributes": attributes}, "scopeSpans": scopes}]}
    connection = http.client.HTTPConnection(address)
    headers = {"Content-Type": "application/json", "User-Agent": agent}
    connection.request("POST", "/v1/traces", json.dumps(body), headers)
    assert connection.getresponse().status == 200


args = sys.argv[1:]
if args[0] == "as":
    os.setuid(int(args[1]))
    args = args[2:]
if args[0] == "wait":
    wait(args[1])
else:
    post(*args[1:])
