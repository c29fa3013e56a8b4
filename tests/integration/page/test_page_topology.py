"""Queues, exchanges, bindings, policies and definitions, made on the page and tried over AMQP."""

import json

from selenium.webdriver.common.keys import Keys

from support import refused, wait_until
from support.browser import SCRIPT
from support.controls import MINUTE


def test_a_queue_is_made_with_retries_and_deleted(broker, page):
    page.visit("/queues", "Queues")
    page.click("Add queue")
    page.fill("Name", " jobs ")
    page.add_setting("Retry after", "1.5", "hours")
    page.add_setting("Highest priority", "300")
    page.click("Add queue", "dialog button")
    page.see("x-max-priority is not valid: 300 is too large.", "dialog")
    page.click("Remove Highest priority", "dialog button")
    page.answer("Add a queue", "Add queue")
    page.see("Retry after\n90 minutes")

    channel = broker.channel()
    channel.declare_queue("jobs", {"x-delayed-retry-min": 90 * MINUTE})
    channel.put("jobs", "x" * 2048)
    channel.reject(channel.get("jobs"), requeue=True)
    broker.expect("jobs", delayed=1)
    page.refresh()
    page.see("Size\n2.0 KiB", ".tile")
    page.click("Delete")
    page.answer("It has 1 message and 0 consumers.", "Delete")
    page.see("There are no queues.")
    with refused(404):
        channel.count("jobs")


def test_an_exchange_is_made_bound_drawn_tried_and_deleted(broker, page):
    channel = broker.channel()
    channel.declare_queue("dead")
    channel.declare_queue("mail", {"x-dead-letter-exchange": "",
                                   "x-dead-letter-routing-key": "dead"})
    page.visit("/exchanges", "Exchanges")
    page.click("Add exchange")
    page.fill("Name", "events")
    page.choose("Type", "topic")
    page.add_setting("Alternate exchange", "nowhere")
    page.answer("Add an exchange", "Add exchange")
    page.see("events", "main[aria-busy=false] h1")
    page.click("Add binding")
    page.fill("Destination", "mail")
    page.fill("Routing key", "user.*")
    page.answer("Add a binding from events", "Bind")
    assert page.see("mail", ".flow").split("\n") == [
        "exchange", "events", "user.*", "queue", "mail", "dead letters", "queue", "dead",
        "no match", "missing exchange", "nowhere"]

    page.fill("Try a routing key", "user.new" + Keys.ENTER)
    page.see("It would reach mail.")
    assert page.see("", ".reached") == "queue\nmail"
    page.fill("Try a routing key", ".old" + Keys.ENTER)
    page.see("It would reach no queue.")
    page.click("Publish")
    page.fill("Routing key", "user.new")
    page.fill("Body", "hello")
    page.answer("Publish to events", "Publish")
    assert channel.drain_bodies("mail") == [b"hello"]

    page.click("Unbind")
    page.answer("Remove the binding from events to mail?", "Remove")
    channel.put("user.new", "lost", exchange="events")
    assert channel.count("mail") == 0
    page.click("Delete")
    page.answer("Delete the exchange events?", "Delete")
    with refused(404):
        channel.call("exchange.declare", exchange="events", passive=True)


def test_policies_show_what_they_would_change_before_they_are_saved(broker, page):
    channel = broker.channel()
    for name in "jobs.a", f"jobs.{SCRIPT}", "other":
        channel.declare_queue(name)
        channel.put(name, *"12345")

    for route, noun, most in ("policies", "policy", 3), ("operator-policies", "operator policy", 2):
        page.visit(f"/{route}", route[1:].replace("-", " "))
        page.click(f"Add {noun}")
        page.fill("Name", "short")
        page.fill("Pattern", "^jobs")
        page.add_setting("Most messages", str(most))
        page.click("Preview", "dialog button")
        assert "other" not in page.see("It changes 2 queues.", ".forecast")
        assert channel.count("jobs.a") > most
        page.answer(SCRIPT, "Save")
        channel.wait_for_count("jobs.a", most)
    assert channel.count("other") == 5

    page.click("Edit short")
    page.replace("Pattern", "^other$")
    page.click("Preview", "dialog button")
    page.answer("It changes 3 queues.", "Save")
    channel.wait_for_count("other", 2)
    page.click("Delete short")
    page.answer("Delete the operator policy short?", "Delete")
    channel.put("other", "6")
    assert channel.count("other") == 3


def test_definitions_are_exported_and_imported_after_a_preview(broker, page, tmp_path):
    channel = broker.channel()
    channel.declare_queue("old")
    page.driver.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.visit("/definitions", "Definitions")
    page.click("Export definitions")
    page.answer("Export definitions", "Download")
    [file] = wait_until(lambda: list(tmp_path.glob("wqd-definitions-*.json")), "the download")
    definitions = json.loads(file.read_text())
    [queue] = definitions["queues"]
    stream = {**queue, "name": "log", "type": "stream", "arguments": {"x-queue-type": "stream"}}
    file.write_text(json.dumps({"queues": [{**queue, "name": "new"}, stream]}))

    page.click("Import definitions")
    page.fill("File", str(file))
    page.click("Preview", "dialog button")
    page.see("stream", "dialog .banner")
    page.click("Skip what", "dialog label")
    page.click("Preview", "dialog button")
    page.see("To be skipped", "dialog")
    assert len(broker.api("GET", "/queues")) == 1
    page.answer("can be loaded", "Import")
    assert channel.count("new") == 0


def test_a_listing_keeps_its_place_and_is_narrowed_by_vhost(broker, page):
    queues = [{"vhost": "/", "name": f"q{number:03}"} for number in range(120)]
    broker.api("POST", "/definitions", {
        "vhosts": [{"name": "prod"}], "queues": [*queues, {"vhost": "prod", "name": "orders"}]})
    page.driver.refresh()
    page.see("Overview", "h1")
    page.visit("/queues", "Queues")
    page.click("Next")
    page.see("page 2 of 3")
    assert page.run("return document.querySelector('td').getBoundingClientRect().top") > 0
    page.click("q050", "td a")
    page.see("q050", "h1")
    page.driver.back()
    page.see("page 2 of 3")

    page.click("Vhost", "th button")
    page.click("Vhost", "th[aria-sort] button")
    page.see("orders\n\tprod", "tbody tr:first-child")
    page.fill("Search queues", "  q119 ")
    page.see("q119", "tbody tr:only-child")
    page.replace("Search queues", "")
    page.choose("Vhost", "prod")
    page.see("orders", "tbody tr:only-child")

    for address in "/nowhere", "/queues/%2F", "/queues/%zz/x":
        page.visit(address, "Not found")
        page.visit("/queues/%2F/gone", "gone")
    page.see("There is no such queue.")
