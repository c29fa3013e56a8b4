"""Logins, what each user is offered, and a broker that goes away."""

import contextlib
import os
import signal

from selenium.webdriver.common.keys import Keys

from support import wait_until
from support.management import Api


def test_only_a_login_shows_anything_and_it_leaves_no_cookie(broker, visitor):
    visitor.log_in(password="wrong")
    visitor.see("The user or the password is wrong.", ".login .banner")
    visitor.press("guest", Keys.ENTER)
    visitor.see("Deepest queues")
    assert visitor.driver.get_cookies() == []

    broker.wqctl("user", "password", "guest", "changed")
    visitor.see("Your login has ended.", ".login .banner")


def test_logging_out_ends_the_token_and_the_renewal_key(broker, page):
    login = page.run("return JSON.parse(sessionStorage.getItem('wqd-session'))")

    def statuses():
        headers = {"Authorization": f"Bearer {login['token']}"}
        renewal = {"username": "guest", "renewal": login["renewal"]}
        return [broker.http("GET", "/api/whoami", headers=headers).status,
                broker.http("POST", "/api/login", renewal, auth=None).status]

    assert statuses() == [200, 200]
    page.click("Log out", "header button")
    page.see("Log in", "button")
    wait_until(lambda: statuses() == [401, 401], "the login to end")


def test_the_page_says_that_the_broker_restarted_and_goes_on(broker, page):
    channel = broker.crash()
    page.see("The broker has restarted.", ".notice")
    channel.put(channel.declare_queue("jobs"), "a", "b")
    page.see("Ready 2", ".legend")


@contextlib.contextmanager
def frozen(broker):
    pid = broker.api("GET", "/overview")["status"]["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_frozen_broker_is_told_of_and_traps_no_dialog(broker, page):
    channel = broker.channel()
    page.open_queue(channel.declare_queue("jobs"))
    page.click("Publish")
    page.fill("Body", "task")
    with frozen(broker):
        page.click("Publish", "dialog button")
        page.answer("Publish to jobs", "Cancel")
        page.see("It may still make the change.", ".notice")
        page.see("The broker does not answer. These figures are", "#trouble")
        page.see("", "main.stale")
    page.see("Published 1 message.")
    page.see_no("", "#trouble, main.stale")
    assert channel.drain_bodies("jobs") == [b"task"]


def test_typing_while_the_broker_is_away_gives_one_warning(broker, page):
    page.visit("/queues", "Queues")
    broker.stop()
    page.fill("Search queues", "orders")
    page.see("The broker does not answer.", "#trouble")
    assert not page.shows("", ".notice")


def test_a_user_of_one_vhost_sees_its_figures_and_only_what_it_may_use(broker, page):
    api = Api(broker.http_url, "prod")
    api.put("vhosts/$V")
    user = api.add_user("management", ("^$", "^$", "^orders$")).login
    tagless = api.add_user("").login
    for name in "orders", "secrets":
        api.add_queue(name)
    api.publish("orders", "one")
    channel = broker.channel()
    channel.put(channel.declare_queue("elsewhere"), *["task"] * 70)
    page.refresh()
    page.see("Ready 71", ".legend")

    page.click("Log out", "header button")
    page.log_in(*tagless)
    page.see('it needs the tag "management"', ".login .banner")
    page.replace("User", user[0])
    page.replace("Password", user[1] + Keys.ENTER)
    assert page.see("Ready", ".legend").startswith("Ready 1\n")
    assert page.see("", ".chart + .chart .scale") == "2\n1\n0"
    assert page.see("", "#sections").split() == [
        "Overview", "Queues", "Exchanges", "Messages", "Clients", "Policies"]

    page.open_queue("orders")
    assert page.driver.title == "orders in vhost prod · wqd"
    assert page.see("", ".head .actions") == "Purge"
    page.click("Purge")
    page.answer("In orders in vhost prod.", "Cancel")
    page.visit("/queues/prod/secrets", "secrets")
    assert not page.shows("", "main :is(.head, .card) button")
    for address, heading in ("/queues", "Queues"), ("/policies", "Policies"):
        page.visit(address, heading)
        assert not page.shows("Add", "button")
    page.visit("/users", "Users")
    page.see('Only a user with the tag "administrator" may see this.')

    broker.api("POST", "/test/block")
    page.see("Publishers are blocked", "#trouble")
