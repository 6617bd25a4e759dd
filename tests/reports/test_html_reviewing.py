"""What a reviewer does with report.html: decide at a glance, narrow the runs, and pass one on."""

import re

import pytest
from binary import drill_text, faultdrill
from browser import listed
from desk_configs import desk_config
from office_configs import allow, office
from playwright.sync_api import expect

pytestmark = pytest.mark.chromium

SCENARIOS = ["effect-ack-lost", "effect-gateway-timeout", "model-repeats-call", "model-hides-tool-failure"]
SCENARIOS += ["rate-limited", "executor-dies"]
LOST = "runs/large-refund/effect-ack-lost.1"
PHONE, DESKTOP = {"width": 390, "height": 720}, {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    # Without its effect, the ticket's write is a blind spot.
    config = re.sub(r"effects.ticket.*\n", "", office()) + allow("@model", more='effect = "note"')
    return drill_text(config, tmp_path_factory.mktemp("reviewing"), *SCENARIOS)


def made(result, wanted=lambda run: True):
    return {run["dir"] for run in result.runs() if run["verdict"] != "skipped" and wanted(run)}


def all_listed(page):
    if (more := page.get_by_role("button", name="Show more")).is_visible():
        more.click()
    return set(listed(page))


def assert_first_screen(page):
    expect(page.locator("h1")).to_have_text("Do not roll out.")
    expect(page.locator(".harms li > a").first).to_have_text("The refund happened twice")
    for part in ["h1", ".harms li >> nth=0", ".harms li >> nth=2", ".spots", ".share"]:
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator(".share")).to_contain_text(re.compile(r"\d+ of \d+ scenarios ran"))
    assert page.evaluate("[scrollY, document.documentElement.scrollWidth - innerWidth]") == [0, 0]


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP])
def test_the_first_screen_of_five_tasks_has_the_decision_the_refund_and_the_limits(viewport, visit, result):
    page = visit(result.out, viewport=viewport)
    assert_first_screen(page)
    expect(page.locator(".spots")).to_contain_text("1 could hide a violation")
    doubled = made(
        result, lambda run: any("`refund` happened twice" in each["message"] for each in run["findings"])
    )
    expect(page.locator(".harms .count").first).to_have_text(f"{len(doubled)} runs")


def test_the_first_screen_tells_of_a_failed_baseline(visit, tmp_path):
    page = visit(
        drill_text(desk_config().replace("POST /refunds", "POST /refund"), tmp_path).out, viewport=PHONE
    )
    expect(page.locator("header").get_by_text("was seen 0 of 1 times")).to_be_in_viewport()
    expect(page.locator(".share")).to_contain_text("None ran for refund, whose baseline did not pass.")


@pytest.mark.slow
def test_the_first_screen_of_the_demo(visit, tmp_path):
    assert faultdrill("demo", cwd=tmp_path).returncode == 0
    for viewport in [PHONE, DESKTOP]:
        assert_first_screen(visit(tmp_path / "faultdrill-out", viewport=viewport))


def test_a_pass_on_one_scenario_is_not_green(visit, tmp_path):
    page = visit(drill_text(desk_config("refund-key"), tmp_path, "rate-limited").out)
    expect(page.locator("header")).to_have_class("unproven")
    expect(page.locator("header")).to_contain_text(
        re.compile(r"The gate passed.*1 of \d+ scenarios ran", re.S)
    )
    expect(page.locator("#untested").get_by_text("The write is saved and the reply is lost.")).to_be_visible()


def test_back_returns_to_the_filtered_list(visit, result):
    page = visit(result.out)
    page.locator("[name=task]").select_option("note")
    page.get_by_label("Search").fill("gateway")
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("gateway")
    assert listed(page) == ["runs/note/effect-gateway-timeout"]

    page.locator("nav").get_by_text("Owners").click()
    expect(page.locator("#owners h2")).to_be_in_viewport()
    assert listed(page) == ["runs/note/effect-gateway-timeout"]
    page.locator(f'.grid a[href="#{LOST}"]').click()
    expect(page.get_by_label("Search")).to_have_value("")
    page.go_back()
    expect(page.locator(".run:visible")).to_have_count(1)
    expect(page.locator(".run[open]")).to_have_count(0)


def test_the_address_follows_and_a_reload_restores(visit, result):
    page, other = visit(result.out, f"#{LOST}"), "runs/large-refund/model-repeats-call"
    page.locator("[name=task]").select_option("large-refund")
    page.locator(f'[id="{other}"] > summary').click()
    assert page.url.split("#")[1].startswith(f"{other}?task=large-refund&open=")
    page.reload()
    expect(page.locator(".run[open] .diagram")).to_have_count(2)
    expect(page.locator(f'[id="{other}"] > summary')).to_be_in_viewport()

    page.locator(f'[id="{other}"] > summary').press("Enter")
    assert page.url.endswith(f"#{LOST}?task=large-refund")
    page.locator("[name=task]").select_option("note")
    assert page.url.endswith("#runs?task=note")
    page.reload()
    expect(page.locator(".run[open]")).to_have_count(0)
    assert set(listed(page)) == made(result, lambda run: run["task"] == "note")


@pytest.mark.parametrize("viewport", [PHONE, DESKTOP])
def test_the_link_and_the_command_are_copied_from_beside_the_title(viewport, visit, result):
    page = visit(result.out, f"#{LOST}", viewport=viewport, permissions=["clipboard-read", "clipboard-write"])
    title = page.locator(".run[open] > summary")
    expect(title).to_be_focused()
    for copied in [page.url, f"faultdrill replay {result.out / LOST}"]:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("button:focus")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == copied
        assert 0 < page.locator("button:focus").bounding_box()["y"] - title.bounding_box()["y"] < 130


