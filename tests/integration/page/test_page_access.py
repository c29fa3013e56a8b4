"""Users, vhosts, permissions, limits and clients on the page, tried over AMQP."""

from selenium.webdriver import ActionChains

from support import refused
from support.browser import SCRIPT

ANN = {"user": "ann", "password": "secret", "vhost": "shop"}


def test_a_user_and_a_vhost_from_their_making_to_their_end(broker, page):
    page.visit("/vhosts", "Vhosts")
    page.click("Add vhost")
    page.fill("Name", "shop")
    page.answer("Add a vhost", "Add vhost")
    page.see("shop", "h1")
    page.visit("/users", "Users")
    page.click("Add user")
    for label, text in ("Name", "guest"), ("Password", "secret"), ("The same again", "secret"):
        page.fill(label, text)
    page.click("Add user", "dialog button")
    page.see("A user of that name exists already.", "dialog")
    page.replace("Name", "ann")
    page.answer("Add a user", "Add user")
    page.see("This user may use no vhost yet.")

    page.click("Set permission")
    page.choose("Vhost", "shop")
    page.replace("Configure", "^ann")
    page.answer("Set the permission of ann", "Save")
    page.click("Set topic permission")
    page.choose("Vhost", "shop")
    page.replace("Write", "^ann")
    page.answer("Set a topic permission of ann", "Save")
    broker.channel(**ANN).declare_queue("ann's")
    with refused(403):
        broker.channel(**ANN).declare_queue("bob's")
    with refused(403):
        broker.channel(**ANN).put("bob", "", exchange="amq.topic")
    page.click("Remove amq.topic")
    page.answer("Remove the topic permission of ann", "Remove")
    broker.channel(**ANN).put("bob", "", exchange="amq.topic")

    page.click("Edit user")
    page.click("monitoring", "dialog label")
    page.answer("Edit the user ann", "Save")
    assert broker.http("GET", "/api/nodes", auth=("ann", "secret")).status == 200
    page.click("Remove shop")
    page.answer("Remove the permission of ann in vhost shop?", "Remove")
    with refused(530, scope="connection"):
        broker.channel(**ANN)
    page.click("Delete user")
    page.answer("Delete the user ann?", "Delete")
    assert broker.http("GET", "/api/whoami", auth=("ann", "secret")).status == 401

    page.visit("/vhosts/shop", "shop")
    page.click("Edit vhost")
    page.choose("Default queue type", "quorum")
    page.answer("Edit the vhost shop", "Save")
    channel = broker.channel(vhost="shop")
    assert broker.api("GET", f"/queues/shop/{channel.declare_queue('new')}")["type"] == "quorum"
    page.click("Protect")
    page.see("protected", ".badge")
    assert broker.http("DELETE", "/api/vhosts/shop").status == 412
    page.click("Allow deletion")
    page.click("Delete vhost")
    page.answer("Delete the vhost shop?", "Delete")
    with refused(320, scope="connection"):
        channel.client.wait_for_close()


def test_limits_are_set_and_lifted_and_the_cluster_renamed(broker, page):
    page.visit("/limits", "Limits")
    page.click("Limit a vhost")
    page.fill("Most queues", "0")
    page.answer("Limit a vhost", "Save")
    with refused(406):
        broker.channel().declare_queue("jobs")
    page.click("Edit /")
    page.replace("Most queues", "")
    page.answer("Set the limits of the vhost /", "Save")
    broker.channel().declare_queue("jobs")

    page.click("Limit a user")
    page.fill("User", "guest")
    page.fill("Most connections", "1")
    page.answer("Limit a user", "Save")
    with refused(530, scope="connection"):
        broker.channel()

    page.visit("/nodes", "Nodes")
    page.click("Rename cluster")
    page.replace("Name", "shop")
    page.answer("Rename the cluster", "Save")
    assert broker.api("GET", "/cluster-name")["name"] == "shop"


def test_clients_are_found_by_their_names_and_users(broker, page):
    broker.channel(properties={"connection_name": "web"}).consume(
        broker.channel().declare_queue("mail"), consumer_tag="other")
    channel = broker.channel(properties={"connection_name": f"billing{SCRIPT}"})
    channel.consume(channel.declare_queue("jobs"), consumer_tag="worker-1")
    for kind in "connections", "channels", "consumers":
        page.visit(f"/{kind}?name=guest", kind.title())
        page.see("web", "td")
        page.replace(f"Search {kind}", "BILLING")
        page.see(SCRIPT, "tbody tr:only-child")
    page.click("billing", "td a")
    page.see(f"connection_name\nbilling{SCRIPT}")
    page.click("Close")
    page.answer(f"Close the connection of billing{SCRIPT}?", "Close connection")
    with refused(320, "CONNECTION_FORCED - Closed from the web page", scope="connection"):
        channel.client.wait_for_close()


def test_a_row_stays_under_the_pointer_and_the_focus_when_one_above_it_goes(broker, page):
    clients = {name: broker.connect(properties={"connection_name": name}) for name in "abcd"}
    page.visit("/connections?sort=user_provided_name", "Connections")
    page.when_shown("button", "Close c",
                    lambda button: ActionChains(page.driver, 0).move_to_element(button).perform())
    clients["a"].close()
    page.see("a", "tr.gone")
    ActionChains(page.driver, 0).click().perform()
    page.answer("Close the connection of c?", "Cancel")

    page.click("Connections", "h1")
    page.see_no("", "tr.gone")
    page.tab_to("Close d")
    clients["b"].close()
    page.see("b", "tr.gone")
    page.press("\n")
    page.see("Close the connection of d?", "dialog")
