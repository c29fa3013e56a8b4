import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import java.nio.charset.StandardCharsets;

/** Does tasks one at a time. The client connects again by itself when the broker goes away. */
public class Worker {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv().getOrDefault("AMQP_URL", "amqp://127.0.0.1:5672/%2F"));
        Channel channel = factory.newConnection().createChannel();
        channel.queueDeclare("tasks", true, false, false, null);
        channel.basicQos(1);
        channel.basicConsume("tasks", false, (consumerTag, delivery) -> {
            System.out.println("done " + new String(delivery.getBody(), StandardCharsets.UTF_8));
            // Only now: if this worker or the broker dies first, the task is delivered again.
            channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
        }, consumerTag -> System.exit(1));
        Thread.currentThread().join();
    }
}
