import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.MessageProperties;
import java.nio.charset.StandardCharsets;

/** Publishes each argument as a task, and returns once all are on the broker's disk. */
public class Producer {
    public static void main(String[] tasks) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv().getOrDefault("AMQP_URL", "amqp://127.0.0.1:5672/%2F"));
        try (Connection connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            channel.queueDeclare("tasks", true, false, false, null);
            channel.confirmSelect();
            for (String task : tasks) {
                channel.basicPublish("", "tasks", MessageProperties.PERSISTENT_TEXT_PLAIN,
                        task.getBytes(StandardCharsets.UTF_8));
                channel.waitForConfirmsOrDie();
                System.out.println("sent " + task);
            }
        }
    }
}
