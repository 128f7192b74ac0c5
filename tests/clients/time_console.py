"""Times the console on a pipeline of 500 objects, and prints Markdown. CLIENT_TESTS_BINARY names the server."""

import statistics
import tempfile
from pathlib import Path

from console import Console, launch
from playwright.sync_api import sync_playwright
from servers import Server

ROUNDS = 7
TEN_OBJECTS = """
CREATE STAGE landing{n}; CREATE TABLE raw{n} (n INT); CREATE TABLE clean{n} (n INT); CREATE TABLE audit{n} (n INT);
CREATE PIPE feed{n} AUTO_INGEST = TRUE AS COPY INTO raw{n} FROM @landing{n};
CREATE STREAM news{n} ON TABLE raw{n};
CREATE TASK apply{n} WAREHOUSE = compute_wh SCHEDULE = '10 minutes' AS INSERT INTO clean{n} SELECT n FROM news{n};
CREATE TASK check{n} WAREHOUSE = compute_wh AFTER apply{n} AS INSERT INTO audit{n} SELECT COUNT(*) FROM clean{n};
CREATE VIEW shared{n} AS SELECT n FROM clean{n} UNION ALL SELECT n FROM clean{group};
CREATE DYNAMIC TABLE total{n} TARGET_LAG = '1 hour' WAREHOUSE = compute_wh AS SELECT SUM(n) AS n FROM shared{n};
ALTER TASK check{n} RESUME; ALTER TASK apply{n} RESUME;
COPY INTO @landing{n} FROM (SELECT 1);
"""
PAINTED = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
# Each gives milliseconds. The first runs just after a reload.
MEASURES = {
    "Loading the page, until the graph is drawn": f"""async () => {{
        while (document.querySelectorAll('.card').length < 500) await new Promise(requestAnimationFrame);
        {PAINTED};
        return performance.now();
    }}""",
    "One poll": "performance.getEntriesByName(`${location.origin}/console/pipeline`).at(-1).duration",
    "Narrowing the graph by a search, and drawing all of it again": f"""async () => {{
        const [search, start] = [document.querySelector('[type=search]'), performance.now()];
        for (search.value of ['total7', '']) {{
            search.dispatchEvent(new Event('input'));
            {PAINTED};
        }}
        return performance.now() - start;
    }}""",
}


def measure(server: Server) -> None:
    server.sql("".join(TEN_OBJECTS.format(n=n, group=n - n % 5) for n in range(50)))
    server.sql("SELECT THAW$ADVANCE_CLOCK('1 hour')")
    with sync_playwright() as playwright, launch(playwright) as browser:
        page = Console(browser.new_page(viewport={"width": 1440, "height": 900}), server.http_url).page
        rounds = []
        for _ in range(ROUNDS):
            page.reload()
            rounds.append([page.evaluate(script) for script in MEASURES.values()])
    for title, times in zip(MEASURES, zip(*rounds, strict=True), strict=True):
        print(f"| {title} | {statistics.median(times):.0f} ms |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), ["--test-clock"], {})
        try:
            measure(server)
        finally:
            server.kill()
