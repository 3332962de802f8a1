"""Draws reports with real Chromium and real gnuplot.

Usage: check_reports.py FOLDER_OF_BINARIES CSV_OF_THE_ORIGINAL_BENCHMARK
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

SWEEP = Path(__file__).resolve().parent.parent / "loadtest/tests/loadtest/data/format-1.json"
HOSTILE = "<img src=x onerror=console.error(1)></script><a href='x'>y</a>"


def check_page(browser: Browser, report: Path, has_misses: bool) -> int:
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
    charts = page.locator(".chart").all()
    for chart in charts:
        chart.locator(".point").first.wait_for(state="attached")
        assert chart.locator(".xtitle").text_content() and chart.locator(".ytitle").text_content()
    assert charts and page.locator(".verdict").inner_text()
    assert (page.locator(".annotation-text", has_text="missed").count() > 0) == has_misses
    assert page.locator("img, a").count() == 0, "text became markup"
    assert not faults, faults
    assert requested == [report.as_uri()], requested
    page.close()
    return len(charts)


def check_gnuplot(folder: Path) -> None:
    """The sweep has 2 and 100 DBs, and `direct` misses its p99 at 100."""
    [template], [table] = folder.glob("*.gp"), folder.glob("*.csv")
    # Reversed, to show that columns are found by name.
    lines = table.read_text().splitlines()
    table.write_text("".join(",".join(reversed(line.split(","))) + "\n" for line in lines))
    command = ["gnuplot", template.name, "-e", "print GPVAL_DATA_X_MIN, GPVAL_DATA_X_MAX"]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    assert done.stderr.split() == ["2.0", "100.0"], done.stderr
    labels = re.findall(r">([^<>]+)</", table.with_suffix(".svg").read_text())
    assert {"direct", "split", "missed", "p99_read_latency_ms"} <= set(labels), labels


def main(binaries: Path, original: Path, scratch: Path) -> None:
    one_run = json.loads(SWEEP.read_text()) | {"planned_runs": 1, "description": HOSTILE}
    one_run["runs"] = one_run["runs"][1:2]
    one_run["runs"][0]["figures"]["approach"] = HOSTILE
    (scratch / "one.json").write_text(json.dumps(one_run))
    commands = {
        "sweep": ["report", str(SWEEP)],
        "one-run": ["report", str(scratch / "one.json")],
        "inserts": ["sql", "inserts", "-c", "1,2", "-i", "50"],
        "pragmas": ["sql", "pragmas", "--scale", "0.01"],
    }
    if original.exists():
        commands["original"] = ["report", "--csv", str(original)]
    else:
        print(f"SKIPPED the original benchmark's CSV: there is no {original}.")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, arguments in commands.items():
            command = [str(binaries / "rosetta-loadtest"), *arguments, "-o", str(scratch / name)]
            subprocess.run(command, check=True, capture_output=True)
            [report] = (scratch / name).glob("*.html")
            print(f"Chromium: {name} has {check_page(browser, report, name == 'sweep')} chart(s).")
    check_gnuplot(scratch / "sweep")
    print("gnuplot: the template draws the sweep.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(temporary))
