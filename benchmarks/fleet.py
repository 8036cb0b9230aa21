"""Two workers finish many runs from a git URL, while one is killed for good and its disk is deleted.

Each has a home and a state folder of its own. They share a Temporal server, SeaweedFS and git's daemon, all on
loopback. The kill comes once --kill-after runs have ended, to the first that has an agent at work. The client
then applies each accepted result to a clone of its own. Losses are counted as in `benchmarks.faults`.
"""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from benchmarks import workload
from benchmarks.workload import WORK
from borneout.agents.scripted.server import scripted_model
from borneout.client import connect
from borneout.client.applying import apply_result
from borneout.system.folders import remove
from tests.support.fleet import Temporal, Worker, eventually, git_server, home_of, machine, seaweedfs, workspaces
from tests.support.shop import git


def kill_for_good(workers, limit):
    def at_work():
        return [one for one in workers if any((folder / "slot").exists() for folder in workspaces(one.gate))]

    worker = eventually(at_work, "an agent's turn", limit)[0]
    worker.kill()
    remove(home_of(worker.gate))


async def run_all(borneout, url, workers, options):
    draw, lanes, reports = random.Random(options.seed), asyncio.Semaphore(options.at_once), {}
    works = {f"run-{number}": workload.draw_work(draw) for number in range(options.runs)}

    async def one(run_id):
        async with lanes:
            run = await borneout.submit(workload.task_of(run_id, works[run_id], url), id=run_id)
            reports[run_id] = await asyncio.wait_for(run.result(), options.limit)

    async def kill():
        while len(reports) < options.kill_after:
            await asyncio.sleep(0.1)
        await asyncio.to_thread(kill_for_good, workers, options.limit)
        return len(reports)

    killing = asyncio.create_task(kill())
    for fault in filter(None, await asyncio.gather(*map(one, works), return_exceptions=True)):
        print(repr(fault), file=sys.stderr)
    return works, reports, await asyncio.wait_for(killing, 1)


async def was_retried(borneout, run_id):
    events = (await borneout.temporal.get_workflow_handle(run_id).fetch_history()).events
    return any(event.activity_task_started_event_attributes.attempt > 1 for event in events)


async def applies(borneout, run_id, url, folder):
    git(folder, "clone", "-q", url, run_id)
    await apply_result(borneout, run_id, folder / run_id)
    return (folder / run_id / "shop/pricing.py").read_text().endswith("/ 100\n")


async def measure(folder, model, url, workers, options):
    borneout, loop, servers = await connect(), asyncio.get_running_loop(), workload.descendants()

    def is_stored(run_id, turn):
        keys = asyncio.run_coroutine_threadsafe(borneout.store.holdings(run_id), loop).result()
        return any(key.rpartition("/")[2].startswith(f"{turn}-") for key in keys)

    bill, began = workload.Bill(model, is_stored), time.monotonic()
    works, reports, ended_before = await run_all(borneout, url, workers, options)
    seconds = round(time.monotonic() - began)
    wrong = [one for run_id, one in reports.items() if not WORK[works[run_id]].is_borne_out_by(one.model_dump())]
    print(*(report.model_dump_json() for report in wrong), sep="\n", file=sys.stderr)
    accepted = [run_id for run_id, report in reports.items() if report.verdict == "accepted"]
    applied = Counter([await applies(borneout, run_id, url, folder) for run_id in accepted])
    figures = {
        "runs": len(works),
        "ended before the kill": ended_before,
        "runs with a retried step": sum([await was_retried(borneout, run_id) for run_id in reports]),
        "results applied by the client": applied[True],
        "answers lost in flight": bill.asked_again,
        "seconds": seconds,
    }
    must_be_zero = {
        "runs lost": len(works) - len(reports),
        "wrong verdicts": len(wrong),
        "finished turns repeated": len(bill.repeated),
        "results that did not apply": applied[False],
        "processes left over": len(workload.remaining(lambda: workload.descendants(but={p.pid for p in servers}))),
    }
    return workload.tell(figures, must_be_zero)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"runs": 50, "seed": 1, "at-once": 8, "kill-after": 16, "heartbeat": 15, "limit": 600}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    options = parser.parse_args()
    workload.adopt_orphans()
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="fleet-")))
        held.callback(workload.end_descendants)
        model = held.enter_context(scripted_model(workload.SCRIPT))
        url = held.enter_context(git_server(workload.make_shop(folder / "origin" / "shop")))
        shared = held.enter_context(seaweedfs(folder / "s3")) | {"BORNEOUT_HEARTBEAT_SECONDS": options.heartbeat}
        shared["TEMPORAL_ADDRESS"] = Temporal(folder / "temporal").address
        workers = [Worker(machine(folder / f"worker-{n}", shared | model.environ)).serving() for n in range(2)]
        held.enter_context(mock.patch.dict("os.environ", machine(folder / "client", shared).environ, clear=True))
        return asyncio.run(measure(folder, model, url, workers, options))


if __name__ == "__main__":
    sys.exit(main())
