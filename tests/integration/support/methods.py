"""The methods and content properties of AMQP 0-9-1, with RabbitMQ's extensions.

A field is NAME:TYPE. The types are o(ctet), s(hort), l(ong), q (64 bits), b(it),
n(ame: a short string), S (a long string) and F (a table).
"""

_CLOSE = "reply_code:s reply_text:n class_id:s method_id:s"
_TUNE = "channel_max:s frame_max:l heartbeat:s"
_EXCHANGE_BINDING = "ticket:s destination:n source:n routing_key:n nowait:b arguments:F"
_DELIVERY = "delivery_tag:q redelivered:b exchange:n routing_key:n"

_METHODS = {
    "connection.start": (10, 10, "major:o minor:o server_properties:F mechanisms:S locales:S"),
    "connection.start-ok": (10, 11, "client_properties:F mechanism:n response:S locale:n"),
    "connection.secure": (10, 20, "challenge:S"),
    "connection.secure-ok": (10, 21, "response:S"),
    "connection.tune": (10, 30, _TUNE),
    "connection.tune-ok": (10, 31, _TUNE),
    "connection.open": (10, 40, "virtual_host:n capabilities:n insist:b"),
    "connection.open-ok": (10, 41, "known_hosts:n"),
    "connection.close": (10, 50, _CLOSE),
    "connection.close-ok": (10, 51, ""),
    "connection.blocked": (10, 60, "reason:n"),
    "connection.unblocked": (10, 61, ""),
    "connection.update-secret": (10, 70, "new_secret:S reason:n"),
    "connection.update-secret-ok": (10, 71, ""),
    "channel.open": (20, 10, "out_of_band:n"),
    "channel.open-ok": (20, 11, "channel_id:S"),
    "channel.flow": (20, 20, "active:b"),
    "channel.flow-ok": (20, 21, "active:b"),
    "channel.close": (20, 40, _CLOSE),
    "channel.close-ok": (20, 41, ""),
    "access.request": (30, 10, "realm:n exclusive:b passive:b active:b write:b read:b"),
    "access.request-ok": (30, 11, "ticket:s"),
    "exchange.declare": (40, 10, "ticket:s exchange:n type:n passive:b durable:b auto_delete:b "
                                 "internal:b nowait:b arguments:F"),
    "exchange.declare-ok": (40, 11, ""),
    "exchange.delete": (40, 20, "ticket:s exchange:n if_unused:b nowait:b"),
    "exchange.delete-ok": (40, 21, ""),
    "exchange.bind": (40, 30, _EXCHANGE_BINDING),
    "exchange.bind-ok": (40, 31, ""),
    "exchange.unbind": (40, 40, _EXCHANGE_BINDING),
    "exchange.unbind-ok": (40, 51, ""),
    "queue.declare": (50, 10, "ticket:s queue:n passive:b durable:b exclusive:b auto_delete:b "
                              "nowait:b arguments:F"),
    "queue.declare-ok": (50, 11, "queue:n message_count:l consumer_count:l"),
    "queue.bind": (50, 20, "ticket:s queue:n exchange:n routing_key:n nowait:b arguments:F"),
    "queue.bind-ok": (50, 21, ""),
    "queue.purge": (50, 30, "ticket:s queue:n nowait:b"),
    "queue.purge-ok": (50, 31, "message_count:l"),
    "queue.delete": (50, 40, "ticket:s queue:n if_unused:b if_empty:b nowait:b"),
    "queue.delete-ok": (50, 41, "message_count:l"),
    "queue.unbind": (50, 50, "ticket:s queue:n exchange:n routing_key:n arguments:F"),
    "queue.unbind-ok": (50, 51, ""),
    "basic.qos": (60, 10, "prefetch_size:l prefetch_count:s channel_wide:b"),
    "basic.qos-ok": (60, 11, ""),
    "basic.consume": (60, 20, "ticket:s queue:n consumer_tag:n no_local:b no_ack:b exclusive:b "
                              "nowait:b arguments:F"),
    "basic.consume-ok": (60, 21, "consumer_tag:n"),
    "basic.cancel": (60, 30, "consumer_tag:n nowait:b"),
    "basic.cancel-ok": (60, 31, "consumer_tag:n"),
    "basic.publish": (60, 40, "ticket:s exchange:n routing_key:n mandatory:b immediate:b"),
    "basic.return": (60, 50, "reply_code:s reply_text:n exchange:n routing_key:n"),
    "basic.deliver": (60, 60, "consumer_tag:n " + _DELIVERY),
    "basic.get": (60, 70, "ticket:s queue:n no_ack:b"),
    "basic.get-ok": (60, 71, _DELIVERY + " message_count:l"),
    "basic.get-empty": (60, 72, "cluster_id:n"),
    "basic.ack": (60, 80, "delivery_tag:q multiple:b"),
    "basic.reject": (60, 90, "delivery_tag:q requeue:b"),
    "basic.recover-async": (60, 100, "requeue:b"),
    "basic.recover": (60, 110, "requeue:b"),
    "basic.recover-ok": (60, 111, ""),
    "basic.nack": (60, 120, "delivery_tag:q multiple:b requeue:b"),
    "confirm.select": (85, 10, "nowait:b"),
    "confirm.select-ok": (85, 11, ""),
    "tx.select": (90, 10, ""),
    "tx.select-ok": (90, 11, ""),
    "tx.commit": (90, 20, ""),
    "tx.commit-ok": (90, 21, ""),
    "tx.rollback": (90, 30, ""),
    "tx.rollback-ok": (90, 31, ""),
}


def _fields(text):
    return dict(field.split(":") for field in text.split())


IDS = {name: (class_id, method_id) for name, (class_id, method_id, _) in _METHODS.items()}
NAMES = {ids: name for name, ids in IDS.items()}
FIELDS = {name: _fields(text) for name, (_, _, text) in _METHODS.items()}
WITH_CONTENT = {"basic.publish", "basic.return", "basic.deliver", "basic.get-ok"}
PROPERTIES = _fields(
    "content_type:n content_encoding:n headers:F delivery_mode:o priority:o correlation_id:n "
    "reply_to:n expiration:n message_id:n timestamp:q type:n user_id:n app_id:n cluster_id:n")
