"""Makes docs/report.png and docs/report-run.png from the report of `faultdrill demo`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import ROOT
from playwright.sync_api import Page

sys.path.append(str(ROOT / "tests/support"))
from browser import chromium  # type: ignore[import-not-found]

WIDTH, HEIGHT, SCALE = 1100, 760, 1.5
RUN = "runs/naive/effect-ack-lost"


def demo_report(binary: Path, folder: Path) -> Path:
    done = subprocess.run([binary, "demo", "--seed", "1"], cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(
            f"The demo exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
        )
    return folder / "faultdrill-out/report.html"


def save_overview(page: Page, report: Path, picture: Path) -> None:
    page.goto(report.as_uri())
    page.wait_for_selector(".filters")
    page.screenshot(path=picture)


def save_run(page: Page, report: Path, picture: Path) -> None:
    page.goto(f"{report.as_uri()}#{RUN}")
    run = page.locator(f'[id="{RUN}"]')
    diagram = run.locator(".diagram")
    diagram.wait_for()
    page.evaluate("document.activeElement.blur()")
    # Sticky headers are drawn where they belong only at the top of the page.
    page.evaluate("scrollTo({ top: 0, behavior: 'instant' })")
    outer, inner = run.bounding_box(), diagram.bounding_box()
    if not outer or not inner:
        raise SystemExit(f"The report does not show {RUN}.")
    # End at the diagram, since the output and the command below it can hold local paths.
    outer["height"] = inner["y"] + inner["height"] - outer["y"] + 12
    page.screenshot(path=picture, clip=outer, full_page=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="use this binary, and build none")
    options = parser.parse_args()
    if not options.binary:
        subprocess.run(["cargo", "build", "--workspace"], cwd=ROOT, check=True)
    binary = (options.binary or ROOT / "target/debug/faultdrill").absolute()
    with tempfile.TemporaryDirectory(prefix="faultdrill-screenshots-") as folder:
        report = demo_report(binary, Path(folder))
        with chromium() as browser:
            context = browser.new_context(
                viewport={"width": WIDTH, "height": HEIGHT}, device_scale_factor=SCALE, color_scheme="light"
            )
            save_overview(context.new_page(), report, ROOT / "docs/report.png")
            save_run(context.new_page(), report, ROOT / "docs/report-run.png")


if __name__ == "__main__":
    main()