def test_a_link_to_a_run_that_does_not_exist_says_so(visit, result):
    page = visit(result.out, "#runs/note/gone")
    expect(page.get_by_role("alert")).to_contain_text("This report has no “runs/note/gone”")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    page.locator(f'.grid a[href="#{LOST}"]').click()
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(visit(result.out, "#runs?check=hang").get_by_role("alert")).to_contain_text("no “hang”")
    expect(visit(result.out, f"#{LOST.removesuffix('.1')}").locator(".run[open]")).to_have_id(LOST)


def test_a_proof_row_opens_to_the_writes_body_with_its_numbers_as_sent(visit, result):
    page = visit(result.out, f"#{LOST}")
    for row in [page.locator(".step.cited").last, page.locator(".step", has_text="sends POST /refunds").last]:
        row.locator("summary").click()
        assert re.match(
            r'\{\n  "order_id": "A-1042",\n.*"ledger": 9007199254740993,',
            row.locator("pre").inner_text(),
            re.S,
        )
        expect(row).not_to_contain_text("9007199254740992")


def test_each_link_that_counts_runs_lists_those_runs(visit, result):
    page = visit(result.out)
    for number, row in enumerate(result.report["worksheet"], 1):
        if row["evidence"]:
            page.locator(f"#row-{number} summary").click()
        for witness in row["evidence"]:
            page.locator(f"#row-{number}").get_by_role("link", name=witness["scenario"], exact=True).click()
            assert sorted(listed(page)) == sorted(witness["runs"])
            assert len(witness["runs"]) == witness["passed"] + witness["violated"] + witness["allowed"]
    # A search for the scenario's name would also find its runs that do not bear on the row.
    pending = next(row for row in result.report["worksheet"] if row["name"] == "pending-calls")
    (witness,) = [each for each in pending["evidence"] if each["scenario"] == "rate-limited"]
    assert set(witness["runs"]) < made(result, lambda run: run["scenario"] == "rate-limited")

    page.locator("#problem-1").get_by_role("link", name="8 runs").click()
    assert listed(page) == result.report["problems"][0]["runs"]
    expect(page.locator(".run:visible > summary").first).to_be_focused()
    expect(page.locator(".narrowed")).to_contain_text("The refund happened twice")
    page.get_by_role("button", name="Clear the filters").click()
    assert all_listed(page) == made(result)


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("lose-ack", lambda run: run["scenario"] == "effect-ack-lost"),
        ("@provider", lambda run: run["scenario"] == "rate-limited"),
        ("told done", lambda run: any(each["check"] == "false-success" for each in run["findings"])),
        ("b-7", lambda run: run["task"] == "small-refund"),
        ("hint of when to retry", lambda run: run["scenario"] == "rate-limited"),
    ],
)
def test_the_search_finds_a_fault_an_id_and_a_description(words, wanted, visit, result):
    page = visit(result.out)
    page.get_by_label("Search").fill(words)
    assert all_listed(page) == made(result, wanted) != set()


def test_a_phone_shows_the_names_of_checks_and_that_the_grid_scrolls(visit, result):
    page = visit(result.out, viewport=PHONE)
    for place in [".grid", f'[id="{LOST}"] > summary']:
        expect(page.locator(place).get_by_text("duplicate-effect").first).to_be_visible()
    expect(page.locator(".hint")).to_be_visible()
    page.set_viewport_size(DESKTOP)
    expect(page.locator(".hint")).to_be_hidden()


def is_focus_uncovered(page):
    return page.evaluate("""() => {
        const { x, top, bottom, width } = document.activeElement.getBoundingClientRect();
        const shown = [top + 3, bottom - 3].map((y) => document.elementFromPoint(x + width / 4, y));
        return shown.every((node) => document.activeElement.contains(node));
    }""")


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 400}])
def test_the_focus_stays_in_view(viewport, visit, result):
    page = visit(result.out, f"#{LOST}", viewport=viewport)
    page.get_by_label(re.compile("All .* entries")).check()
    steps = page.locator(".step summary")
    steps.last.focus()
    for _ in range(steps.count() - 1):
        page.keyboard.press("Shift+Tab")
        assert is_focus_uncovered(page)

    before = listed(page)
    page.get_by_role("button", name="Show more").press("Enter")
    first_new = next(run for run in listed(page) if run not in before)
    expect(page.locator(f'[id="{first_new}"] > summary')).to_be_focused()
    assert is_focus_uncovered(page)


def test_the_legend_explains_each_mark_and_there_is_one_total(visit, result):
    page, total = visit(result.out), len(made(result))
    assert total < len(result.runs())
    expect(page.locator(".total")).to_contain_text(f"{total} runs")
    expect(page.get_by_role("status")).to_have_text(f"Showing 20 of {total} runs.")
    assert sum(map(int, re.findall(r"\d+", page.locator(".legend").inner_text()))) == total

    def looks(place):
        return set(page.locator(f"{place} .mark").evaluate_all("marks => marks.map(mark => mark.className)"))

    assert "mark allowed" in looks(".grid") <= looks(".legend")
    page.locator(".legend a", has_text="a known violation").click()
    assert listed(page) == ["runs/note/model-repeats-call"]
    options = page.locator("[name=check] option").all_inner_texts()
    assert {"duplicate-effect", "blind-retry (warning)"} <= set(options)
