"""report.html in a real browser."""

import json
import re

import pytest
from binary import drill_text, faultdrill
from browser import listed
from desk_configs import desk_config
from playwright.sync_api import expect

pytestmark = pytest.mark.chromium

SCENARIOS = ["effect-ack-lost", "stream-reset", "stream-torn", "stream-ends-early", "turn-fails"]
SCENARIOS += ["service-down", "compute-replaced", "event-repeated"]
LOST = "runs/refund/effect-ack-lost"
HOSTILE = "</script><img src=x onerror=alert(1)>\x1b[31m\u202e`<b>`"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return drill_text(desk_config("refund-key"), tmp_path_factory.mktemp("page"), *SCENARIOS)


def test_the_sections_are_in_order_and_readable_without_javascript(visit, result):
    page = visit(result.out, java_script_enabled=False)
    expect(page.locator("h1")).to_have_text("Do not roll out.")
    expect(page.locator(".gate")).to_have_text(f"The gate failed: {result.report['gate']['reason']}.")
    expect(page.locator("h2")).to_have_text(
        ["Problems", "What was tested", "What was not tested", "How we know", "Who owns it", "Provenance"]
    )
    expect(page.locator(".grid .mark")).to_have_count(len(result.runs()))
    expect(page.locator(".problem")).to_contain_text(["The refund happened twice"])
    expect(page.locator(".run:visible")).to_have_count(len(result.runs()))


def test_an_opened_run_shows_its_diagram_facts_diff_payloads_and_output(visit, result):
    page = visit(result.out)
    page.locator(f'.grid a[href="#{LOST}"]').click()
    run, (saved,) = page.locator(".run[open]"), result.runs("effect-ack-lost")

    expect(run.locator(".names b")).to_have_text(["user", "application", "provider", "compute", "payments"])
    expect(run.locator(".step.fault")).to_contain_text("lose-ack strikes at payments: POST /refunds")
    cited = [str(line["seq"]) for line in saved["findings"][0]["evidence"]]
    expect(run.locator(".step.cited .seq")).to_have_text(cited)
    expect(run.locator(".truths .claim")).to_contain_text("finished (exit 0)")
    expect(run.locator(".truths .violated")).to_contain_text(["Businesseffect refund happened twice"])
    expect(run.locator(".difference")).to_contain_text("+1POST /refunds to payments gets no reply")
    expect(run.locator(".difference > div").last).to_contain_text("Nothing.")
    expect(run.locator(".output pre")).to_have_text("Refunded A-1042. The receipt is ready.")
    expect(run).to_contain_text("Fix: Send the write with an idempotency key")

    request = run.locator(".step", has_text="sends POST /refunds").first
    expect(request.locator("pre")).to_have_count(0)
    request.locator("summary").click()
    expect(request.locator("pre")).to_contain_text('"cents": 4200')
    assert run.locator(".step:visible").count() < len(result.history(saved))
    run.get_by_label(re.compile("All .* entries")).check()
    expect(run.locator(".step:visible")).to_have_count(len(result.history(saved)))


def test_the_command_on_the_page_replays_the_run(visit, result, tmp_path):
    command = visit(result.out, f"#{LOST}").locator(".run[open] .replay").inner_text().split()
    done = faultdrill(*command[1:], cwd=tmp_path)
    assert (command[0], done.returncode, "happened twice" in done.stdout) == ("faultdrill", 1, True)


def test_filters_narrow_the_runs(visit, result):
    page = visit(result.out)
    violated = sorted(run["dir"] for run in result.runs() if run["verdict"] == "violated")
    assert len(listed(page)) == 20 < len(result.runs())
    page.get_by_role("button", name="Show more").click()
    assert len(listed(page)) == len(result.runs())

    page.locator(".legend a", has_text="violated").click()
    assert sorted(listed(page)) == violated
    page.locator("[name=verdict]").select_option("")
    page.locator("[name=check]").select_option("duplicate-effect")
    assert sorted(listed(page)) == violated
    page.get_by_label("Search").fill("ACK refunds")
    assert listed(page) == [LOST]
    page.get_by_label("Search").fill("no such thing")
    expect(page.get_by_role("status")).to_have_text("No run matches.")

    page.locator('.grid a[href="#runs/refund/baseline"]').click()
    expect(page.locator(".run[open] .diagram")).to_be_in_viewport()


def test_every_link_leads_somewhere_and_each_run_has_one(visit, result):
    page = visit(result.out)
    links = set(page.locator("a").evaluate_all("links => links.map(link => link.getAttribute('href'))"))
    targets = set(page.locator("[id]").evaluate_all("nodes => nodes.map(node => `#${node.id}`)"))
    assert {f"#{run['dir']}" for run in result.runs()} <= links <= targets

    last = result.runs()[-1]["dir"]
    expect(visit(result.out, f"#{last}").locator(f'[id="{last}"] .diagram')).to_be_in_viewport()


def test_the_page_works_by_keyboard_alone(visit, result):
    page = visit(result.out)

    def tab_to(selector):
        for _ in range(100):
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"the keyboard never reaches {selector}")

    tab_to(f'a[href="#{LOST}"]')
    page.keyboard.press("Enter")
    expect(page.locator(".run[open] > summary")).to_be_focused()
    tab_to(".step.fault summary")
    page.keyboard.press("Enter")
    expect(page.locator(".step.fault pre")).to_contain_text('"kind": "lose-ack"')


def test_the_page_fits_a_phone_follows_dark_mode_and_prints_light(visit, result):
    page = visit(result.out, f"#{LOST}", viewport={"width": 360, "height": 740}, color_scheme="dark")
    expect(page.locator(".diagram")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return min(map(int, re.findall(r"\d+", colour)))

    assert brightness() < 50
    page.emulate_media(media="print")
    assert brightness() == 255
    expect(page.locator("nav")).to_be_hidden()
    expect(page.locator(".diagram")).to_be_visible()


def test_markup_from_the_application_and_the_config_stays_text(visit, tmp_path):
    quoted = json.dumps(HOSTILE)
    config = desk_config("refund-key").replace("tasks.refund", f"tasks.{quoted}")
    config = config.replace('"Refunded A-1042. The receipt is ready."', quoted)
    config = config.replace('"Refund order A-1042"', json.dumps(f"Refund order A-1042 {HOSTILE}"))
    hostile = drill_text(f"{config}[worksheet.{quoted}]\nowner = {quoted}", tmp_path, "effect-ack-lost")

    page = visit(hostile.out)
    page.locator(".grid .violated").click()
    shown = r"</script><img src=x onerror=alert(1)>\u{1b}[31m\u{202e}`<b>`"
    for place in [".grid thead", ".worksheet", ".run[open] .output pre", ".run[open] .diagram"]:
        expect(page.locator(place)).to_contain_text(shown)
    expect(page.locator("img")).to_have_count(0)
    assert "\x1b" not in hostile.stdout + hostile.stderr
