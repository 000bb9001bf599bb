"""Waits for a file, and then prints how long each of its garbage collections took."""

import gc
import os
import sys
import time


def collect() -> None:
    gc.collect()


gc.disable()
heap = [[i] for i in range(20000)]
print("ready", flush=True)
while not os.path.exists(sys.argv[2]):
    time.sleep(0.002)
for _ in range(50):
    start = time.monotonic_ns()
    collect()
    print("call", 0, time.monotonic_ns() - start)
sys.stdout.flush()
os._exit(0)  # an orderly exit collects again
