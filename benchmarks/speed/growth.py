"""A whole run at ten times the usual size, beside one at the usual size. More than 10x grows faster than the job."""

import json

from benchmarks.speed.fixture import Row
from benchmarks.speed.size import large_shop
from tests.support.shop import FIX, TEST, make_repo, script


async def ledger(fixture):
    repo = make_repo(fixture.folder / "shop")
    runs = [script(*(f"echo {n}" for n in range(calls - 2)), FIX, TEST) for calls in (2, 100, 1000)]
    _, usual, large = [await fixture.accepted(repo, calls) for calls in runs]
    spans = ["the whole run", "last message to verdict"]
    return [Row(f"1,000 calls, beside 100, {span}", large[n], usual[n]) for n, span in enumerate(spans)]


async def repository(fixture):
    seconds = []
    for files in (5000, 50_000):
        repo = large_shop(fixture.folder / f"{files}", files)
        seconds.append([(await fixture.accepted(repo, script(FIX, TEST)))[0] for _ in range(2)])
    usual, large = seconds
    return [
        Row(f"50,000 files, beside 5,000, {run} run", large[n], usual[n]) for n, run in enumerate(["first", "second"])
    ]


async def criteria(fixture):
    repo, seconds = make_repo(fixture.folder / "shop"), []
    for count in (1, 10, 100):
        reply = json.dumps({number: {"tests_passed": [2]} for number in range(1, count + 1)})
        texts = [f"Criterion {number}." for number in range(count)]
        seconds.append((await fixture.accepted(repo, script(FIX, TEST, replies=[reply]), criteria=texts))[0])
    return [Row("100 criteria, beside 10", seconds[2], seconds[1])]
