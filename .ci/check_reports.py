"""Draws reports with real Chromium and real gnuplot.

Usage: check_reports.py FOLDER_OF_BINARIES CSV_OF_THE_ORIGINAL_BENCHMARK
"""

import copy
import csv
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from playwright.sync_api import Browser, Page, sync_playwright

SWEEP = Path(__file__).resolve().parent.parent / "loadtest/tests/loadtest/data/format-1.json"
MARKUP = "<img src=x onerror=console.error(1)></script><a href='x'>y</a>"
ODD_NAMES = ["my fork", "1.10", "#2 it's `new`", "pool, 8", '"a" b, @out\\', "EOD"]

TEXT_OUTSIDE_ITS_CHART = """() => [...document.querySelectorAll('svg text')].filter(text => {
    const [inner, outer] = [text, text.closest('svg')].map(part => part.getBoundingClientRect());
    return inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
}).map(text => text.textContent)"""


def check_page(browser: Browser, report: Path, is_sweep: bool) -> int:
    """Gives the number of charts."""
    page = browser.new_page()
    faults: list[str] = []
    requested: list[str] = []
    page.on("console", lambda line: faults.append(line.text) if line.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("request", lambda request: requested.append(request.url))
    page.set_default_timeout(120_000)
    page.goto(report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    charts = page.locator("svg").all()
    for chart in charts:
        # Each is also valid as a file of its own.
        ElementTree.fromstring(chart.evaluate("svg => svg.outerHTML"))
        assert chart.locator(":not(.key) > .point, .line[d*=L]").count() > 0
        assert chart.locator(".title").first.text_content()
        assert chart.locator(".axis").first.text_content()
    assert charts and page.locator(".verdict").inner_text()
    assert (page.locator(".band").count() > 0) == is_sweep, "only the sweep has misses"
    assert page.locator("img, a:not([href='#example'])").count() == 0, "text became markup"
    clipped = page.evaluate(TEXT_OUTSIDE_ITS_CHART)
    assert not clipped, clipped
    if is_sweep:
        check_interaction(page)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360, "too wide for a phone"
    clipped = page.evaluate(TEXT_OUTSIDE_ITS_CHART.replace("svg text", ".opening text"))
    assert not clipped, clipped
    assert not faults, faults
    assert requested == [report.as_uri()], requested
    page.close()
    return len(charts)


def check_interaction(page: Page) -> None:
    """Pointing at a second lights it in every panel, and a legend picks a strategy out."""
    timeline = page.locator(".timeline").first
    timeline.locator(".hover").first.hover()
    assert "split: 0.9" in page.locator(".tip").inner_text()
    boxes = [area.bounding_box() for area in timeline.locator(".lit").all()]
    assert len(boxes) == timeline.locator("svg").count() > 1
    assert len({box["x"] for box in boxes if box}) == 1, boxes
    timeline.locator(".key text", has_text="split").click()
    faded = {part.get_attribute("data-series") for part in page.locator(".faded").all()}
    assert faded == {"direct"}, faded


def check_gnuplot(binaries: Path, sweep: Path, folder: Path) -> None:
    """The sweep has 2 and 100 DBs, and `direct` misses its p99 at 100."""
    [table] = sweep.glob("*.csv")
    rows = list(csv.reader(table.read_text().splitlines()))
    # Each odd name has the only point at its number of databases.
    rows += [[name, str(200 + number), *rows[1][2:]] for number, name in enumerate(ODD_NAMES)]
    with table.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    report = [str(binaries / "rosetta-loadtest"), "report", str(table), "-o", str(folder)]
    subprocess.run(report, check=True, capture_output=True)
    [script] = folder.glob("*.gp")
    command = ["gnuplot", script.name, "-e", "print GPVAL_DATA_X_MIN, GPVAL_DATA_X_MAX"]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    # gnuplot also warns here of a series without a point.
    assert done.stderr.split() == ["2.0", f"{199 + len(ODD_NAMES)}.0"], done.stderr
    [picture] = folder.glob("*.svg")
    labels = {text.strip() for text in ElementTree.parse(picture).getroot().itertext()}
    assert {"direct", "split", "missed", "p99_read_latency_ms", *ODD_NAMES} <= labels, labels


def two_services() -> object:
    """Four rounds made of one real run, in which the second service is slower in a stalling route."""
    record = json.loads(SWEEP.read_text())
    runs = []
    for number in range(1, 5):
        for name, factor in [(MARKUP, 1), ("after", 3)]:
            run = copy.deepcopy(record["runs"][1]) | {"is_service": True, "is_own_workload": True}
            run["figures"] |= {"approach": name, "repeat": number}
            first, second = run["endpoints"][:2]
            first |= {"endpoint": MARKUP, "p50_ms": factor * first["p50_ms"]}
            stalls_us = [200_000 if position % 60 == 20 else 900 for position in range(200)]
            first["slices"] = {"width_ms": 50, "slowest_us": stalls_us, "quickest_us": stalls_us}
            second["slices"] = first["slices"]
            runs.append(run)
    return record | {"runs": runs, "planned_runs": len(runs)}


def main(binaries: Path, original: Path, scratch: Path) -> None:
    one_run = json.loads(SWEEP.read_text())
    one_run |= {"planned_runs": 1, "description": MARKUP, "slo_p99_ms": 50}
    one_run["runs"] = one_run["runs"][1:2]
    one_run["runs"][0]["figures"]["approach"] = MARKUP
    causes = ["workers", "write", "reads", "disk", "sql", "cpu", MARKUP]
    one_run["runs"][0]["tail"] = {"client_ms": 9, "parts_ms": dict.fromkeys(causes, 1)}
    (scratch / "one.json").write_text(json.dumps(one_run))
    (scratch / "services.json").write_text(json.dumps(two_services()))
    commands = {
        "sweep": ["report", str(SWEEP)],
        "one-run": ["report", str(scratch / "one.json")],
        "services": ["report", str(scratch / "services.json")],
        "compare": ["compare", str(scratch / "services.json"), str(scratch / "services.json")],
        "inserts": ["sql", "inserts", "-c", "1,2", "-i", "50"],
        "pragmas": ["sql", "pragmas", "--scale", "0.01"],
    }
    if original.exists():
        commands["original"] = ["report", "--csv", str(original)]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, arguments in commands.items():
            command = [str(binaries / "rosetta-loadtest"), *arguments, "-o", str(scratch / name)]
            subprocess.run(command, check=True, capture_output=True)
            [report] = (scratch / name).glob("*.html")
            print(f"Chromium: {name} has {check_page(browser, report, name == 'sweep')} chart(s).")
    check_gnuplot(binaries, scratch / "sweep", scratch / "gnuplot")
    print("gnuplot: the script draws the sweep.")
    if "original" not in commands:
        skipped = f"SKIPPED the report of the original benchmark's CSV: there is no {original}."
        print(f"\n*** {skipped} ***\n", file=sys.stderr)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
