"""The page, in a real browser. Any console error or breach of the content policy fails the test."""

import math
import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rig import wait_for

expect.set_options(timeout=30_000)

LESSONS = [("refund my card", "billing"), ("parcel is late", "delivery")]
MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script>'
REPORT_BREACHES = "addEventListener('securitypolicyviolation', (e) => console.error(e.violatedDirective))"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, open_site):
    """Open a view. Asking for `open_site` makes the browser leave before the server does."""
    context, complaints, expected = browser.new_context(), [], []
    context.add_init_script(REPORT_BREACHES)
    context.on("console", lambda line: line.type == "error" and complaints.append(line.text))
    context.on("weberror", lambda thrown: complaints.append(str(thrown.error)))
    context.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))

    def visit(site, view, width=1280, refusal=None):
        # The browser logs every refused request, even one that the page handles.
        expected.append(f"status of {refusal}")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(f"{site.url}/#desk/{view}")
        return page

    yield visit
    context.close()
    assert [line for line in complaints if not any(part in line for part in expected)] == []


@pytest.fixture(autouse=True)
def audit_everything(real_rig):
    real_rig.init(audit_share=1)


def send(site, text, **fields):
    """Send a message, and wait until it is answered and queued for the audit."""
    before = queued(site)
    site.rig.send(text, **fields)
    wait_for(lambda: queued(site) > before)


def queued(site):
    return site.rig.redis.zcard(site.rig.key("review:audit"))


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def switch(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(view)


def test_a_label_moves_the_metrics_and_undo_takes_it_back(site, visit):
    # Given a message in the audit queue, and a person with a name
    site.rig.learn(LESSONS)
    send(site, "my parcel is very late", id="a/b?c#d")
    page = visit(site, "label")
    desk, progress = region(page, "Message to label"), region(page, "Progress")
    button(page, "Add your name").click()
    page.get_by_label("Your name").fill("night shift")
    page.keyboard.press("Enter")
    expect(desk).to_contain_text("my parcel is very late")
    expect(desk.locator(".question")).not_to_contain_text("delivery")

    # When they press the key of its label
    page.keyboard.press("2")

    # Then the audit has a score, and the label has their name
    expect(region(page, "Your latest")).to_contain_text("Learned as delivery.")
    expect(progress).to_contain_text("100% accuracy")
    expect(progress).to_contain_text("Audit sample, 1 answer")
    assert site.rig.column("feedback", "by") == ["night shift"]

    # And undo brings the message back, and takes the score away
    page.keyboard.press("u")
    expect(desk).to_contain_text("my parcel is very late")
    expect(progress).to_contain_text("No score yet")
    assert "a/b?c#d" not in site.rig.ledger()

    # And another label counts as a mistake, which the confusion matrix leads to
    page.keyboard.press("1")
    expect(progress).to_contain_text("Audit sample, 1 answer")
    switch(page, "Monitor")
    expect(region(page, "Audit sample")).to_contain_text("Accuracy0.0%")
    button(page, "1 message labelled billing, served delivery").click()
    expect(page.get_by_role("dialog")).to_contain_text("my parcel is very late")


def test_the_effect_is_the_chance_by_the_words_alone(site, visit):
    def chance():
        answer = site.http.post("/classify", json={"text": "my parcel fee", "explain": True}).json()
        odds = {label: math.exp(score) for label, score in answer["explanation"]["scores"].items()}
        return f"{odds['billing'] / sum(odds.values()):.0%}"

    site.rig.learn(LESSONS)
    send(site, "my parcel fee")
    before, page = chance(), visit(site, "label")
    button(page, "billing").click()
    expect(region(page, "Your latest")).to_contain_text("Learned as billing")
    expect(region(page, "Your latest")).to_contain_text(f"its chance went from {before} to {chance()}.")


@pytest.mark.parametrize("name", ["billing", "Skip"])
def test_a_double_click_or_a_held_key_decides_one_message(site, visit, name):
    site.rig.learn(LESSONS)
    for number in range(4):
        send(site, f"question {number}")
    page = visit(site, "label")
    decided = region(page, "Your latest").get_by_role("listitem")

    # The second click comes once the next message is on show.
    button(page, name).click()
    expect(decided).to_have_count(1)
    button(page, name).hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    for _ in range(3):
        button(page, name).focus()
        page.keyboard.down("Enter")
        expect(decided).to_have_count(2)

    page.wait_for_timeout(500)
    assert (decided.count(), queued(site)) == (2, 1)


def test_an_edit_is_never_taught_unseen(site, visit):
    def edit(text):
        site.http.post("/messages?wait=true", json={"id": "m", "text": text})

    def learned():
        return [(one["text"], one["label"]) for one in site.http.get("/examples?limit=1").json()["examples"]]

    # A message is edited while it is on show in Label
    site.rig.learn(LESSONS)
    send(site, "refund please", id="m")
    page = visit(site, "label")
    expect(region(page, "Message to label")).to_contain_text("refund please")
    edit("late parcel")
    button(page, "billing").click()
    wait_for(lambda: learned() == [("refund please", "billing")])

    # Its cell relabels the text that it shows
    switch(page, "Monitor")
    button(page, "1 message labelled billing, served billing").click()
    button(page.get_by_role("dialog"), "Relabel").click()
    page.get_by_role("dialog").get_by_role("option", name="delivery").click()
    wait_for(lambda: learned() == [("refund please", "delivery")])
    page.keyboard.press("Escape")

    # Live offers only the latest edit that it shows, and teaches that one while it is paused
    switch(page, "Live")
    rows = region(page, "Results").get_by_role("listitem")
    expect(rows.last).to_contain_text("edited since")
    expect(rows.last.get_by_role("button")).to_have_count(0)
    button(page, "Pause").click()
    edit("something else")
    button(rows, "delivery").click()
    wait_for(lambda: learned() == [("late parcel", "delivery")])


def test_the_telling_words_are_one_stop_for_tab(site, visit):
    site.rig.learn(LESSONS)
    page = visit(site, "model")
    lines = region(page, "Telling words").get_by_role("listitem")
    lines.first.get_by_role("button").first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(lines.last.get_by_role("button").nth(1)).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_label("File", exact=True)).to_be_focused()


