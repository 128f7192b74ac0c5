"""The console's pages, in Chromium."""

import csv
import io
import itertools
from collections.abc import Callable, Iterator

import pytest
from conftest import StartServer
from console import Console, launch
from playwright.sync_api import Browser, expect, sync_playwright
from servers import Server

Open = Callable[[Server], Console]

PIPELINE = """
CREATE STAGE landing FILE_FORMAT = (TYPE = CSV SKIP_HEADER = 1);
CREATE TABLE events (city STRING, total NUMBER(10,2));
CREATE TABLE orders LIKE events;
CREATE PIPE feed AUTO_INGEST = TRUE AS COPY INTO events FROM @landing;
CREATE STREAM news ON TABLE events;
CREATE TASK apply WAREHOUSE = compute_wh SCHEDULE = '1 hour' AS INSERT INTO orders SELECT city, total FROM news;
CREATE DYNAMIC TABLE totals TARGET_LAG = '10 minutes' WAREHOUSE = compute_wh AS
    SELECT city, SUM(total) AS total FROM orders GROUP BY city;
ALTER TASK apply RESUME
"""
GOOD = "city,total\nOslo,1.50\nLyon,2.00\nOslo,3.00\n"
BAD = "city,total\nPorto,8.00\nOslo,twelve\n"
MARKUP = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright, launch(playwright) as browser:
        yield browser


@pytest.fixture
def open_console(browser: Browser) -> Iterator[Open]:
    consoles: list[Console] = []
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:

        def open_tab(server: Server) -> Console:
            consoles.append(Console(context.new_page(), server.http_url))
            return consoles[-1]

        yield open_tab
    assert [mishap for console in consoles for mishap in console.mishaps] == []


@pytest.fixture
def console(server: Server, open_console: Open) -> Console:
    """On an open server that has a pipeline."""
    server.sql(PIPELINE)
    return open_console(server)


def test_a_dropped_file_flows_through_the_graph(server: Server, console: Console) -> None:
    expect(console.card("EVENTS")).to_contain_text("0 rows")
    console.drop(console.card("LANDING"), {"monday.csv": GOOD})
    expect(console.card("EVENTS")).to_contain_text("3 rows")
    expect(console.card("NEWS")).to_contain_text("3 unread changes")
    expect(console.card("ORDERS")).to_contain_text("0 rows")

    # This also outlasts the session's token.
    server.sql("SELECT THAW$ADVANCE_CLOCK('90 minutes')")
    expect(console.card("NEWS")).to_contain_text("Empty")
    expect(console.card("ORDERS")).to_contain_text("3 rows")
    expect(console.card("TOTALS")).to_contain_text("2 rows")

    console.run("SELECT * FROM totals ORDER BY city")
    expect(console.result.get_by_role("cell")).to_have_text(["Lyon", "2.00", "Oslo", "4.50"])


def test_a_failed_file_gives_its_reason_and_its_line(console: Console) -> None:
    console.drop(console.card("LANDING"), {"monday.csv": GOOD, "tuesday.csv": BAD})
    expect(console.card("FEED")).to_contain_text("1 failed")
    console.card("FEED").click()
    row = console.details.get_by_role("row").filter(has_text="tuesday.csv")
    expect(row).to_contain_text("Numeric value 'twelve' is not recognized")
    fix = row.locator("code").inner_text()
    row.get_by_role("button", name="Open in worksheet").click()
    expect(console.editor).to_have_value(f"{fix.removesuffix(';')};\n")
    expect(console.page.get_by_text("Results appear here")).to_be_visible()

    console.go("Loads")
    expect(console.page.get_by_role("definition")).to_have_text(["1", "1", "3", f"{len(GOOD + BAD)} B"])
    expect(console.page.get_by_role("img", name="1 failed")).to_have_count(1)
    expect(console.page.locator(".rejected")).to_contain_text(["Line 3Oslo,twelve"])


