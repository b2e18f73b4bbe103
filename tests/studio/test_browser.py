"""Each tab's main job, by pointing and typing in Chromium."""

import shutil

import cv2
import numpy as np
import pytest
from scenes import two_walkers
from support import unavailable

import trackkit
from trackkit import Camera
from trackkit.counting.shapes import read_shapes
from trackkit.drawing.plan import FloorPlan
from trackkit.io import read_paths, read_tracks
from trackkit.io.site import read_rig
from trackkit.pipeline.demo import render_site

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page(extra):
    """It fails the test on a script error, a dialog, or a request to anywhere else."""
    api, chromium, faults = extra("playwright.sync_api"), shutil.which("chromium"), []
    if chromium is None:
        unavailable("needs chromium on the PATH")
    api.expect.set_options(timeout=120_000)  # a first count compiles
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1366, "height": 700})
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))
        page.expect = lambda selector: api.expect(page.locator(selector))
        yield page
        browser.close()
    assert faults == []


def on_screen(page, pixel, stage="view"):
    script = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
    point = page.locator(f"#{stage}").evaluate(script, list(map(float, pixel)))
    return point["x"], point["y"]


def click(page, *pixels, stage="view"):
    for pixel in pixels:
        page.mouse.click(*on_screen(page, pixel, stage))


def drag(page, start, end):
    page.mouse.move(*on_screen(page, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, end), steps=4)
    page.mouse.up()


def visit(page, link):
    page.goto(link)
    page.expect("#clock").to_contain_text("frame")


def save(page):
    page.click("#save")
    page.expect("#message").to_contain_text("Saved")


def test_zones_are_drawn_dragged_named_counted_and_saved(page, serve, tmp_path):
    two_walkers(tmp_path)
    visit(page, serve("walk.mp4", "tracks.csv"))
    page.click("#add-line")
    click(page, (200, 150), (200, 250))
    page.expect(".count").to_have_text("0 in, 1 out")
    page.expect("#shapes input >> nth=0").to_be_focused()
    page.keyboard.type(MARKUP)
    drag(page, (200, 250), (200, 345))
    page.expect("#view text").to_have_text(MARKUP)
    page.expect(".count").to_have_text("1 in, 1 out")
    page.click("#add-zone")
    click(page, (450, 280), (550, 280), (550, 350), (450, 350), (450, 280))
    page.expect(".count >> nth=1").to_contain_text("1 in, 1 out, at most 1 at once")
    page.click("#add-line")
    click(page, (50, 50), (100, 50))
    page.click("#shapes li:nth-child(3) >> text=Delete")
    page.expect("#shapes li").to_have_count(2)
    page.reload()
    page.expect("#shapes li").to_have_count(2)
    save(page)
    np.testing.assert_allclose(
        read_shapes("walk-zones.toml")[MARKUP].points, [[200, 150], [200, 345]], atol=1.5
    )
    rows = trackkit.count("tracks.csv", zones="walk-zones.toml").counts
    assert [(row["in"], row["out"]) for row in rows] == [(1, 1), (1, 1)]

    (tmp_path / "walk-zones.toml").write_text("# mine")
    page.click("#save")
    page.click("text=Keep that file")
    assert (tmp_path / "walk-zones.toml").read_text() == "# mine"


def test_a_camera_from_a_rectangle_and_a_fifth_point(page, serve, tmp_path):
    two_walkers(tmp_path)
    true = Camera.from_angles(fov=50, tilt=30, height=4, image_size=(640, 360))
    places = np.array([[0, 0], [4, 0], [4, 5], [0, 5], [1, 2]])
    visit(page, serve("walk.mp4"))
    page.click("[data-tab=camera]")
    page.expect("#camera-hint").to_contain_text("Click four")
    click(page, *(pixels := true.to_image(places + np.array([-2, 4]))))
    page.fill("[name=first]", "4")
    page.fill("[name=second]", "5")
    page.click("text=Use sides")
    page.expect("#view .grid.x").to_have_count(1)
    page.click("[aria-label='x of point 5']")
    for text in "1", "2.3":
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.expect("#points tbody tr:last-child").to_contain_text("0.2")
    page.fill("[aria-label='y of point 5']", "2")
    page.keyboard.press("Enter")
    page.expect("#points tbody tr:last-child").to_contain_text("0.0")
    save(page)
    np.testing.assert_allclose(Camera.load("walk-camera.toml").to_ground(pixels), places, atol=0.06)
    page.goto(serve("walk.mp4") + "#camera")
    page.expect("#points tbody tr").to_have_count(5)


