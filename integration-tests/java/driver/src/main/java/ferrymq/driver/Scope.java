package ferrymq.driver;

import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.util.Enumeration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.qpid.jms.JmsConnectionFactory;

/** One connection, the objects made from it (a handle is an index), and their operations. */
final class Scope {
  /** The value of JMS_AMQP_ACK_TYPE that makes acknowledge() reject. */
  private static final int REJECTED = 2;

  private record Browser(QueueBrowser browser, Enumeration<?> messages) implements AutoCloseable {
    Browser(QueueBrowser browser) throws JMSException {
      this(browser, browser.getEnumeration());
    }

    @Override
    public void close() throws JMSException {
      browser.close();
    }
  }

  private final List<Object> objects = new CopyOnWriteArrayList<>();
  private final Messages messages = new Messages();
  private volatile Connection connection;

  /** Runs the request on the object that its {@code handle} names. */
  JsonElement run(Packet request, Packet reply) throws Exception {
    String op = request.string("op");
    if (op.equals("connect")) {
      connection = new JmsConnectionFactory(request.string("url")).createConnection();
      // Qpid JMS opens the connection on first use, which is where a refusal shows.
      connection.getMetaData();
      return keep(connection);
    } else if (op.equals("release")) {
      if (connection != null) {
        connection.close();
      }
      return JsonNull.INSTANCE;
    }
    Object target = objects.get(request.json.get("handle").getAsInt());
    if (op.equals("close")) {
      ((AutoCloseable) target).close();
      return JsonNull.INSTANCE;
    } else if (target instanceof Connection) {
      return onConnection(op, request);
    } else if (target instanceof Session session) {
      return onSession(session, op, request);
    } else if (target instanceof Sender sender) {
      return onSender(sender, op, request);
    } else if (target instanceof Message message) {
      return onMessage(message, op, request);
    }
    return received(next(target, request), reply);
  }

  private JsonElement onConnection(String op, Packet request) throws JMSException {
    switch (op) {
      case "start" -> connection.start();
      case "stop" -> connection.stop();
      case "session" -> {
        return keep(connection.createSession(request.json.get("mode").getAsInt()));
      }
      default -> throw unknown(op);
    }
    return JsonNull.INSTANCE;
  }

  private JsonElement onSession(Session session, String op, Packet request) throws JMSException {
    switch (op) {
      case "commit" -> session.commit();
      case "rollback" -> session.rollback();
      case "recover" -> session.recover();
      case "unsubscribe" -> session.unsubscribe(request.string("name"));
      case "delete" -> delete(destination(session, request));
      default -> {
        return create(session, op, request);
      }
    }
    return JsonNull.INSTANCE;
  }

  private JsonElement create(Session session, String op, Packet request) throws JMSException {
    return switch (op) {
      case "temporary_queue" -> messages.describeDestination(session.createTemporaryQueue());
      case "temporary_topic" -> messages.describeDestination(session.createTemporaryTopic());
      case "producer" -> keep(new Sender(session, destination(session, request)));
      case "consumer" -> keep(createConsumer(session, request));
      case "browser" -> {
        Queue queue = (Queue) destination(session, request);
        yield keep(new Browser(session.createBrowser(queue, request.string("selector"))));
      }
      default -> throw unknown(op);
    };
  }

  private MessageConsumer createConsumer(Session session, Packet request) throws JMSException {
    Destination from = destination(session, request);
    String selector = request.string("selector");
    boolean noLocal = request.json.get("no_local").getAsBoolean();
    Tagged kind = Tagged.parse(request.json.get("subscription"));
    if (kind.tag().equals("None")) {
      return session.createConsumer(from, selector, noLocal);
    }
    String name = kind.content().getAsString();
    return switch (kind.tag()) {
      case "Durable" -> session.createDurableConsumer((Topic) from, name, selector, noLocal);
      case "Shared" -> session.createSharedConsumer((Topic) from, name, selector);
      case "SharedDurable" -> session.createSharedDurableConsumer((Topic) from, name, selector);
      default -> throw kind.unknown();
    };
  }

  private JsonElement onSender(Sender sender, String op, Packet request) throws Exception {
    if (op.equals("completion")) {
      return messages.describeHeaders(sender.nextCompletion());
    }
    JsonObject options = request.json.getAsJsonObject("options");
    JsonObject content = request.json.getAsJsonObject("message");
    Message message = messages.create(sender.session, content, request.attachment);
    sender.send(message, destination(sender.session, request), options);
    // JMS forbids touching a message while its asynchronous send is under way.
    return options.get("pipelined").getAsBoolean()
        ? JsonNull.INSTANCE
        : messages.describeHeaders(message);
  }

  private JsonElement onMessage(Message message, String op, Packet request) throws JMSException {
    if (op.equals("read_primitives")) {
      return Bodies.readPrimitives((BytesMessage) message, request.json.getAsJsonArray("like"));
    }
    if (op.equals("reject")) {
      message.setIntProperty("JMS_AMQP_ACK_TYPE", REJECTED);
    }
    message.acknowledge();
    return JsonNull.INSTANCE;
  }

  private static Message next(Object source, Packet request) throws JMSException {
    if (source instanceof Browser browser) {
      return browser.messages().hasMoreElements()
          ? (Message) browser.messages().nextElement()
          : null;
    }
    MessageConsumer consumer = (MessageConsumer) source;
    long timeout = request.json.get("timeout_ms").getAsLong();
    return timeout == 0 ? consumer.receiveNoWait() : consumer.receive(timeout);
  }

  private JsonElement received(Message message, Packet reply) throws Exception {
    if (message == null) {
      return JsonNull.INSTANCE;
    }
    JsonObject json = messages.describeReceived(message, reply);
    json.add("handle", keep(message));
    return json;
  }

  private static void delete(Destination destination) throws JMSException {
    if (destination instanceof TemporaryQueue queue) {
      queue.delete();
    } else {
      ((TemporaryTopic) destination).delete();
    }
  }

  private Destination destination(Session session, Packet request) throws JMSException {
    return messages.destination(session, request.json.get("destination"));
  }

  private synchronized JsonElement keep(Object object) {
    objects.add(object);
    return new JsonPrimitive(objects.size() - 1);
  }

  private static IllegalArgumentException unknown(String op) {
    return new IllegalArgumentException("unknown operation " + op);
  }
}
