"""A run as a person sees it, in the real Temporal UI."""

import asyncio
import re
import shutil
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from playwright.async_api import async_playwright, expect

from borneout.client.settings import Settings
from borneout.worker import server
from tests.support.gate import task_for
from tests.support.shop import FIX, GOAL, TEST, script, write

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
VERIFIERS = [
    {"name": "lint", "run": "true"},
    {"name": "types", "run": "exit 1"},
    {"name": "audit", "run": "kill -9 $$"},
    {"name": "integration", "run": "sleep 60", "timeout": 1},
]
STORY = [
    "Seal the base and the policy",
    "Agent openai works, attempt 1 of 1",
    "Freeze the agent's files as a commit",
    "Ask the agent which calls prove its work",
    f"Replay call 2: {TEST}",
    "Does call 2 fail without the change?",
    "Is the evidence relevant to criterion 1?",
    "Verdict: REJECTED (verifier_failed, verifier_timeout, verifier_error)",
]
MARKUP = (
    r"1. **Bold** _it_ `code` [link](/x) ![image](/y.png) <b>tag</b> &amp; $x$ ~~gone~~ a\b a--b ==c== "
    "http://127.0.0.1/z mailto:dev@example.invalid"
)

expect.set_options(timeout=60_000)


@pytest.fixture
async def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH.")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = await browser.new_page(viewport={"width": 1500, "height": 1400})
        page.set_default_timeout(60_000)
        yield page
        await browser.close()


async def test_a_finished_run_reads_as_its_story_and_can_be_filtered_for(observed, shop, page):
    today = datetime.now(UTC).strftime("%Y-%m-%dT00:00:00Z")
    async with observed.api(script(FIX, TEST)) as (borneout, _):
        report = await (await borneout.submit(task_for(shop, policy={"verifiers": VERIFIERS})))
        other = await (await borneout.submit(task_for(shop)))

    await page.goto(report.trace_url, wait_until="domcontentloaded")

    heights = [(await page.get_by_text(line).first.bounding_box())["y"] for line in STORY]
    assert heights == sorted(heights, reverse=True)  # the UI puts the latest on top
    for line in ("Verifier lint", "Verifier types FAILED", "Verifier audit CRASHED", "Verifier integration TIMED OUT"):
        await expect(page.get_by_text(line).first).to_be_visible()
    task, result = (page.locator(".cm-content:visible").nth(place) for place in (0, 1))
    await expect(task).to_contain_text(GOAL)
    await expect(result).to_contain_text(re.compile(r'^\{\s*"verdict": "rejected",\s*"reasons": \[\s*\{\s*"code"'))

    query = f"BorneoutVerdict='rejected' AND BorneoutAgent='openai' AND BorneoutRepository='{shop}'"
    listing = report.trace_url.partition(f"/{report.run_id}/")[0]
    await page.goto(f"{listing}?query={quote(f'{query} AND CloseTime>={today!r}')}", wait_until="domcontentloaded")
    await expect(page.get_by_role("link", name=report.run_id, exact=True)).to_be_visible()
    assert other.verdict == "accepted" and not await page.get_by_text(other.run_id).count()


async def test_a_live_run_shows_its_goal_and_status_and_text_stays_text(observed, shop, page):
    write(shop, {"borneout.toml": 'protect = ["*.md"]'})
    steps = "touch '__bold__ [link](x).md'", FIX, TEST
    async with observed.api(script({"text": "Done.", "delay": 600})) as (borneout, model):
        run = await borneout.submit(task_for(shop, goal=MARKUP))
        await page.goto(await metadata_url(run), wait_until="domcontentloaded")
        details, status = (page.frame_locator("iframe").nth(place).locator("main") for place in (1, 2))

        await expect(details).to_have_text(MARKUP)
        assert await details.locator("*").count() == 1  # its paragraph
        await expect(status).to_have_text("The agent is at work, attempt 1 of 1")

        model.script = script(*steps)
        waiting = await borneout.submit(task_for(shop))
        while not await waiting.report():  # awaiting the run would let its worker go
            await asyncio.sleep(0.1)
        await page.goto(await metadata_url(waiting), wait_until="domcontentloaded")

        await expect(status.locator("strong")).to_have_text("NEEDS APPROVAL")
        await expect(status.locator("li")).to_contain_text("__bold__ [link](x).md")
        await expect(status).to_contain_text(f"borneout approve {waiting.id}")
        await asyncio.gather(run.cancel(), waiting.deny())


async def metadata_url(run):
    ui = server.start(Settings()).ui_url
    return f"{ui}/namespaces/default/workflows/{run.id}/{(await run.describe()).run_id}/user-metadata"
