"""What the benchmarks share."""

import re
import time
from pathlib import Path


def best_times(*jobs, repeats=5):
    """The shortest time of each job, in seconds. They take turns, so that a busy spell falls on all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeats):
        for index, job in enumerate(jobs):
            begun = time.perf_counter()
            job()
            best[index] = min(best[index], time.perf_counter() - begun)
    return best


def peak_megabytes():
    """The most memory that this process has held. Unlike `getrusage`, it leaves out what its parent held."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