def test_an_undecided_message_goes_back_to_its_queue(site, visit):
    site.rig.learn(LESSONS)
    send(site, "where is it")
    page = visit(site, "label")

    for leave in (lambda: switch(page, "Try"), lambda: page.goto("about:blank")):
        switch(page, "Label")
        expect(region(page, "Message to label")).to_contain_text("where is it")
        assert queued(site) == 0
        leave()
        wait_for(lambda: queued(site) == 1)


def test_with_no_worker_a_label_is_queued_and_can_be_undone(open_site, visit):
    site = open_site(worker=False)
    site.rig.learn(LESSONS)
    site.rig.send("where is it", id="m1")
    site.rig.drain()
    page = visit(site, "label", refusal=504)
    expect(page.locator("#banner")).to_contain_text("No worker is running")

    button(page, "billing").click()
    expect(region(page, "Your latest")).to_contain_text("Queued as billing")
    button(page, "Undo").click()
    expect(region(page, "Message to label")).to_contain_text("where is it")

    site.rig.drain()
    assert site.rig.column("receipts", "outcome") == ["learned", "retracted"]


def test_one_of_many_labels_is_found_by_typing(site, visit):
    site.rig.learn([(f"question {number}", f"status_{number}") for number in range(40)])
    send(site, "another question", id="m1")
    page = visit(site, "label")
    expect(page.get_by_role("combobox", name="Find a label")).to_be_focused()

    # The letters of skip and undo are only letters here.
    page.keyboard.type("status 37")
    page.keyboard.press("Enter")
    expect(region(page, "Your latest")).to_contain_text("Learned as status_37")
    page.keyboard.press("ArrowLeft")
    expect(region(page, "Message to label")).to_contain_text("another question")
    assert "m1" not in site.rig.ledger()


