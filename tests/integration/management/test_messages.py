"""The routes that look into a queue and repair it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.management import assert_has


def payloads(api, query="", queue="q"):
    return [item["payload"] for item in api.get(f"queues/$V/{queue}/messages?{query}")["items"]]


def lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages).encode()


@pytest.fixture
def filled(api, channel):
    api.add_queue("q")
    api.add_queue("other")
    for number in range(6):
        channel.put("q", f"task {number}".encode(), headers={"odd": number % 2})


def test_browsing_delivers_nothing_and_shows_the_holder(api, channel, filled):
    channel.qos(1)
    tag = channel.consume("q")
    channel.delivery()
    items = api.get("queues/$V/q/messages")["items"]
    assert [item["state"] for item in items] == ["unacked"] + ["ready"] * 5
    assert_has(items[0]["holder"], consumer_tag=tag, user="guest")
    assert api.get(f"queues/$V/q/messages/{items[3]['id']}") == items[3]
    assert not any(message.redelivered for message in channel.drain("q"))


def test_browsing_filters_and_pages(api, filled):
    assert payloads(api, "header=odd%3D1") == ["task 1", "task 3", "task 5"]
    assert payloads(api, "header=odd=1&grep=k+3&state=ready&state=parked") == ["task 3"]
    assert payloads(api, "offset=1&limit=2&header=odd=0") == ["task 2", "task 4"]
    assert [api.get(f"queues/$V/q/messages?limit={n}")["more"] for n in (5, 6)] == [True, False]
    assert_has(api.get("queues/$V/q/messages?truncate=2")["items"][0], payload="ta", truncated=True,
               payload_bytes=6)


def test_a_body_is_a_download_and_never_a_page(api, channel):
    api.add_queue("q")
    body = b"<script>\xff" * 30000
    channel.put("q", body, content_type="text/html")
    [item] = api.get("queues/$V/q/messages")["items"]
    reply = api.request("GET", f"queues/$V/q/messages/{item['id']}/body")
    assert reply.body == body
    assert_has(reply.headers, **{"Content-Type": "application/octet-stream",
                                 "Content-Disposition": "attachment",
                                 "X-Content-Type-Options": "nosniff"})
    assert api.status("GET", "queues/$V/q/messages/999-1/body") == 404


@pytest.mark.parametrize("call, status, cause", [
    ("remove", 400, "needs a filter"),
    ("remove?grep=", 400, "empty"),
    ("remove?grep=task&dry_run=1", 400, "dry_run"),
    ("remove?grep=task&dryrun=true", 400, "dryrun"),
    ("remove?grep=task&limit=0", 400, "limit"),
    ("move?target=other&headers=odd=1", 400, "headers"),
    ("move", 400, "target"),
    ("move?target=q", 400, "itself"),
    ("move?target=missing", 404, "missing"),
    ("redrive?state=dead", 400, "dead"),
])
def test_a_call_that_could_take_other_than_was_meant_is_refused(api, filled, call, status, cause):
    assert cause in api.refusal("POST", f"queues/$V/q/{call}", status=status)
    assert len(payloads(api)) == 6


def test_remove_and_move_report_what_they_did(api, channel, filled, shared_broker):
    channel.get("q")
    assert_has(api.post("queues/$V/q/move?target=other&header=odd=0&dry_run=true"),
               matched=3, done=2, skipped=1, dry_run=True)
    assert payloads(api, queue="other") == []
    assert api.post("queues/$V/q/move?target=other&header=odd=0")["done"] == 2
    assert api.post("queues/$V/q/remove?header=odd=1&limit=2")["done"] == 2
    assert payloads(api) == ["task 0", "task 5"]
    assert channel.drain_bodies("other") == [b"task 2", b"task 4"]
    assert f"'{api.vhost}': removed by 'guest' from 127.0.0.1 (2 messages)" in shared_broker.log


def test_redrive_sends_dead_letters_home(api, channel):
    api.add_queue("dead")
    api.add_queue("q", {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
    channel.put("q", b"failed")
    channel.put("dead", b"never died")
    api.take("q", ackmode="reject_requeue_false")
    channel.wait_for_count("dead", 2)
    assert_has(api.post("queues/$V/dead/redrive"), matched=1, done=1, skipped=0)
    assert (payloads(api), payloads(api, queue="dead")) == (["failed"], ["never died"])


def test_a_paused_queue_holds_its_deliveries(api, channel, filled):
    api.post("queues/$V/q/pause")
    channel.consume("q")
    assert_has(api.get("queues/$V/q"), state="paused", messages_ready=6)
    api.post("queues/$V/q/resume")
    assert len(channel.deliveries(6)) == 6


@pytest.mark.threads
def test_an_import_keeps_order_and_a_get_takes_it_all(api):
    api.add_queue("q")
    sent = [str(number) for number in range(1500)]
    body = lines(*({"payload": text, "properties": {"delivery_mode": 2}} for text in sent))
    assert api.call("POST", "queues/$V/q/import", body + b" \r\n") == {"imported": 1500}
    assert [message["payload"] for message in api.take("q", count=2000)] == sent


@pytest.mark.threads
@pytest.mark.parametrize("doomed", ["queues/$V/q", "vhosts/$V"])
def test_requests_under_way_are_answered_when_their_queue_goes(api, filled, doomed):
    batch = lines({"payload": "task", "properties": {"delivery_mode": 2}}) * 3000
    api.call("POST", "queues/$V/q/import", batch)
    take = {"count": 3000, "ackmode": "ack_requeue_true", "encoding": "auto"}
    calls = [("POST", "queues/$V/q/import", batch), ("POST", "queues/$V/q/get", take),
             ("GET", "queues/$V/q/messages?grep=none"), ("POST", "queues/$V/q/move?target=other"),
             ("DELETE", doomed)]
    with ThreadPoolExecutor(len(calls)) as pool:
        *statuses, deleted = pool.map(lambda call: api.status(*call), calls)
    assert deleted == 204 and set(statuses) <= {200, 404}


@pytest.mark.parametrize("bad", [b"{", b"{}", b'{"payload": "cut", "truncated": true}'])
def test_a_bad_line_imports_nothing_of_its_batch(api, bad):
    api.add_queue("q")
    batch = lines({"payload": ""}) + b"\n" + bad
    reply = api.request("POST", "queues/$V/q/import?first_line=10", batch)
    assert_has(reply.json(), error="bad_request", line=12, imported=0)
    assert payloads(api) == []


def test_an_import_cannot_forge_a_sender(api):
    api.add_queue("q")
    forged = lines({"payload": "", "properties": {"user_id": "someone"}})
    assert "user_id" in api.add_user("management").refusal("POST", "queues/$V/q/import", forged)
    assert api.call("POST", "queues/$V/q/import", forged) == {"imported": 1}


def test_the_oldest_message_has_an_age(api):
    api.add_queue("q")
    assert api.get("queues/$V/q")["oldest_age_ms"] is None
    before = api.get("overview")["status"]["now"]
    api.publish("q")
    age = api.get("queues/$V/q")["oldest_age_ms"]
    assert 0 <= age <= api.get("overview")["status"]["now"] - before
