// Does tasks one at a time. It exits when the broker goes away, for its supervisor to restart it.
import amqp from "amqplib";

const connection = await amqp.connect(process.env.AMQP_URL ?? "amqp://127.0.0.1:5672/%2F");
connection.on("close", () => process.exit(1));
const channel = await connection.createChannel();
await channel.assertQueue("tasks", { durable: true });
await channel.prefetch(1);
await channel.consume("tasks", (/** @type {amqp.ConsumeMessage | null} */ delivery) => {
    if (delivery === null) process.exit(1); // The queue was deleted.
    console.log("done", delivery.content.toString());
    // Only now: if this worker or the broker dies first, the task is delivered again.
    channel.ack(delivery);
});
