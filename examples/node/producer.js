// Publishes each argument as a task, and returns once all are on the broker's disk.
import amqp from "amqplib";

const connection = await amqp.connect(process.env.AMQP_URL ?? "amqp://127.0.0.1:5672/%2F");
const channel = await connection.createConfirmChannel();
await channel.assertQueue("tasks", { durable: true });
for (const task of process.argv.slice(2)) {
    channel.sendToQueue("tasks", Buffer.from(task), { persistent: true });
    await channel.waitForConfirms();
    console.log("sent", task);
}
await connection.close();