def test_every_panel_of_every_kind_loads(server: Server, console: Console) -> None:
    console.drop(console.card("LANDING"), {"monday.csv": GOOD, "tuesday.csv": BAD})
    expect(console.card("FEED")).to_contain_text("1 failed")
    server.sql("""
        SELECT THAW$ADVANCE_CLOCK('90 minutes');
        INSERT INTO events VALUES ('Bern', 1);
        CREATE VIEW cheap AS SELECT * FROM orders WHERE total < 2;
        CREATE PIPE live AS COPY INTO events FROM TABLE(DATA_SOURCE(TYPE => 'STREAMING'))
            MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE
    """)
    panels = {
        "LANDING": {"Files": "monday.csv"},
        "FEED": {"Files": "monday.csv", "Loads": "Load failed", "Rejected rows": "Oslo,twelve", "Definition": "COPY"},
        "LIVE": {"Channels": "No channel is open"},
        "EVENTS": {"Rows": "Lyon", "Loads": "monday.csv", "Rejected rows": "Oslo,twelve", "Definition": "NUMBER(10,2)"},
        "NEWS": {"Changes": "Bern", "Definition": "on table"},
        "APPLY": {"Status": "APPLY", "Runs": "Succeeded", "Definition": "INSERT INTO orders"},
        "TOTALS": {"Status": "Up to date", "Refreshes": "INCREMENTAL", "Rows": "4.50", "Definition": "GROUP BY"},
        "CHEAP": {"Rows": "1.50", "Definition": "total < 2"},
    }
    for name, tabs in panels.items():
        console.card(name).click()
        expect(console.details.get_by_role("heading", name=name)).to_be_visible()
        for tab, text in tabs.items():
            console.details.get_by_role("tab", name=tab, exact=True).click()
            expect(console.details.get_by_role("tabpanel")).to_contain_text(text)
    assert server.sql("SELECT city FROM news") == [("Bern",)]


def test_the_empty_console_offers_a_sample_that_works(server: Server, open_console: Open) -> None:
    console = open_console(server)
    for view, heading in [("Loads", "No loads in the last hour"), ("Stages", "No stages yet"), ("Pipeline", "No pipe")]:
        console.go(view)
        expect(console.page.get_by_role("heading", name=heading)).to_be_visible()
    console.press("Open a sample in the worksheet")
    console.press("Run")
    expect(console.result).to_contain_text("rows_unloaded")
    server.sql("SELECT THAW$ADVANCE_CLOCK('2 minutes')")
    console.go("Pipeline")
    expect(console.card("ORDER_PIPE")).to_contain_text("1 failed")
    expect(console.card("CITY_TOTALS")).to_contain_text("2 rows")


@pytest.mark.parametrize("url", ["", "URL = 's3://bucket/in/'", "URL = 's3://bucket/in'", "URL = 'S3://bucket'"])
def test_an_upload_replaces_a_file_only_when_asked(server: Server, open_console: Open, url: str) -> None:
    server.sql(f"CREATE STAGE s {url}")
    console = open_console(server)
    console.go("Stages")
    console.page.get_by_label("Go to a folder").fill("new day")
    console.page.keyboard.press("Enter")
    expect(console.page.get_by_text("into @S/new day/")).to_be_visible()
    with console.page.expect_file_chooser() as chooser:
        console.press("Upload files")
    chooser.value.set_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b"old"})
    expect(console.page.get_by_role("cell", name="a.csv", exact=True)).to_be_visible()

    console.drop(console.page.locator(".listing"), {"a.csv": "newer"})
    expect(console.uploads).to_contain_text("already has a file of this name")
    assert server.sql("SELECT $1 FROM @s") == [("old",)]
    console.press("Replace it")
    expect(console.page.get_by_role("cell", name="5 B")).to_be_visible()
    assert server.sql("LIST @~") == []

    console.page.get_by_role("link", name="S", exact=True).click()
    console.page.get_by_role("link", name="new day/").click()
    console.press("Query a.csv")
    console.press("Run")
    expect(console.result.get_by_role("cell").first).to_have_text("newer")


