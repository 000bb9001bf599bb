"""A forked worker collects garbage while another thread hashes without the GIL, and then computes.

It prints the two threads' ids, and the times at which it began to collect, began to compute, and ended.
"""

import gc
import hashlib
import os
import threading
import time
from collections.abc import Callable

gc.disable()
heap = [[i] for i in range(500_000)]
if os.fork():
    os.wait()
    os._exit(0)


def use_cpu(seconds: float, work: Callable[[], object]) -> int:
    began, end = time.monotonic_ns(), time.thread_time() + seconds
    while time.thread_time() < end:
        work()
    return began


gc.collect()  # copies the parent's pages
use_cpu(0.1, int)
hasher = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"salt", 1 << 30), daemon=True)
hasher.start()
collected = use_cpu(0.2, gc.collect)
computed = use_cpu(0.2, lambda: sum(range(10_000)))
print(os.getpid(), hasher.native_id, collected, computed, time.monotonic_ns(), flush=True)
os._exit(0)
