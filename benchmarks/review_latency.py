"""Latency of the review page in Chromium, on a synthetic project: ``python -m benchmarks.review_latency``."""

import argparse
import statistics
import tempfile
import time
import uuid
from collections import defaultdict
from pathlib import Path

from playwright.sync_api import Page

from tests.discover.browser import launch_chromium, run_review_command
from tests.discover.projects import build_synthetic_project

_REPETITIONS = 10
#: Resolves to the page's clock in milliseconds once the idle view is drawn, and again once its visible images are.
_WAIT_FOR_PAINT = """async () => {
    const waitForFrame = () => new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
    const isLoading = image => !image.complete && image.y + image.height > 0 && image.y < innerHeight;
    let isIdle = false;
    while (!isIdle) {
        await new Promise(requestAnimationFrame);
        isIdle = document.body.ariaBusy === 'false';
    }
    await new Promise(resolve => setTimeout(resolve));
    const viewTime = performance.now();
    while ([...document.images].some(isLoading)) await waitForFrame();
    return [viewTime, performance.now()];
}"""


def _time_page_load(page: Page, url: str) -> list[float]:
    page.goto('about:blank')
    page.context.new_cdp_session(page).send('Network.clearBrowserCache')
    page.goto(url, wait_until='domcontentloaded')
    return page.evaluate(_WAIT_FOR_PAINT)


def _time_key_press(page: Page, key: str) -> list[float]:
    """Time from the key event to the frames that show the saved edit."""
    page.evaluate("addEventListener('keydown', event => { window.keyTime = event.timeStamp }, {once: true})")
    page.locator('#status').evaluate('status => status.replaceChildren()')
    page.keyboard.press(key)
    paint_times, key_time = page.evaluate(_WAIT_FOR_PAINT), page.evaluate('window.keyTime')
    if not (status := page.inner_text('#status')).startswith(('Saved', 'Undone')):
        raise RuntimeError(f'The key {key!r} made no edit. The status is {status!r}.')
    return [paint_time - key_time for paint_time in paint_times]


def measure_latencies(page: Page, url: str) -> dict[str, list[list[float]]]:
    """Return the two times of ``_WAIT_FOR_PAINT`` for each repetition, by operation."""
    latencies = defaultdict(list)
    for _ in range(_REPETITIONS):
        latencies['open the overview'].append(_time_page_load(page, url))
        route = page.locator('.card').first.get_attribute('href')
        latencies['open a category'].append(_time_page_load(page, f'{url}{route}'))
        page.keyboard.press('ArrowRight')
        latencies['confirm'].append(_time_key_press(page, 'c'))
        latencies['discard'].append(_time_key_press(page, 'd'))
        for operation, key, text in (
            ('move', 'm', 'Class 1'),
            ('rename', 'r', f'Category {uuid.uuid4()}'),
            ('merge', 'g', 'new'),
        ):
            page.keyboard.press(key)
            page.locator('dialog input').fill(text)
            page.evaluate(_WAIT_FOR_PAINT)
            latencies[operation].append(_time_key_press(page, 'Enter'))
        latencies['undo a merge'].append(_time_key_press(page, 'z'))
    return latencies


def _format_times(milliseconds: tuple[float, ...]) -> str:
    return f'median {statistics.median(milliseconds):.0f} ms, maximum {max(milliseconds):.0f} ms'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--images', type=int, default=50_000)
    parser.add_argument('--classes', type=int, default=500)
    parser.add_argument('--directory', type=Path, help='keep the project here, and reuse it if it exists')
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch_directory:
        directory = args.directory or Path(scratch_directory, 'project')
        if not directory.exists():
            build_synthetic_project(directory, args.images, args.classes)
        start = time.perf_counter()
        with run_review_command(directory) as (_, url):
            print(f'start the server: {1000 * (time.perf_counter() - start):.0f} ms')
            with launch_chromium() as page:
                for operation, values in measure_latencies(page, url).items():
                    view, images = map(_format_times, zip(*values, strict=True))
                    print(f'{operation}: {view}; with all visible thumbnails: {images}')


if __name__ == '__main__':
    main()
