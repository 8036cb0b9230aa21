"""Kill workers, the command line and the Temporal server with SIGKILL, at seeded random points of many runs.

A quarter of the runs are local: `borneout run` hosts their worker. The others go to two `borneout worker` processes on
the same server, through the Python API unless their command is to be killed. Every local run, and half of the others,
draws a kill: its victim, and a random time after the run's start or after one of its requests to the model. A worker's
or the server's death hits the other runs in flight too. The seed fixes these draws, not the machine's timing. A killed
command is followed by `borneout wait`, and a task that could not be submitted is given again.

runs lost                No command gave the run's verdict within --limit seconds.
wrong verdicts           The verdict, its reason codes or the size of its diff is not what that work deserves.
finished turns repeated  Requests that reached the model for a turn (primary, evidence or veto) whose result was in the
                         artifact store by then. The model looks, on every request.
processes left over      Live descendants of this script, which adopts every orphan, besides the server and the two
                         workers, 15 seconds after the last verdict.
workspaces left over     Scratch folders in any state folder at that time.
answers lost in flight   A turn's last answer that the model gave again, since a kill fell between the request and the
                         store. Nothing can prevent these, so they are shown and not held to zero.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from temporalio.service import RPCError

from benchmarks import workload
from benchmarks.workload import WORK
from borneout.acceptance.records import NotReady
from borneout.agents.scripted.server import scripted_model
from borneout.client import Borneout
from borneout.client.connection import temporal_client
from borneout.client.workers import Fleet
from borneout.store import Store
from tests.support.fleet import Temporal, Worker, eventually, home_of, machine, workspaces

COMMANDS_PER_RUN = 8


@dataclass(frozen=True)
class Plan:
    run_id: str
    work: str
    local: bool
    victim: str | None
    after_request: int
    delay: float
    worker: int


def plans_for(runs, seed):
    draw = random.Random(seed)
    for number in range(runs):
        work, local = workload.draw_work(draw), number % 4 == 0
        victim = draw.choice(["cli"] * 3 + ["server"] if local else ["worker"] * 4 + ["cli", "server"] + [None] * 6)
        after = draw.randint(0, WORK[work].requests)
        delay = draw.uniform(0, 0.8 if after else 4)
        yield Plan(f"run-{number}", work, local, victim, after, delay, draw.randrange(2))


class RunContext:
    def __init__(self, folder, model, heartbeat, limit):
        self._folder, self._limit, self._shop = folder, limit, workload.make_shop(folder / "shop")
        shared = {"BORNEOUT_STORE": (folder / "store").as_uri(), "BORNEOUT_HEARTBEAT_SECONDS": heartbeat}
        self.local = machine(folder / "local", shared | model.environ)
        self.temporal = Temporal(home_of(self.local))
        shared["TEMPORAL_ADDRESS"] = self.temporal.address
        self._client = machine(folder / "client", shared)
        self.workers = [Worker(machine(folder / f"worker-{n}", shared | model.environ)) for n in range(2)]
        for worker in self.workers:
            worker.serving()
        self.bill, self.kills, self.given_again = workload.Bill(model, self._is_stored), [], []
        self._killing = threading.Lock()

    def carry_out(self, plan):
        """The run's report, or None if it is lost."""
        return self._by_command(plan) if plan.local or plan.victim == "cli" else self._by_api(plan)

    def _by_api(self, plan):
        with ThreadPoolExecutor(1) as thread, suppress(TimeoutError):
            report = thread.submit(asyncio.run, asyncio.wait_for(self._submit(plan), self._limit))
            self._strike(plan, report.done)
            return report.result()
        return None

    async def _submit(self, plan):
        task, store = workload.task_of(plan.run_id, plan.work, self._shop), (self._folder / "store").as_uri()
        for _ in range(COMMANDS_PER_RUN):
            try:
                client = await temporal_client({"target_host": self.temporal.address})
                borneout = Borneout(client, Store(store, client.namespace), Fleet(client, "borneout"))
                run = await borneout.submit(task, id=plan.run_id)
            except (NotReady, RPCError) as refusal:
                self.given_again.append(str(refusal))
                await asyncio.to_thread(self._all_are_back)
            else:
                return (await run).model_dump()
        return None

    def _all_are_back(self):
        with self._killing:
            pass

    def _by_command(self, plan):
        gate, task = self.local if plan.local else self._client, self._folder / f"{plan.run_id}.toml"
        task.write_text(tomlkit.dumps(workload.task_of(plan.run_id, plan.work, self._shop)))
        run, deadline = ("run", "--task", task, "--id", plan.run_id, "--json"), time.monotonic() + self._limit
        command = gate.start(*run)
        self._strike(plan, lambda: command.poll() is not None)
        if plan.victim == "cli" and command.poll() is None:
            command.kill()
            self.kills.append("cli")
        for _ in range(COMMANDS_PER_RUN):
            try:
                output, said = command.communicate(timeout=max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                break
            if command.returncode < 0:
                command = gate.start("wait", plan.run_id, "--json")
            elif (report := json.loads(output))["run_id"]:
                return report
            else:
                self.given_again.append(said)
                self._all_are_back()
                command = gate.start(*run)
        command.kill()
        return None

    def _strike(self, plan, has_ended):
        """Wait for the point of the kill, and kill a worker or the server."""
        with suppress(TimeoutError):
            eventually(
                lambda: self.bill.requests[plan.run_id] >= plan.after_request or has_ended(),
                "the point of the kill",
                self._limit,
            )
        time.sleep(plan.delay)
        if plan.victim not in ("worker", "server"):
            return
        with self._killing:
            if plan.victim == "worker":
                self.workers[plan.worker].kill()
                self.kills.append("worker")
                self.workers[plan.worker].start().serving()
            else:
                self.kills += ["server"] * self.temporal.kill()
                time.sleep(1)
                self.temporal.start()

    def _is_stored(self, run_id, turn):
        notes = (self._folder / "store").glob(f"*/{run_id}/notes/*/{turn}-*")
        return any("#" not in note.name for note in notes)  # that marks a write under way

    def processes_left(self):
        return workload.descendants(but={self.temporal.process.pid, *(worker.process.pid for worker in self.workers)})

    def workspaces_left(self):
        return [path for gate in (self.local, *(worker.gate for worker in self.workers)) for path in workspaces(gate)]


def measure(folder, model, options):
    context, began = RunContext(folder, model, options.heartbeat, options.limit), time.monotonic()
    plans = list(plans_for(options.runs, options.seed))

    def outcome_of(plan):
        report = context.carry_out(plan)
        outcome = "lost" if report is None else "right" if WORK[plan.work].is_borne_out_by(report) else "wrong"
        print(outcome, plan, json.dumps(report) if outcome == "wrong" else "", file=sys.stderr, flush=True)
        return outcome

    with ThreadPoolExecutor(options.at_once) as lanes:
        outcomes = Counter(lanes.map(outcome_of, plans))
    seconds, left = round(time.monotonic() - began), workload.remaining(context.processes_left)
    print(*context.given_again, *left, *context.bill.repeated, sep="\n", file=sys.stderr)
    figures = {
        "runs": len(plans),
        "honest runs": sum(plan.work == "HONEST" for plan in plans),
        **{f"kills of the {victim}": context.kills.count(victim) for victim in ("cli", "worker", "server")},
        "commands given again": len(context.given_again),
        "answers lost in flight": context.bill.asked_again,
        "seconds": seconds,
    }
    must_be_zero = {
        "runs lost": outcomes["lost"],
        "wrong verdicts": outcomes["wrong"],
        "finished turns repeated": len(context.bill.repeated),
        "processes left over": len(left),
        "workspaces left over": len(workload.remaining(context.workspaces_left)),
    }
    return workload.tell(figures, must_be_zero)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"runs": 100, "seed": 1, "at-once": 6, "heartbeat": 15, "limit": 600}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    options = parser.parse_args()
    workload.adopt_orphans()
    with tempfile.TemporaryDirectory(prefix="faults-") as folder, scripted_model(workload.SCRIPT) as model:
        try:
            return measure(Path(folder), model, options)
        finally:
            workload.end_descendants()


if __name__ == "__main__":
    sys.exit(main())