def test_names_and_values_stay_text(server: Server, console: Console) -> None:
    names = [f"{MARKUP}.csv", "x'; DROP TABLE events; --.csv", 'a "b" #?%41*.csv', "=1+1 ünï.csv"]
    console.drop(console.card("LANDING"), dict.fromkeys(names, f"city,total\nOslo,{MARKUP}\n"))
    expect(console.card("FEED")).to_contain_text("4 failed")
    console.go("Stages")
    expect(console.page.locator(".entry")).to_have_text(sorted(names))
    console.go("Loads")
    for name in names:
        entry = console.page.locator(".load-error", has_text=name)
        if entry.get_attribute("open") is None:
            entry.locator("summary").click()
        expect(entry.locator("code")).to_have_text(f"Oslo,{MARKUP}")

    odd = f"{MARKUP} \"'.\\"
    quoted = '"' + odd.replace('"', '""') + '"'
    console.run(f"""
        CREATE DATABASE {quoted}; CREATE SCHEMA {quoted};
        CREATE TASK "{MARKUP}" SCHEDULE = '1 hour' WAREHOUSE = compute_wh AS SELECT 1; ALTER TASK "{MARKUP}" RESUME;
        CREATE TABLE {quoted} AS SELECT '{MARKUP}' AS {quoted}; SELECT * FROM {quoted}
    """)
    expect(console.result.get_by_role("columnheader")).to_contain_text(odd)
    expect(console.result.get_by_role("cell")).to_have_text(MARKUP)
    console.go("Pipeline")
    for name, tab, text in [(odd, "Rows", MARKUP), (odd, "Loads", "No file"), (MARKUP, "Runs", "Scheduled")]:
        console.card(name).click()
        expect(console.details.get_by_role("heading")).to_have_text(name)
        console.details.get_by_role("tab", name=tab, exact=True).click()
        expect(console.details.get_by_role("tabpanel")).to_contain_text(text)
    expect(console.page.locator("main img")).to_have_count(0)
    assert server.sql("SELECT COUNT(*) FROM events") == [(0,)]


def test_a_download_holds_no_formula(console: Console) -> None:
    console.run(r"""
        SELECT '=1+1' AS "=a", '+1' AS b, '-1' AS c, '@x' AS d, '\t=1' AS e, ' =1' AS f, -1.25 AS g, NULL AS h, '' AS i,
            'a,"b"\nü' AS j, 12345678901234567890123456789012345678 AS k, '9999-12-31 01:02:03'::TIMESTAMP_NTZ AS l
    """)
    assert console.download() == (
        '\ufeff"\'=a","B","C","D","E","F","G","H","I","J","K","L"\r\n'
        '"\'=1+1","\'+1","\'-1","\'@x","\'\t=1","\' =1",-1.25,,"","a,""b""\nü",'
        '12345678901234567890123456789012345678,"9999-12-31 01:02:03.000"\r\n'
    )


def test_a_large_result_is_drawn_in_part_and_downloaded_whole(console: Console) -> None:
    console.run("SELECT SEQ4() AS n, REPEAT('x', 100) FROM TABLE(GENERATOR(ROWCOUNT => 120000)) ORDER BY n")
    expect(console.page.get_by_text("120,000 rows")).to_be_visible()
    expect(console.result.locator("tbody tr")).to_have_count(100)
    console.result.hover()
    console.page.mouse.wheel(0, 100_000)
    expect(console.result.locator("tbody tr").nth(100)).to_contain_text("100")
    rows = list(csv.reader(io.StringIO(console.download())))
    assert [int(row[0]) for row in rows[1:]] == list(range(120_000))


def test_a_script_stops_at_a_failure_or_when_told(server: Server, console: Console) -> None:
    alert = console.page.get_by_role("alert")
    console.run("INSERT INTO orders VALUES ('a', 1);\nSELECT * FROM ordres;\nDROP TABLE orders")
    expect(alert).to_contain_text("Object 'ORDRES' does not exist")
    expect(console.page.get_by_text("starts on line 2. 1 later statement did not run")).to_be_visible()
    console.run("PUT file://a.csv @landing")
    expect(alert).to_contain_text("Upload files under Stages")
    console.run("CREATE TASK hasty SCHEDULE = '1 second' AS SELECT 1")
    expect(console.page.locator(".callout")).to_contain_text("Snowflake")

    console.editor.fill("BEGIN; SELECT SYSTEM$WAIT(150); DROP TABLE orders")
    console.press("Run all")
    expect(console.page.get_by_text("Running statement 2 of 3")).to_be_visible()
    expect(console.page.get_by_text("Transaction open")).to_be_visible()
    console.press("Stop")
    expect(alert).to_contain_text("canceled")
    console.run("ROLLBACK")
    expect(console.page.get_by_text("Transaction open")).to_be_hidden()
    assert server.sql("SELECT COUNT(*) FROM orders") == [(1,)]


