"""Wall time, CPU time and peak memory of the whole flow, run in the working folder. Linux only.

python benchmarks/flow.py [the options of `run`]
"""

import contextlib
import resource
import sys
import time
from pathlib import Path

import psutil

FLOW = Path(__file__).resolve().parent.parent / "flows" / "caserec_flow.py"


def memory(flow: psutil.Process) -> int:
    """Of all its processes together, with shared pages counted once."""
    total = 0
    for process in (flow, *flow.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


def main() -> None:
    started, peak = time.monotonic(), 0
    flow = psutil.Popen([sys.executable, FLOW, "run", *sys.argv[1:]])
    while flow.poll() is None:
        peak = max(peak, memory(flow))
        time.sleep(1)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall, cpu = time.monotonic() - started, usage.ru_utime + usage.ru_stime
    print(f"wall {wall:.0f} s, CPU {cpu:.0f} s, peak memory {peak / 1e9:.1f} GB")
    sys.exit(flow.returncode)


if __name__ == "__main__":
    main()
