"""The web page, in headless Chromium against a real wqd."""

import pytest
from selenium.webdriver.common.keys import Keys

from support import Typed, night_shift, refused, wait_until
from support.browser import Page, start_chromium

SCRIPT = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"


@pytest.fixture(scope="module")
def chromium():
    driver = start_chromium()
    yield driver
    driver.quit()


@pytest.fixture
def visitor(chromium, broker):
    """The page before anyone has logged in. No test may leave a script error on it."""
    opened = Page(chromium, broker.http_url)
    yield opened
    errors = opened.script_errors()
    opened.run("sessionStorage.clear(); localStorage.clear()")
    chromium.get("about:blank")
    assert errors == []


@pytest.fixture
def page(visitor):
    visitor.log_in()
    visitor.see("Overview", "h1")
    return visitor


def assert_markup_stayed_text(page):
    assert page.run("return [window.ran, document.querySelector('body script, img[src=x]')]") == [
        None, None]


def test_the_night_shift(broker, page):
    jobs, dead = f"jobs{SCRIPT}", "dead letters/?#%"
    night_shift.make_trouble(broker, jobs, dead, failing_body=SCRIPT)

    page.open_queue(jobs)
    page.fill("Header", f"task={night_shift.FAILING}{Keys.ENTER}")
    page.see(f"Held by\n{night_shift.WORKER}", ".detail")
    assert page.see("", ".detail pre") == SCRIPT
    page.click("Remove", ".detail button")
    page.see(jobs, "dialog")
    assert_markup_stayed_text(page)
    page.answer("Remove 1 message?", "Remove")
    page.see("No message matches.")

    page.open_queue(dead)
    page.click(f"rejected in {jobs}")
    page.see(f"{jobs}\trejected", ".detail table")
    assert_markup_stayed_text(page)
    page.click("Redrive all")
    page.answer(f"Redrive {len(night_shift.DEAD)} messages?", "Redrive")
    page.see(f"Redrove {len(night_shift.DEAD)} messages.")
    night_shift.assert_put_right(broker, jobs, dead)


def test_only_a_login_shows_anything_and_it_leaves_no_cookie(broker, visitor):
    visitor.log_in(password="wrong")
    visitor.see("", ".login .banner")
    visitor.press("guest", Keys.ENTER)
    visitor.see("Deepest queues")
    assert visitor.driver.get_cookies() == []

    broker.wqctl("user", "password", "guest", "changed")
    visitor.click("Queues")
    visitor.see("Log in", "button")


def test_delayed_and_parked_messages_show_when_and_why(broker, page):
    channel = broker.channel()
    channel.declare_queue("retries", {"x-delayed-retry-min": 7_290_000})
    channel.declare_queue("strict", {"x-delivery-limit": 0})
    for queue in "retries", "strict":
        channel.put(queue, "fails")
        channel.reject(channel.get(queue), requeue=True)
    channel.sync()

    page.open_queue("retries")
    page.see("Delayed\n1", ".tile")
    page.click("due in 2h 1m")
    page.see("Reason\nbacking off after a return", ".detail")

    page.open_queue("strict")
    page.click("over its delivery limit")
    page.click("Redrive", ".detail button")
    page.answer("Redrive 1 message?", "Redrive")
    page.see("Ready\n1", ".tile")
    assert channel.get("strict").body == b"fails"


def test_browsing_shows_bodies_exactly_and_delivers_nothing(broker, page):
    channel = broker.channel()
    channel.declare_queue("jobs")
    channel.put("jobs", '{"id":9007199254740993,"to":["a:b",{}],"n":1.0}',
                headers={"trace": Typed("l", 2**63 - 1), "x-death": "not a list"})
    channel.put("jobs", b"\xff\x00AB", "long" + "." * 5000 + "end", *map(str, range(30)))

    page.open_queue("jobs")
    page.click("9007199254740993")
    assert page.see("", ".detail pre") == (
        '{\n  "id": 9007199254740993,\n  "to": [\n    "a:b",\n    {}\n  ],\n  "n": 1.0\n}')
    page.see("trace\n9223372036854775807", ".detail")
    page.click("binary, 4 B")
    page.see("ff 00 41 42", "pre")
    page.click("long...")
    page.see("...end", "pre")
    page.click("Next")
    page.see("26 to 33")
    assert [message.redelivered for message in channel.drain("jobs")] == [False] * 33


def test_publish_and_purge_by_keyboard_with_cancel_as_the_default(broker, page):
    channel = broker.channel()
    for queue in "mail", "video":
        channel.declare_queue(queue)
    page.click("Queues")
    page.see("2 queues")
    page.tab_to("Search queues")
    page.press("vid")
    page.see("1 queue")
    page.tab_to("video")
    page.press(Keys.ENTER)
    page.see("No messages.")

    page.tab_to("Publish")
    page.press(Keys.ENTER, "hello", Keys.TAB, "attempt = 2")
    page.tab_to("Publish")
    page.press(Keys.ENTER)
    page.see("hello", "summary")
    [message] = broker.dump("video")
    assert message["properties"] == {"delivery_mode": 2, "headers": {"attempt": 2}}

    page.tab_to("Purge")
    for keys, left in ([Keys.ENTER], 1), ([Keys.TAB, Keys.ENTER], 0):
        page.press(Keys.ENTER)
        page.see("Purge 1 message?", "dialog")
        page.press(*keys)
        wait_until(lambda: page.run("return !document.querySelector('dialog')"), "the dialog to go")
        assert channel.count("video") == left


