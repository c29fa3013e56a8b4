"""What every view must do: keep text as text, fit a phone and pass the accessibility checker."""

from urllib.parse import quote

import pytest

from support import wait_until
from support.browser import SCRIPT
from support.controls import MINUTE

NAME = SCRIPT + "x" * 80
PART = quote(NAME, safe="")
ALL = {"configure": ".*", "write": ".*", "read": NAME}
DEFINITIONS = {
    "vhosts": [{"name": NAME, "description": NAME, "tags": [NAME]}],
    "users": [{"name": NAME, "password": "secret", "tags": [NAME]}],
    "permissions": [{"user": NAME, "vhost": NAME, **ALL}],
    "topic_permissions": [{"user": NAME, "vhost": NAME, "exchange": NAME, **ALL}],
    "parameters": [{"component": "vhost-limits", "vhost": NAME, "name": "limits",
                    "value": {"max-queues": 5}}],
    "policies": [{"vhost": NAME, "name": NAME, "pattern": "x",
                  "definition": {"dead-letter-exchange": NAME}}],
    "queues": [{"vhost": NAME, "name": NAME, "arguments": {NAME: NAME}}],
    "exchanges": [{"vhost": NAME, "name": NAME, "type": "topic"}],
    "bindings": [{"vhost": NAME, "source": NAME, "destination": NAME, "destination_type": "queue",
                  "routing_key": NAME}],
}

# Each has an address, a heading, and what to click there.
VIEWS = {
    "watching": [
        ("/", "Overview"), ("/queues", "Queues", "Add queue"),
        (f"/queues/{PART}/{PART}", NAME, "yyy", "Publish"), ("/messages?grep=yyy", "Messages"),
        ("/connections", "Connections", NAME), ("/channels", "Channels"),
        ("/consumers", "Consumers")],
    "managing": [
        ("/exchanges", "Exchanges"), (f"/exchanges/{PART}/{PART}", NAME, "Add binding"),
        ("/policies", "Policies", "Edit"), ("/limits", "Limits"), ("/users", "Users"),
        (f"/users/{PART}", NAME, "Edit user"), ("/vhosts", "Vhosts"), (f"/vhosts/{PART}", NAME),
        ("/nodes", "Nodes"), ("/definitions", "Definitions", "Import definitions")],
}

OVERFLOW = """
    return Math.max(0, ...[document.documentElement, ...document.querySelectorAll("dialog")]
        .map((element) => element.scrollWidth - element.clientWidth));
"""


@pytest.fixture
def crowded(broker):
    broker.api("POST", "/definitions", DEFINITIONS)
    channel = broker.channel(vhost=NAME, properties={"connection_name": NAME})
    channel.put(NAME, "y" * 500, headers={NAME: NAME})
    channel.consume(NAME, consumer_tag=NAME)


@pytest.mark.parametrize("group", VIEWS)
def test_every_view_keeps_text_fits_a_phone_and_is_accessible(crowded, page, group):
    def check(place):
        page.assert_markup_stayed_text()
        assert (place, page.accessibility_faults()) == (place, [])
        page.resize(360, 700)
        assert (place, page.run(OVERFLOW)) == (place, 0)
        page.resize(1280, 900)

    page.visit("/nowhere", "Not found")
    for address, heading, *clicks in VIEWS[group]:
        page.visit(address, heading)
        page.see_no("", "[aria-busy=true]")
        check(address)
        for text in clicks:
            page.click(text, "main :is(a, button, summary)")
            page.see("", "dialog, .detail button, main[aria-busy=false] .facts")
            check(text)


def test_the_login_and_the_dark_theme_are_accessible_and_a_phone_shows_rates(crowded, visitor):
    visitor.see("Log in", "button")
    assert visitor.accessibility_faults() == []
    visitor.log_in()
    visitor.click("Dark", "header button")
    visitor.visit(f"/queues/{PART}/{PART}?grep=y", NAME)
    visitor.see("Remove", ".detail button")
    assert visitor.accessibility_faults(["color-contrast"]) == []
    visitor.resize(360, 700)
    visitor.visit("/queues", "Queues")
    assert visitor.see("", "thead").split() == ["Queue", "Ready", "In", "Out"]


def test_the_overview_names_trouble_first_and_its_charts_have_a_past(broker, visitor):
    channel = broker.channel()
    channel.declare_queue("strict", {"x-delivery-limit": 0})
    channel.put("strict", "poison")
    channel.reject(channel.get("strict"), requeue=True)
    channel.put(channel.declare_queue("lonely"), *["task"] * 100)
    path = "/overview?lengths_age=10&lengths_incr=1"
    wait_until(lambda: [sample["sample"] for sample in broker.api("GET", path)["queue_totals"][
        "messages_ready_details"]["samples"][:2]] == [100, 100], "a sample")
    broker.advance(40 * MINUTE)

    visitor.log_in()
    shown = visitor.see("Needs attention", ".stack > :nth-child(2)")
    assert "strict\t\n1 parked" in shown and "lonely\t\nno consumer for 100 ready" in shown
    visitor.click("Hour")
    visitor.see("Hour", "[aria-pressed=true]")
    line = "return document.querySelector('.chart + .chart .blue polyline').getAttribute('points')"
    assert 30 < float(visitor.run(line).split(",")[0]) < 36
    visitor.click("strict", ".attention a")
    visitor.see("over its delivery limit", ".detail")
