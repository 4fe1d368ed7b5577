package ferrymq.driver;

import com.google.gson.JsonObject;
import jakarta.jms.CompletionListener;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** A producer, and the results of its asynchronous sends in the order that they completed. */
final class Sender implements CompletionListener, AutoCloseable {
  private record Completion(Message message, Exception failure) {}

  final Session session;
  private final MessageProducer producer;
  private final BlockingQueue<Completion> completions = new LinkedBlockingQueue<>();

  Sender(Session session, Destination destination) throws JMSException {
    this.session = session;
    this.producer = session.createProducer(destination);
  }

  void send(Message message, Destination to, JsonObject options) throws JMSException {
    boolean persistent = options.get("persistent").getAsBoolean();
    producer.setDeliveryMode(persistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
    producer.setPriority(options.get("priority").getAsInt());
    producer.setTimeToLive(options.get("time_to_live_ms").getAsLong());
    producer.setDeliveryDelay(options.get("delay_ms").getAsLong());
    producer.setDisableMessageID(!options.get("message_id").getAsBoolean());
    producer.setDisableMessageTimestamp(!options.get("timestamp").getAsBoolean());
    boolean pipelined = options.get("pipelined").getAsBoolean();
    if (to == null && pipelined) {
      producer.send(message, this);
    } else if (to == null) {
      producer.send(message);
    } else if (pipelined) {
      producer.send(to, message, this);
    } else {
      producer.send(to, message);
    }
  }

  Message nextCompletion() throws Exception {
    Completion completion = completions.take();
    if (completion.failure() != null) {
      throw completion.failure();
    }
    return completion.message();
  }

  @Override
  public void onCompletion(Message message) {
    completions.add(new Completion(message, null));
  }

  @Override
  public void onException(Message message, Exception failure) {
    completions.add(new Completion(message, failure));
  }

  @Override
  public void close() throws JMSException {
    producer.close();
  }
}
