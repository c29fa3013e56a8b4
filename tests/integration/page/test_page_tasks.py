"""Following one task on the page: finding it anywhere, and changing when and whether it runs."""

from selenium.webdriver.common.keys import Keys

from support.browser import SCRIPT
from support.controls import HOUR, MINUTE


def add_reminders(channel, *names):
    channel.declare_exchange("x-delayed-message", "later", arguments={"x-delayed-type": "fanout"})
    channel.bind(channel.declare_queue("mail"), "later")
    for name in names:
        channel.put("", name, exchange="later", headers={"x-delay": HOUR}, message_id=name)


def test_one_search_covers_queues_delaying_exchanges_and_history(broker, page):
    channel = broker.channel()
    add_reminders(channel, "job-77", "other")
    channel.put(channel.declare_queue(SCRIPT), "waiting", message_id="job-77")
    channel.put(channel.declare_queue("kept", {"x-history-ttl": HOUR}), "done", message_id="job-77")
    channel.ack(channel.get("kept"))
    broker.expect("kept")

    page.visit("/messages", "Messages")
    page.fill("Property", f" message_id=job-77 {Keys.ENTER}")
    page.see("done", ".messages")
    places = page.run("return [...document.querySelectorAll('.id')].map((id) => id.innerText)")
    assert sorted(places) == [SCRIPT, "kept", "later"]
    page.click("waiting", "summary")
    page.click("Remove", ".detail button")
    page.answer("Remove 1 message?", "Remove")
    assert channel.count(SCRIPT) == 0


def test_delayed_tasks_are_cancelled_and_rescheduled(broker, page):
    channel = broker.channel()
    add_reminders(channel, "unwanted", "urgent", "untouched")
    page.visit("/exchanges/%2F/later?grep=unwanted", "later")
    page.click("Cancel", ".detail button")
    page.answer("Cancel 1 message?", "Keep")
    page.click("Cancel", ".detail button")
    page.answer("Cancel 1 message?", "Cancel for good")
    page.see("Cancelled 1 message.")

    page.replace("Body contains", f"urgent{Keys.ENTER}")
    page.click("Reschedule matching")
    page.replace("Due in", "5")
    page.choose("Unit of Due in", "minutes")
    page.answer("Reschedule 1 message?", "Reschedule")
    page.see("due in 4m", "summary")
    assert channel.count("mail") == 0
    broker.advance(5 * MINUTE)
    assert channel.drain_bodies("mail") == [b"urgent"]
    broker.advance(HOUR)
    assert channel.drain_bodies("mail") == [b"untouched"]


def test_a_task_in_backoff_is_run_now(broker, page):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs", {"x-delayed-retry-min": HOUR}), "fails")
    channel.reject(channel.get("jobs"), requeue=True)
    broker.expect("jobs", delayed=1)
    page.open_queue("jobs")
    page.click("Reschedule all")
    page.answer("Reschedule 1 message?", "Reschedule")
    channel.wait_for_count("jobs", 1)


def test_a_finished_task_is_shown_whole_replayed_and_erased(broker, page):
    channel = broker.channel()
    body = "long" + "." * 5000 + "end"
    channel.put(channel.declare_queue("jobs", {"x-history-ttl": HOUR}), body)
    channel.ack(channel.get("jobs"))
    page.open_queue("jobs")
    page.see("The history has 1 finished message.")
    page.choose("State", "Finished")
    page.see("Outcome\nacked", ".detail")
    page.see("...end", ".detail pre")
    page.click("Replay", ".detail button")
    page.answer("Replay 1 message?", "Replay")
    assert channel.count("jobs") == 1

    page.click("Erase matching")
    page.answer("Erase 1 message?", "Erase")
    page.see("No message matches.")
    assert channel.get("jobs").body == body.encode()


def test_a_group_is_listed_paused_opened_and_purged(broker, page):
    channel = broker.channel()
    channel.declare_queue("jobs", {"x-group-header": "tenant"})
    channel.put("jobs", *["flood"] * 3, headers={"tenant": SCRIPT})
    channel.put("jobs", "one", "two", headers={"tenant": "small"})
    page.open_queue("jobs")
    page.click(f"Pause {SCRIPT}")
    page.see("paused", "td .badge")
    assert channel.drain_bodies("jobs") == [b"one", b"two"]

    page.click(SCRIPT, "td a")
    page.see("Remove matching", "button")
    page.click(f"Purge {SCRIPT}")
    page.see("3 messages", "dialog")
    channel.put("jobs", "since the question", headers={"tenant": SCRIPT})
    page.answer("Purge", "Purge")
    page.click(f"Resume {SCRIPT}")
    page.see_no("paused", "td .badge")
    assert channel.drain_bodies("jobs") == [b"since the question"]


def test_a_stuck_worker_and_a_drain_need_attention(broker, page):
    channel = broker.channel()
    channel.put(channel.declare_queue("jobs"), "stuck")
    channel.consume("jobs", consumer_tag="worker-1")
    broker.expect("jobs", unacked=1)
    broker.advance(6 * MINUTE)
    broker.api("PUT", "/drain", {})
    page.see("The broker is draining", ".attention")
    page.see("a message unacked for 6m", ".attention")
    page.click("jobs", ".attention a")
    page.see("Held by\nworker-1", ".detail")
