"""Retakes docs/graph.png from the example pipelines. It needs `chromium` on PATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    file = Path(folder) / "graph.html"
    command = [sys.executable, "-m", "dagsmith", "graph", ".", "-o", file]
    subprocess.run(command, cwd=ROOT / "examples" / "pipelines", check=True)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1360, "height": 560}, device_scale_factor=1.5, offline=True)
    page.goto(f"{file.as_uri()}#orders_mart")
    page.get_by_label("revenue.build", exact=True).click()
    page.mouse.move(0, 0)
    page.screenshot(path=ROOT / "docs" / "graph.png")