def test_a_paused_queue_has_its_matches_moved_and_a_wrong_target_can_be_corrected(broker, page):
    channel = broker.channel()
    for queue in "jobs", "slow":
        channel.declare_queue(queue)
    channel.put("jobs", "small", "a+b & 100%", "a b")
    page.open_queue("jobs")
    page.click("Pause")
    page.see("paused", ".badge")
    page.fill("Body contains", f"a+b &{Keys.ENTER}")
    page.click("Move matching")
    page.fill("To queue", f"slo{Keys.ENTER}")
    page.see("no queue 'slo'", "dialog")
    page.press("w", Keys.ENTER)
    page.see("Moved 1 message.")
    page.click("Resume")
    page.see("Pause", "button")
    assert channel.drain_bodies("slow") == [b"a+b & 100%"]
    assert channel.drain_bodies("jobs") == [b"small", b"a b"]


def test_a_consumer_leads_to_its_connection_which_can_be_closed(broker, page):
    channel = broker.channel(properties={"connection_name": SCRIPT})
    channel.consume(channel.declare_queue("jobs"), consumer_tag="worker-1")
    page.click("Consumers")
    page.see("worker-1", "td")
    page.click("->", "td a")
    page.see(SCRIPT, "td")
    assert_markup_stayed_text(page)
    page.click("Close")
    page.see("Close this connection?", "dialog")
    page.click("Close connection", "dialog button")
    with refused(320, scope="connection"):
        channel.client.wait_for_close()


def test_no_view_is_wider_than_a_phone(broker, page):
    name = "long-" + "x" * 200
    channel = broker.channel()
    channel.declare_queue(name)
    channel.put(name, "y" * 500, headers={"z" * 100: "z" * 300})
    channel.consume(name)
    page.resize(360, 700)

    def assert_fits():
        assert page.run("return document.documentElement.scrollWidth") <= 360

    for section in "Overview", "Connections", "Consumers", "Queues":
        page.click(section, "nav a")
        page.see(section, "h1")
        page.see("", "td")
        assert_fits()
    page.click(name)
    page.click("yyy")
    page.see("Headers")
    assert_fits()


def test_figures_follow_the_broker_and_its_loss_is_shown(broker, page):
    page.see("Ready\n0", ".tile")
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), "a", "b")
    page.see("Ready 2", ".legend")
    broker.kill()
    page.click("Queues")
    page.see("The broker does not answer.", "#trouble")


def test_logging_out_ends_the_token(broker, page):
    token = page.driver.execute_script(
        "return JSON.parse(sessionStorage.getItem('wqd-session')).token")

    def status():
        headers = {"Authorization": f"Bearer {token}"}
        return broker.http("GET", "/api/whoami", headers=headers).status

    assert status() == 200
    page.click("Log out", "header button")
    page.see("Log in", "button")
    wait_until(lambda: status() == 401, "the token to end")


def test_remove_takes_what_was_listed_and_purge_what_was_counted(broker, page):
    channel = broker.channel()
    channel.declare_queue("jobs", {"x-max-priority": 5})
    channel.put("jobs", "task listed", "counted")
    page.open_queue("jobs")
    page.fill("Body contains", f"task{Keys.ENTER}")
    page.see("Remove matching")
    channel.put("jobs", "task since the search", priority=5)
    page.click("Remove matching")
    page.see("Remove", "dialog")
    channel.put("jobs", "task since the question", priority=5)
    page.answer("Remove 1 message?", "Remove")
    assert len(left := broker.dump("jobs")) == 3 and "task listed" not in str(left)

    page.click("Purge")
    page.see("Purge 3 messages?", "dialog")
    channel.put("jobs", "late")
    page.answer("Purge 3 messages?", "Purge")
    page.see("Purged 3 messages.")
    assert channel.drain_bodies("jobs") == [b"late"]


def test_a_move_of_many_pages_leaves_later_messages_and_warns_of_a_transient_queue(broker, page):
    channel = broker.channel()
    channel.declare_queue("jobs")
    channel.declare_queue("brief", durable=False)
    channel.put("jobs", *["task"] * 30)
    page.open_queue("jobs")
    page.click("Move all")
    channel.put("jobs", "late")
    page.fill("To queue", f"brief{Keys.ENTER}")
    page.see("a restart will lose 30 persistent messages", "dialog")
    page.answer("Move 30 messages?", "Move")
    assert channel.drain_bodies("jobs") == [b"late"]


def test_redrive_offers_the_parked_message_first_and_names_where_the_rest_would_go(broker, page):
    channel = broker.channel()
    channel.declare_queue("waiting-room")
    channel.declare_queue("work", {"x-delivery-limit": 0})
    channel.put("work", "poison")
    channel.reject(channel.get("work"), requeue=True)
    channel.put("work", *"abcde", headers={"x-death": [{"queue": "waiting-room"}]})
    page.open_queue("work")
    page.click("Redrive all")
    page.see("5 to waiting-room, 1 to work", "dialog")
    page.answer("Only the 1 parked message", "Redrive")
    assert channel.count("work") == 6


def test_removing_an_unacked_task_offers_to_close_its_worker(broker, page):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), "stuck")
    channel.consume("jobs", consumer_tag="worker-1")
    page.open_queue("jobs")
    page.click("held by worker-1")
    page.click("Remove", ".detail button")
    page.click("Also close the connection of worker-1", "dialog label")
    page.answer("still holds a slot", "Remove")
    with refused(320, scope="connection"):
        channel.client.wait_for_close()
    assert broker.channel().count("jobs") == 0


def test_a_duplicate_is_not_said_to_be_published(broker, page):
    channel = broker.channel()
    channel.declare_queue("jobs", {"x-message-deduplication": True})
    channel.put("jobs", "first", headers={"x-deduplication-header": "a"})
    page.open_queue("jobs")
    page.click("Publish")
    page.fill("Headers", "x-deduplication-header=a")
    page.click("Publish", "dialog button")
    page.see("is a duplicate", "dialog")
