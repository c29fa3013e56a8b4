"""Finding and repairing messages on the page."""

from selenium.webdriver.common.keys import Keys

from support import Typed, night_shift, refused, wait_until
from support.browser import SCRIPT


def test_the_night_shift(broker, page):
    jobs, dead = f"jobs{SCRIPT}", "dead letters/?#%"
    night_shift.make_trouble(broker, jobs, dead, failing_body=SCRIPT)

    page.open_queue(jobs)
    page.fill("Header", f"task={night_shift.FAILING}{Keys.ENTER}")
    page.see(f"Held by\n{night_shift.WORKER}", ".detail")
    assert page.see("", ".detail pre") == SCRIPT
    page.click("Remove", ".detail button")
    page.see(jobs, "dialog")
    page.assert_markup_stayed_text()
    page.answer("Remove 1 message?", "Remove")
    page.see("No message matches.")

    page.open_queue(dead)
    page.click(f"rejected in {jobs}")
    page.see(f"{jobs}\trejected", ".detail table")
    page.assert_markup_stayed_text()
    page.click("Redrive all")
    page.answer(f"Redrive {len(night_shift.DEAD)} messages?", "Redrive")
    page.see(f"Redrove {len(night_shift.DEAD)} messages.")
    night_shift.assert_put_right(broker, jobs, dead)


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
    assert page.run("return scrollY") > 0
    page.click("Next")
    page.see("26 to 33")
    assert page.run("return document.querySelector('.message').getBoundingClientRect().top") > 0
    assert [message.redelivered for message in channel.drain("jobs")] == [False] * 33


def test_publish_and_purge_by_keyboard_with_cancel_as_the_default(broker, page):
    channel = broker.channel()
    for queue in "mail", "video":
        channel.declare_queue(queue)
    page.click("Queues")
    page.see("mail", "td")
    page.tab_to("Search queues")
    page.press("vid")
    page.see_no("mail", "td")
    page.tab_to("video")
    page.press(Keys.ENTER)
    page.see("No messages.")
    page.see("Publish", "button")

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
    page.see("No queue 'slo'", "dialog")
    page.press("w", Keys.ENTER)
    page.see("Moved 1 message.")
    page.click("Resume")
    page.see("Pause", "button")
    assert channel.drain_bodies("slow") == [b"a+b & 100%"]
    assert channel.drain_bodies("jobs") == [b"small", b"a b"]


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


def test_escapes_in_a_json_body_are_shown_as_their_characters(broker, page):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"),
                r'{"name": "\u5f20\u4f1f", "raw": "\\u5f20", "odd": "\u0022\u202e\ud800"}')
    page.open_queue("jobs")
    page.click("张伟", "summary")
    assert page.see("", ".detail pre") == (
        '{\n  "name": "张伟",\n  "raw": "\\\\u5f20",\n  "odd": "\\"\\u202e\\ud800"\n}')


def test_a_list_says_how_old_it_is_and_only_an_empty_one_fills_by_itself(broker, page):
    channel = broker.channel()
    page.open_queue(channel.declare_queue("jobs"))
    page.see("No messages.")
    channel.put("jobs", "first")
    page.see("first", "summary")
    channel.put("jobs", "second")
    page.see("Ready\n2", ".tile")
    page.see("s ago", ".card header")
    assert not page.shows("second", "summary")
    page.click("Refresh")
    page.see("second", "summary")


def test_a_double_click_asks_once_and_nothing_removed_is_no_success(broker, page):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), "task")
    page.open_queue("jobs")
    page.when_shown("button", "Purge", lambda button: page.driver.execute_script(
        "arguments[0].click(); arguments[0].click()", button))
    page.answer("Purge 1 message?", "Cancel")

    page.click("task", "summary")
    page.click("Remove", ".detail button")
    page.see("Remove 1 message?", "dialog")
    channel.drain("jobs")
    page.answer("Remove 1 message?", "Remove")
    page.see("Nothing was removed.", ".notice.warning")


def test_a_typed_body_outlasts_escape_and_a_refusal_is_in_plain_words(broker, page):
    channel = broker.channel()
    page.open_queue(channel.declare_queue("jobs"))
    page.click("Publish")
    page.fill("Body", "long in the typing")
    page.fill("Headers", "CC=other" + Keys.ESCAPE)
    page.see_no("", "dialog")
    page.click("Publish")
    page.click("Publish", "dialog button")
    page.see("The header CC must be a list of routing keys", "dialog")
    page.replace("Headers", 'CC=["other"]')
    page.click("More properties", "dialog summary")
    page.fill("Properties", "message_id=77\npriority=3")
    page.answer("Publish to jobs", "Publish")
    message = channel.get("jobs")
    assert message.body == b"long in the typing"
    assert (message.properties["message_id"], message.properties["priority"]) == ("77", 3)
