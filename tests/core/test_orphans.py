import os
import subprocess
import sys

import pytest

SCRIPT = """
import time
from wiggleroom._parallel.runner import Runner

def work(shared, task):
    print("working", flush=True)
    time.sleep(40)

Runner(n_jobs=2).map(work, None, [0, 1], "")
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="only there does a worker learn of its parent's death")
def test_workers_end_when_their_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, text=True) as parent:
        assert "working" in parent.stdout.readline()
        parent.kill()
        parent.communicate(timeout=20)  # The pipe stays open for as long as any worker lives.
