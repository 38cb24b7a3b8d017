"""On PYTHONPATH, this kills a flow at the worst moment: a step has done its work, and Metaflow has no record.

`KILL_ONCE_IN` is a folder with an empty file named after each step to kill. A kill uses its file up.
"""

import os
import signal
import sys
from pathlib import Path


def kill_before_results_are_saved(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".data.json") and f"/{step}/" in arguments[1]:
        try:
            (Path(os.environ["KILL_ONCE_IN"]) / step).unlink()
        except FileNotFoundError:
            return
        os.killpg(0, signal.SIGKILL)


if "step" in sys.orig_argv:
    step = sys.orig_argv[sys.orig_argv.index("step") + 1]
    sys.addaudithook(kill_before_results_are_saved)