def test_tracks_are_checked_and_corrected(page, serve, tmp_path):
    given = two_walkers(tmp_path)
    visit(page, serve("walk.mp4", "tracks.csv"))
    page.click("[data-tab=tracks]")
    page.expect("#doubts li >> nth=0").to_contain_text("Does 1 go on as 3?")
    page.click("#next-doubt")
    page.expect("#play").to_have_text("Pause")
    page.expect("#play").to_have_text("Play")
    page.expect("#clock").to_contain_text("frame 41")
    page.click("#merge")
    page.expect("#doubts li >> nth=0").to_contain_text("Corrected")

    # The picture under the box is that frame's: the walker fills it to both sides.
    page.locator("#scrubber").fill("57")
    page.expect("#clock").to_contain_text("frame 57")
    assert page.locator("#view [data-id='1']").get_attribute("x") == "419"
    shot = cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
    spots = (np.round(on_screen(page, (x, 170))).astype(int) for x in (415, 423, 455, 463))
    assert [shot[y, x] > 140 for x, y in spots] == [False, True, True, False]

    def edit(button, *tracks, said):
        for track in tracks:
            page.click(f"#view [data-id='{track}']")
        page.click(button)
        page.expect("#message").to_contain_text(said)
        page.expect("#view .chosen").to_have_count(0)

    edit("#swap", 1, 2, said="swapped")
    edit("#undo-tracks", said="undone")
    edit("#split", 2, said="2 is 4")
    page.fill("[name=label]", MARKUP)
    edit("text=Relabel", 4, said=MARKUP)
    page.click("#timeline [data-id='2']")
    edit("#delete", said="2 is deleted")
    page.reload()
    save(page)
    edited = read_tracks("tracks-edited.csv")
    assert edited.of(1).frames.tolist() == [*range(1, 81)] and set(edited.ids) == {1, 4}
    assert edited.of(4).frames[0] == 57 and list(edited.class_names) == ["person", MARKUP]
    assert np.array_equal(read_tracks("tracks.csv").ids, given.ids)


def test_a_rig_has_views_beside_its_floor(page, serve, tmp_path):
    render_site(tmp_path, 2, people=3, frames=40, size=(320, 180))
    trackkit.track_site(tmp_path / "rig.toml", out=tmp_path / "ground.csv")
    true, text = Camera.load(tmp_path / "camera2.toml"), (tmp_path / "rig.toml").read_text()
    (tmp_path / "rig.toml").write_text(text.replace('calibration = "camera2.toml"', ""))
    visit(page, serve("rig.toml", "ground.csv"))
    page.click("#add-zone")
    corners = np.array([[-0.4, -0.4], [8.4, -0.4], [8.4, 8.4], [-0.4, 8.4], [-0.4, -0.4]])
    plan = FloorPlan(1000, {}, (-0.5, -0.5, 8.5, 8.5))
    click(page, *plan.to_plan(corners), stage="floor")
    page.expect(".count").to_contain_text("at most 3 at once")
    save(page)
    np.testing.assert_allclose(
        read_shapes("rig-zones.toml")["zone 1"].points, corners[:4], atol=0.05
    )

    page.click("[data-tab=camera]")
    page.click("#views >> text=camera2")
    page.expect("#camera-hint").to_contain_text("Click four")
    places = np.array([[2, 2], [6, 2], [6, 6], [2, 6]])
    for k, place in enumerate(places, 1):
        click(page, *true.to_image([place]))
        click(page, plan.to_plan(place), stage="floor")
        page.expect("#floor .handle").to_have_count(k)
    save(page)
    found = read_rig("rig-calibrated/rig.toml").views["camera2"].camera
    np.testing.assert_allclose(found.to_ground(true.to_image(places)), places, atol=0.1)

    page.click("[data-tab=tracks]")
    page.click("#floor [data-id='1']")
    page.click("#delete")
    page.expect("#message").to_contain_text("deleted")
    save(page)
    assert set(read_paths("ground-edited.csv").ids) == {2, 3}