def test_logins_and_privileges_apply(start_server: StartServer, open_console: Open) -> None:
    server = start_server(variables={"THAWDB_PASSWORD": "secret"})
    server.sql(f"""{PIPELINE};
        CREATE ROLE nobody; CREATE ROLE reader;
        GRANT USAGE ON DATABASE thawdb TO ROLE reader; GRANT USAGE ON SCHEMA public TO ROLE reader;
        GRANT READ ON STAGE landing TO ROLE reader; GRANT SELECT ON TABLE orders TO ROLE reader;
        CREATE USER jo PASSWORD = 'hunter2' DEFAULT_ROLE = nobody DEFAULT_SECONDARY_ROLES = ();
        GRANT ROLE nobody TO USER jo; GRANT ROLE reader TO USER jo
    """)
    console = open_console(server)
    page = console.page
    console.sign_in("jo", "secret")
    expect(page.get_by_role("alert")).to_contain_text("Incorrect username or password")
    console.sign_in("jo", "hunter2")
    expect(page.get_by_text("No pipeline yet")).to_be_visible()
    console.run("SELECT * FROM thawdb.public.orders")
    expect(page.get_by_role("alert")).to_contain_text("does not exist or not authorized")
    assert "hunter2" not in page.evaluate("JSON.stringify([sessionStorage, localStorage, document.cookie])")

    console.go("Pipeline")
    page.get_by_label("Role").select_option("READER")
    expect(page.locator(".card b")).to_have_text(["LANDING", "ORDERS"])
    console.drop(console.card("LANDING"), {"monday.csv": GOOD})
    expect(console.uploads).to_contain_text("Insufficient privileges")
    assert server.sql("LIST @landing") == []

    token = page.evaluate("JSON.parse(sessionStorage.account).watcher.token")
    console.press("Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
    reply = page.request.get(
        f"{server.http_url}/console/pipeline", headers={"Authorization": f"Snowflake Token={token}"}
    )
    assert reply.json()["code"] == "390111"
    console.sign_in("admin", "secret")
    expect(page.locator(".card")).to_have_count(7)


def test_it_works_by_keyboard(console: Console) -> None:
    def press(*keys: str) -> None:
        for key in keys:
            console.page.keyboard.press(key)

    def tab_to(name: str, key: str = "Tab") -> None:
        for _ in range(20):
            press(key)
            if name in console.page.evaluate("document.activeElement.matches('a') ? document.activeElement.text : ''"):
                return
        pytest.fail(f"{key} does not reach {name}")

    expect(console.card("LANDING")).to_be_visible()
    tab_to("LANDING")
    press("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter")
    expect(console.details.get_by_role("heading")).to_have_text("EVENTS")
    press("Tab", "Tab", "Tab", "ArrowLeft")
    expect(console.details.get_by_role("tabpanel")).to_contain_text("NUMBER(10,2)")
    press("Escape")
    expect(console.details).to_be_hidden()
    expect(console.card("EVENTS")).to_be_focused()
    press("/", "z")
    expect(console.page.get_by_text("Nothing matches")).to_be_visible()

    tab_to("Worksheet", "Shift+Tab")
    press("Enter")
    expect(console.editor).to_be_focused()
    console.page.keyboard.type("SELECT 'first';\nSELECT 'second';")
    press("Control+Enter")
    expect(console.result.get_by_role("cell")).to_have_text("second")
    press("ArrowUp", "Control+Enter")
    expect(console.result.get_by_role("cell")).to_have_text("first")


def test_it_comes_back_after_a_restart(server: Server, console: Console) -> None:
    console.run("SELECT 'kept'")
    server.stop()
    expect(console.page.get_by_role("alert")).to_contain_text("The server cannot be reached")
    server.start(same_ports=True)
    expect(console.page.get_by_text("The last session ended")).to_be_visible()
    console.press("Run")
    expect(console.result.get_by_role("cell")).to_have_text("kept")


def test_500_objects_with_cycles_are_laid_out_and_filtered(server: Server, open_console: Open) -> None:
    part = """
        CREATE TABLE a{n} (n INT); CREATE TABLE b{n} (n INT); CREATE STREAM s{n} ON TABLE a{n};
        CREATE TASK t{n} AS INSERT ALL INTO a{n} INTO b{n} SELECT n FROM s{n};
        CREATE VIEW v{n} AS SELECT shared.n FROM a{n}, b{n}, b{group} shared;
    """
    server.sql("".join(part.format(n=n, group=n - n % 10) for n in range(100)))
    console = open_console(server)
    cards = console.page.locator(".card")
    expect(cards).to_have_count(500)
    boxes = cards.evaluate_all("cards => cards.map(card => card.getBoundingClientRect().toJSON())")
    for a, b in itertools.combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]
    console.page.get_by_label("Find an object").fill("s57")
    expect(cards).to_have_count(5)
