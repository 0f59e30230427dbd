"""How long work stands still after the network is back, under the default lease and timeouts.

One scheduler and one worker of two slots are 20 ms from the servers. This needs root.

python -m benchmarks.cuts [--seconds 8 45]
"""

import argparse
import time

from benchmarks.testbed import testbed
from tests.network import cut
from tests.services import wait_until
from tests.stored import store, value
from tests.tables import write_tasks
from votebound_models.runs import cancel_run

LABELERS, JOB_SIZE = 40, 100  # far more jobs than a measurement needs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, nargs="+", default=[8, 45], help="of each fault")
    options = parser.parse_args()
    with testbed(delay=20) as bed:
        scheduler, worker = bed.scheduler().host, bed.worker(2).host
        postgresql, redis = bed.postgresql.host, bed.redis.host
        faults = {
            "The worker cut from PostgreSQL": lambda: cut([worker], [postgresql]),
            "Redis cut off": lambda: cut([worker, scheduler], [redis]),
            "Both servers cut off": lambda: cut([worker, scheduler], [postgresql, redis]),
            "Redis a replica": bed.redis.demoted,
        }
        names = [f"l{at}" for at in range(LABELERS)]
        bed.rig.order("pretend", {"seconds": 0.7, "rows": 30, "names": names})
        files = write_tasks(bed.folder / "tasks", 1, LABELERS, items=200)
        for name, fault in faults.items():
            for seconds in options.seconds:
                lost = seconds_lost(bed, files, fault, seconds)
                print(f"{name} for {seconds:g} s: work went on {lost:.1f} s later", flush=True)


def seconds_lost(bed, files, fault, seconds):
    """From the fault's end until a job begins that is then committed."""
    run = store(bed.url, files, JOB_SIZE)
    first = f"SELECT MIN(started_at) FROM vb_job WHERE run_id = {run} AND status = 'done'"
    wait_until(lambda: value(bed.url, f"{first} AND stage = 'search'"))
    with fault():
        time.sleep(seconds)
    mended = time.time()
    again = wait_until(
        lambda: time.sleep(1) or value(bed.url, f"{first} AND started_at > {mended}")
    )
    cancel_run(bed.db, run)
    return again - mended


if __name__ == "__main__":
    main()
