"""The review page and the report in Chromium. The tests share one browser, and check edits in the project itself."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect
from werkzeug import Response

from mmpartgcd.discover.project import Project
from mmpartgcd.discover.review import create_app
from tests.discover.browser import CHROMIUM_PATH, launch_chromium, run_review_command, serve_in_thread
from tests.discover.projects import build_synthetic_project, read_rows

pytestmark = pytest.mark.skipif(not CHROMIUM_PATH, reason='needs Chromium')
expect.set_options(timeout=30_000)

MARKUP_NAME = '<img src=x onerror=alert(1)> "Rötel" & {{ 1 }}'


class ReviewPage:
    """Input to the page. Each method returns once the resulting request has been rendered."""

    def __init__(self, page, url):
        self.page, self.url = page, url
        self.tiles, self.heading = page.locator('.tile'), page.locator('h1')
        self.dialog = page.locator('dialog').last

    def wait_until_idle(self):
        self.page.wait_for_selector('body[aria-busy=false]')

    def open_route(self, route):
        self.page.goto('about:blank')
        self.page.goto(f'{self.url}#/{route}')
        self.wait_until_idle()

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait_until_idle()

    def submit_text(self, text):
        self.dialog.locator('input').fill(text)
        self.press_keys('Enter')

    def click_button(self, name, scope=None):
        (scope or self.page).get_by_role('button', name=name, exact=True).click()
        self.wait_until_idle()

    def get_tile_ids(self):
        return self.tiles.evaluate_all('tiles => tiles.map(tile => Number(tile.dataset.id))')


@pytest.fixture(scope='module')
def page():
    with launch_chromium() as page:
        yield page


@pytest.fixture(scope='module')
def template_directory(tmp_path_factory):
    return build_synthetic_project(tmp_path_factory.mktemp('review') / 'template')


@pytest.fixture
def project(template_directory):
    with Project.open(shutil.copytree(template_directory, 'out')) as project:
        yield project


@pytest.fixture
def review(page, project):
    with serve_in_thread(create_app(project, 'token')) as origin:
        yield ReviewPage(page, f'{origin}/token/')
        assert page.page_errors() == []
        page.goto('about:blank')


def get_category_ids(project, image_ids):
    return [image.category_id for image in project.get_images(image_ids)]


def find_novel_ids(project):
    return [category.id for category in project.list_categories() if not category.is_known]


def test_mouse_selects_confirms_moves_discards_and_undoes(review, project):
    source_id, target_id, _ = find_novel_ids(project)
    review.open_route('')
    expect(review.page.locator('.card')).to_have_count(6)
    review.page.locator(f'.card[href="#/category/{source_id}"]').click()
    expect(review.tiles).to_have_count(10)
    image_ids = review.get_tile_ids()

    review.tiles.nth(0).click()
    review.tiles.nth(2).click(modifiers=['Shift'])
    review.click_button('Confirm')
    assert [image.is_confirmed for image in project.get_images(image_ids)] == [True] * 3 + [False] * 7
    expect(review.page.locator('.badge.confirmed')).to_have_count(3)

    review.tiles.nth(3).click()
    review.click_button('Move')
    review.dialog.get_by_role('option').filter(has_text=project.get_category(target_id).name).click()
    expect(review.tiles).to_have_count(9)
    review.tiles.nth(3).drag_to(review.page.locator(f'#categories a[href="#/category/{target_id}"]'))
    expect(review.tiles).to_have_count(8)
    review.tiles.nth(3).click()
    review.click_button('Discard')
    assert get_category_ids(project, image_ids[3:7]) == [target_id, target_id, None, source_id]

    for _ in range(4):
        review.click_button('Undo')
    assert review.get_tile_ids() == image_ids
    assert project.get_category(source_id).confirmed_count == 0
    expect(review.page.get_by_role('button', name='Undo')).to_be_disabled()


def test_keyboard_edits_images_and_restores_discarded_ones(review, project):
    review.open_route('')
    review.press_keys(']')
    expect(review.tiles).to_have_count(10)
    image_ids = review.get_tile_ids()
    review.press_keys('ArrowRight', 'c', 'ArrowRight', 'Delete', 'Shift+ArrowRight', 'm')
    review.submit_text(MARKUP_NAME)
    confirmed, discarded, *moved = project.get_images(image_ids[:4])
    assert (confirmed.is_confirmed, discarded.category_id) == (True, None)
    assert [project.get_category(image.category_id).name for image in moved] == [MARKUP_NAME] * 2

    review.press_keys('/')
    review.page.keyboard.type('rötel\n')
    expect(review.heading).to_have_text(MARKUP_NAME)
    assert review.page.locator('img[src=x]').count() == 0

    for name in ('Doubtful', 'Skipped files', 'Discarded'):
        review.page.get_by_role('link', name=name).click()
        expect(review.heading).to_have_text(name)
    expect(review.tiles).to_have_count(1)
    review.press_keys('Control+a', 'm')
    review.submit_text('class 1')
    assert project.get_category(*get_category_ids(project, [discarded.id])).name == 'Class 1'
    review.press_keys('Control+z')
    assert review.get_tile_ids() == [discarded.id]


def test_rename_merge_split_and_recluster(review, project):
    first_id, second_id, third_id = find_novel_ids(project)
    review.open_route(f'category/{first_id}')
    review.press_keys('r')
    review.submit_text('   ')
    expect(review.page.get_by_role('alert')).to_contain_text('must not be empty')
    review.press_keys('r')
    review.submit_text('Wren')
    expect(review.heading).to_have_text('Wren')

    review.open_route(f'category/{second_id}')
    second_image_ids = review.get_tile_ids()
    review.click_button('Merge')
    review.submit_text('wre')
    expect(review.tiles).to_have_count(20)
    assert set(get_category_ids(project, second_image_ids)) == {first_id}

    review.click_button('Split')
    review.click_button('Split', review.dialog)
    expect(review.tiles).to_have_count(10)
    assert len(set(get_category_ids(project, second_image_ids))) == 1
    review.press_keys('ArrowRight', 'Space', 's')
    assert project.get_summary().category_count == 7
    review.press_keys('z')

    review.open_route(f'category/{third_id}')
    review.press_keys('r')
    review.submit_text('WREN')
    review.click_button('Merge', review.dialog)
    expect(review.heading).to_have_text('Wren')
    assert project.get_summary().category_count == 5
    review.press_keys('z', 't')
    assert project.get_summary().edits_since_clustering == 0
    expect(review.page.get_by_role('status')).to_have_text('Sorted again')

    review.open_route('')
    review.click_button('Change the number of categories')
    review.submit_text('8')
    expect(review.page.locator('.card')).to_have_count(8)


def test_viewer_shows_parts_and_neighbors(review, project):
    review.open_route(f'category/{find_novel_ids(project)[0]}')
    image_ids = review.get_tile_ids()
    stage = review.page.locator('.stage img')
    review.tiles.first.dblclick()
    expect(review.page.locator('.neighbors button')).to_have_count(len(project.list_neighbors(image_ids[0])))
    review.press_keys('p', 'p')
    expect(stage).to_have_attribute('src', f'images/{image_ids[0]}/large.jpg?part=0')
    expect(stage).to_have_js_property('naturalWidth', 64)
    review.press_keys('ArrowRight')
    expect(stage).to_have_attribute('src', re.compile(f'^images/{image_ids[1]}/'))
    review.press_keys('d')
    assert get_category_ids(project, image_ids[1:2]) == [None]
    expect(stage).to_have_attribute('src', re.compile(f'^images/{image_ids[2]}/'))
    review.page.locator('.neighbors button').first.click()
    expect(stage).to_have_attribute('src', re.compile(f'^images/{project.list_neighbors(image_ids[2])[0].id}/'))
    review.press_keys('Escape')
    expect(review.dialog).to_have_count(0)


def test_comparison_shows_the_separating_part(review, project):
    category = project.get_category(find_novel_ids(project)[0])
    review.open_route(f'category/{category.id}')
    review.press_keys('v')
    part_index = project.find_separating_part(category.id, category.nearest_id)
    expect(review.page.locator(f'.tile img[src$="part={part_index}"]')).to_have_count(20)
    first_id, other_side_id = review.get_tile_ids()[::10]
    review.press_keys('o', 'x')
    assert get_category_ids(project, [other_side_id]) == [category.id]
    review.press_keys('0', 'g')
    expect(review.page.locator('#categories a')).to_have_count(5)
    assert project.get_category(*get_category_ids(project, [first_id])).image_count == 20


def test_queue_applies_each_kind_of_answer(review, project):
    first_id, second_id, third_id = find_novel_ids(project)
    first, second, third = map(project.list_member_ids, (first_id, second_id, third_id))
    questions = [
        *(['image', [image_id], [], [first_id, second_id]] for image_id in first[:3]),
        ['merge', first[3:], second, [first_id, second_id]],
        ['split', third[:5], third[5:], [third_id]],
    ]
    project.database.execute('DELETE FROM questions')
    for question in questions:
        project.database.execute('INSERT INTO questions VALUES (NULL, ?)', question)

    review.open_route('')
    review.press_keys('q')
    expect(review.heading).to_have_text('Which category is this?')
    review.press_keys('2', 'k', 'm')
    review.submit_text('Wren')
    assert get_category_ids(project, first[:2]) == [second_id, first_id]
    assert project.get_category(*get_category_ids(project, first[2:3])).name == 'Wren'
    expect(review.heading).to_have_text('Are these the same category?')
    review.press_keys('y')
    assert set(get_category_ids(project, second)) == {first_id}
    review.press_keys('z', 'n')
    assert set(get_category_ids(project, second)) == {second_id}
    review.click_button('No, split')
    expect(review.page.get_by_role('status')).to_have_text('Sorted again')  # because the queue was empty
    assert len(set(get_category_ids(project, third))) == 2
    assert project.get_summary().edits_since_clustering == 0


def test_large_category_renders_incrementally(page):
    with (
        Project.open(build_synthetic_project('large', image_count=140, class_count=2)) as project,
        serve_in_thread(create_app(project, 'token')) as origin,
    ):
        review = ReviewPage(page, f'{origin}/token/')
        (category_id,) = find_novel_ids(project)
        review.open_route(f'category/{category_id}')
        assert review.tiles.count() < 70
        review.press_keys('a', 'c')
        assert project.get_category(category_id).confirmed_count == 70
        review.tiles.last.scroll_into_view_if_needed()
        expect(review.tiles).to_have_count(70)
        page.goto('about:blank')


def test_cross_origin_reads_and_edits_are_blocked_with_a_valid_token(review, project):
    script = """async url => {
        const getOutcome = promise => promise.then(() => 'loaded', () => 'blocked');
        const body = JSON.stringify({image_ids: [1]}), headers = {'Content-Type': 'application/json'};
        await getOutcome(fetch(`${url}api/discard`, {method: 'POST', mode: 'no-cors', body}));
        const image = Object.assign(new Image(), {src: `${url}images/1/small.jpg`});
        const post = fetch(`${url}api/discard`, {method: 'POST', headers, body});
        return Promise.all([post, fetch(`${url}api/state`), image.decode()].map(getOutcome));
    }"""
    with serve_in_thread(Response(f'<iframe src="{review.url}"></iframe>', mimetype='text/html')) as other_origin:
        review.page.goto(other_origin)
        assert review.page.evaluate(script, review.url) == ['blocked'] * 3
        assert review.page.frames[1].locator('#topbar').count() == 0
    assert project.get_summary().discarded_count == 0


def test_edits_and_undo_persist_after_sigkill_and_are_written_to_outputs(page, template_directory):
    shutil.copytree(template_directory, 'out')
    with run_review_command('out') as (_, url):
        review = ReviewPage(page, url)
        review.open_route('')
        review.press_keys(']')
        expect(review.tiles).to_have_count(10)
        review.press_keys('r')
        review.submit_text(MARKUP_NAME)
        review.press_keys('ArrowRight', 'd')
        route = page.url.partition('#/')[2]
    review.press_keys('d')
    expect(page.get_by_role('alert')).to_contain_text('not reachable')

    with run_review_command('out') as (process, url):
        review = ReviewPage(page, url)
        review.open_route(route)
        expect(review.heading).to_have_text(MARKUP_NAME)
        expect(review.tiles).to_have_count(9)
        review.click_button('Update CSV and report')
        assert [row['category'] for row in read_rows('out/assignments.csv')].count(MARKUP_NAME) == 9
        review.press_keys('z')
        process.terminate()
        assert process.wait(timeout=60) == 0
    assert [row['category'] for row in read_rows('out/assignments.csv')].count(MARKUP_NAME) == 10

    report_path = Path(shutil.copy('out/report.html', 'shared.html')).resolve()
    page.goto(report_path.as_uri())
    expect(page.locator('h2', has_text=MARKUP_NAME)).to_have_count(1)
    assert set(page.locator('img').evaluate_all('images => images.map(image => image.naturalWidth)')) == {64}
    assert not re.search(f'{template_directory.parent.name}|{Path.cwd().name}|<script', report_path.read_text())