def test_hostile_text_stays_text_and_fits_a_phone(site, visit):
    labels = ["<b>bold</b>", "__proto__", "w" * 128]
    site.rig.learn(zip(["alert script", "onerror img", "other words"], labels, strict=True))
    text = f"{MARKUP} \u202egnp.exe {'x' * 300}"
    send(site, text, id=MARKUP)
    page = visit(site, "label", width=360)

    def check(shown):
        expect(page.locator("main")).to_contain_text(shown)
        expect(page.locator("main :is(img, script, b), dialog :is(img, script, b)")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    check(f"{MARKUP} ‹U+202E›gnp.exe")
    button(page, "__proto__").click()
    check("Learned as __proto__")
    switch(page, "Monitor")
    page.get_by_role("button", name="1 message labelled __proto__").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    check("__proto__")
    page.keyboard.press("Escape")
    switch(page, "Live")
    check(MARKUP)
    switch(page, "Try")
    page.get_by_label("Message").fill(text)
    check("<b>bold</b>")
    switch(page, "Model")
    check(MARKUP)


def test_live_results_are_corrected_in_one_click_and_stay_few(site, visit):
    site.rig.learn(LESSONS)
    page = visit(site, "live")
    rows = region(page, "Results").get_by_role("listitem")
    expect(region(page, "Results")).to_contain_text("No messages yet")

    site.rig.send("my parcel fee", id="m1")
    button(rows, "billing").click()
    expect(button(rows, "billing")).to_have_attribute("aria-pressed", "true")
    assert "m1" in site.rig.ledger()
    button(rows, "Undo").click()
    expect(button(rows, "billing")).to_have_attribute("aria-pressed", "false")
    assert "m1" not in site.rig.ledger()

    page.mouse.move(0, 0)
    for number in range(70):
        site.rig.send(f"refund my card {number}")
    expect(rows.first).to_contain_text("refund my card 69")
    assert rows.count() <= 50
    page.get_by_label("Show one label").select_option("delivery")
    expect(rows).to_have_text([re.compile("my parcel fee")])


def test_an_empty_model_learns_a_file_and_explains_itself(site, visit):
    page = visit(site, "model", refusal=422)
    examples, upload = region(page, "Examples"), region(page, "Upload a training file")
    expect(examples).to_contain_text("No examples yet")

    rows = b"text,label\nrefund my card,billing\nparcel is late,delivery\nlost parcel,delivery\n"
    upload.get_by_label("File").set_input_files({"name": "rows.csv", "mimeType": "text/csv", "buffer": rows})
    button(upload, "Learn from it").click()
    expect(upload).to_contain_text("3 rows: 3 learned.")
    expect(region(page, "Telling words")).to_contain_text("parcel")

    upload.get_by_text("Columns and encoding").click()
    upload.get_by_label("Text column").fill("body")
    button(upload, "Learn from it").click()
    expect(upload.get_by_role("alert")).to_contain_text("body")

    page.get_by_label("Search the examples").fill("lost")
    expect(examples.get_by_role("listitem")).to_have_count(1)
    button(examples, "Retract").click()
    button(page.get_by_role("dialog"), "Retract").click()
    expect(examples).to_contain_text("No example fits")
    expect(examples.locator(":focus")).to_have_count(1)

    switch(page, "Try")
    page.get_by_label("Message").fill("parcel is late refund")
    expect(page.locator(".verdict")).to_contain_text("delivery")
    expect(page.locator(".marked .against")).to_have_text(["refund"])


def test_a_read_token_can_watch_but_not_teach(open_site, visit):
    site = open_site(token="teaching-token-0123456789", read_token="reading-token-0123456789")
    site.rig.learn(LESSONS)
    send(site, "my parcel fee")
    page = visit(site, "live", refusal=401)

    def enter(token):
        page.get_by_label("Token", exact=True).fill(token)
        page.keyboard.press("Enter")

    enter("a guess")
    expect(page.get_by_role("alert")).to_contain_text("not accepted")
    enter("reading-token-0123456789")
    expect(region(page, "Results")).to_contain_text("my parcel fee")
    expect(region(page, "Results").get_by_role("button")).to_have_count(0)

    switch(page, "Label")
    assert queued(site) == 1
    enter("teaching-token-0123456789")
    expect(region(page, "Message to label")).to_contain_text("my parcel fee")


def test_the_switcher_opens_another_model(site, visit):
    page = visit(site, "try")
    page.get_by_label("Model", exact=True).select_option("sentiment")
    expect(page).to_have_title("Try · sentiment · streamnb")
    expect(page.get_by_label("Message")).to_be_visible()
    page.get_by_label("Message").fill("I love it, thank you")
    expect(page.locator(".verdict")).to_contain_text("positive")


def test_an_outage_loses_no_message_from_its_queue_and_its_end_is_told(site, visit):
    site.rig.learn(LESSONS)
    send(site, "where is it")
    page, refused = visit(site, "label", refusal=503), []
    desk = region(page, "Message to label")
    expect(desk).to_contain_text("where is it")

    def refuse(route):
        refused.append(route.request.url)
        route.fulfill(status=503, json={"code": "store_unavailable", "detail": "Cannot reach Redis."})

    page.route("**/messages/*/label*", refuse, times=1)
    page.keyboard.press("1")
    expect(desk).to_contain_text("The connection is back")

    page.route("**/review/put-back*", refuse, times=1)
    switch(page, "Try")
    wait_for(lambda: page.wait_for_timeout(50) or queued(site) == 1)
    assert len(refused) == 2
