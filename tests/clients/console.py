"""The console in Chromium, as a person uses it."""

import shutil
from collections.abc import Mapping

from playwright.sync_api import Browser, Locator, Page, Playwright, expect

# Chromium otherwise calls its maker's servers.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
DRAG = """files => {
    const transfer = new DataTransfer();
    for (const [name, text] of files) transfer.items.add(new File([text], name));
    return transfer;
}"""


def launch(playwright: Playwright) -> Browser:
    chromium = shutil.which("chromium")
    if chromium is None:
        raise RuntimeError("chromium is not on PATH. tests/clients/install.sh installs it.")
    return playwright.chromium.launch(executable_path=chromium, args=FLAGS)


class Console:
    """A tab that notes in `mishaps` every script error, breach of its policy, dialog and request to another site."""

    def __init__(self, page: Page, url: str) -> None:
        self.page = page
        self.mishaps: list[str] = []
        self.details = page.get_by_role("complementary", name="Details")
        self.uploads = page.get_by_role("log", name="Uploads")
        self.editor = page.get_by_role("textbox", name="SQL")
        self.result = page.get_by_role("table", name="Result")
        page.on("pageerror", lambda error: self.mishaps.append(str(error)))
        page.on("console", lambda line: self._note(line.text, "Content Security Policy" in line.text))
        page.on("dialog", lambda dialog: self.mishaps.append(dialog.message))
        page.on("request", lambda request: self._note(request.url, not request.url.startswith(f"{url}/")))
        page.goto(url)

    def _note(self, text: str, is_mishap: bool) -> None:
        if is_mishap:
            self.mishaps.append(text)

    def go(self, view: str) -> None:
        self.page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
        expect(self.page.get_by_role("region", name=view)).to_be_visible()

    def press(self, button: str) -> None:
        self.page.get_by_role("button", name=button, exact=True).click()

    def sign_in(self, user: str, password: str) -> None:
        self.page.get_by_label("User").fill(user)
        self.page.get_by_label("Password").fill(password)
        self.page.keyboard.press("Enter")

    def card(self, name: str) -> Locator:
        return self.page.locator(".card", has=self.page.get_by_text(name, exact=True))

    def drop(self, target: Locator, files: Mapping[str, str]) -> None:
        transfer = self.page.evaluate_handle(DRAG, [list(file) for file in files.items()])
        for event in ("dragover", "drop"):
            target.dispatch_event(event, {"dataTransfer": transfer})

    def run(self, script: str) -> None:
        """Returns once the script has ended."""
        self.go("Worksheet")
        self.editor.fill(script)
        self.press("Run all")
        expect(self.page.get_by_role("button", name="Stop")).to_be_hidden()

    def download(self) -> str:
        with self.page.expect_download() as download:
            self.press("Download CSV")
        return download.value.path().read_bytes().decode()
