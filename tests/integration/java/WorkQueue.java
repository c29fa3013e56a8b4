import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import java.io.IOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** Plays the work queue with RabbitMQ's Java client against the AMQP URL in the first argument. */
public final class WorkQueue {
    private static String url;

    private record Task(String body, Envelope envelope) {}

    /** A connection whose socket can be cut, as when its process is killed. */
    private static final class Peer {
        final BlockingQueue<Task> tasks = new LinkedBlockingQueue<>();
        final Connection connection;
        final Channel channel;
        final String queue;
        Socket socket;

        Peer(String queue, boolean durable) throws Exception {
            ConnectionFactory factory = new ConnectionFactory();
            factory.setUri(url);
            factory.setAutomaticRecoveryEnabled(false);
            factory.setSocketConfigurator(opened -> socket = opened);
            connection = factory.newConnection();
            channel = connection.createChannel();
            this.queue = channel.queueDeclare(queue, durable, false, false, null).getQueue();
        }

        Peer consume(int prefetch, boolean autoAck) throws IOException {
            channel.basicQos(prefetch);
            channel.basicConsume(queue, autoAck, new DefaultConsumer(channel) {
                @Override
                public void handleDelivery(
                        String tag, Envelope envelope, AMQP.BasicProperties unused, byte[] body) {
                    tasks.add(new Task(new String(body, StandardCharsets.UTF_8), envelope));
                }
            });
            return this;
        }

        void publishAndLeave(List<String> bodies) throws IOException {
            for (String body : bodies) {
                channel.basicPublish("", queue, null, body.getBytes(StandardCharsets.UTF_8));
            }
            connection.close();
        }

        long expect(String body, boolean redelivered) throws InterruptedException {
            Task task = Objects.requireNonNull(tasks.poll(20, TimeUnit.SECONDS), "no task came");
            if (!task.body.equals(body) || task.envelope.isRedeliver() != redelivered) {
                throw new AssertionError("expected " + body + " in " + queue + ", got " + task);
            }
            return task.envelope.getDeliveryTag();
        }
    }

    private static void shareWork() throws Exception {
        List<String> bodies = List.of("\u4f60\u597d", "", "many frames ".repeat(50_000));
        new Peer("share", false).publishAndLeave(bodies);
        Peer worker = new Peer("share", false).consume(0, true);
        for (String body : bodies) {
            worker.expect(body, false);
        }
        System.out.println("shared work");
    }

    private static void takeTurns() throws Exception {
        List<Peer> workers = List.of(
                new Peer("turns", false).consume(0, true), new Peer("turns", false).consume(0, true));
        List<String> bodies = List.of("1", "2", "3", "4", "5", "6", "7", "8");
        new Peer("turns", false).publishAndLeave(bodies);
        for (int i = 0; i < bodies.size(); i++) {
            workers.get(i % 2).expect(bodies.get(i), false);
        }
        System.out.println("took turns");
    }

    private static void dispatchFairly() throws Exception {
        Peer stuck = new Peer("fair", true).consume(1, false);
        Peer fast = new Peer("fair", true).consume(1, false);
        new Peer("fair", true).publishAndLeave(List.of("1", "2", "3", "4", "5"));
        stuck.expect("1", false);
        for (String body : List.of("2", "3", "4", "5")) {
            fast.channel.basicAck(fast.expect(body, false), false);
        }
        System.out.println("dispatched fairly");
    }

    private static void loseWorkers() throws Exception {
        Peer killed = new Peer("lose", true).consume(1, false);
        new Peer("lose", true).publishAndLeave(List.of("task"));
        killed.expect("task", false);
        Peer leaving = new Peer("lose", true).consume(1, false);
        killed.socket.close();
        leaving.expect("task", true);
        Peer heir = new Peer("lose", true).consume(1, false);
        leaving.channel.close();
        heir.expect("task", true);
        System.out.println("lost workers");
    }

    public static void main(String[] arguments) {
        url = arguments[0];
        // The client's threads would keep the program alive, after a failure too.
        try {
            shareWork();
            takeTurns();
            dispatchFairly();
            loseWorkers();
        } catch (Exception | AssertionError failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
