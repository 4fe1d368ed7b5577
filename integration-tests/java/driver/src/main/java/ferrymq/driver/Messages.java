package ferrymq.driver;

import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.io.IOException;
import java.util.Enumeration;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;

/** One connection's messages, headers and destinations, to and from JSON. */
final class Messages {
  private static final String DELIVERY_COUNT = "JMSXDeliveryCount";

  /** JMS cannot make a temporary destination from its name, so those seen are kept. */
  private final Map<JsonElement, Destination> temporary = new ConcurrentHashMap<>();

  Message create(Session session, JsonObject json, byte[] attachment) throws Exception {
    Message message = Bodies.create(session, Tagged.parse(json.get("body")), attachment);
    for (Map.Entry<String, Object> entry : Values.parseMap(json.get("properties")).entrySet()) {
      message.setObjectProperty(entry.getKey(), entry.getValue());
    }
    Object correlationId = Values.parse(json.get("correlation_id"));
    if (correlationId instanceof byte[] bytes) {
      message.setJMSCorrelationIDAsBytes(bytes);
    } else {
      message.setJMSCorrelationID((String) correlationId);
    }
    message.setJMSReplyTo(destination(session, json.get("reply_to")));
    JsonElement type = json.get("jms_type");
    message.setJMSType(type.isJsonNull() ? null : type.getAsString());
    return message;
  }

  JsonObject describeReceived(Message message, Packet reply) throws JMSException, IOException {
    JsonObject content = new JsonObject();
    content.add("body", Bodies.describe(message, reply));
    content.add("properties", describeProperties(message));
    String correlationId = message.getJMSCorrelationID();
    boolean binary = correlationId != null && correlationId.startsWith("ID:AMQP_BINARY:");
    content.add(
        "correlation_id",
        Values.describe(binary ? message.getJMSCorrelationIDAsBytes() : correlationId));
    content.add("reply_to", describeDestination(message.getJMSReplyTo()));
    content.addProperty("jms_type", message.getJMSType());

    JsonObject json = new JsonObject();
    json.add("message", content);
    json.add("headers", describeHeaders(message));
    json.addProperty("redelivered", message.getJMSRedelivered());
    json.addProperty("delivery_count", message.getIntProperty(DELIVERY_COUNT));
    return json;
  }

  /** The headers that a send assigns. */
  JsonObject describeHeaders(Message message) throws JMSException {
    JsonObject json = new JsonObject();
    json.add("destination", describeDestination(message.getJMSDestination()));
    json.addProperty("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
    json.addProperty("priority", message.getJMSPriority());
    json.addProperty("message_id", message.getJMSMessageID());
    json.addProperty("timestamp", message.getJMSTimestamp());
    json.addProperty("expiration", message.getJMSExpiration());
    json.addProperty("delivery_time", message.getJMSDeliveryTime());
    return json;
  }

  private static JsonObject describeProperties(Message message) throws JMSException {
    JsonObject json = new JsonObject();
    for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements(); ) {
      String name = (String) names.nextElement();
      if (!name.equals(DELIVERY_COUNT) && !name.equals(Bodies.TYPED_ENCODING)) {
        json.add(name, Values.describe(message.getObjectProperty(name)));
      }
    }
    return json;
  }

  Destination destination(Session session, JsonElement json) throws JMSException {
    if (json.isJsonNull()) {
      return null;
    }
    Tagged destination = Tagged.parse(json);
    return switch (destination.tag()) {
      case "Queue" -> session.createQueue(destination.content().getAsString());
      case "Topic" -> session.createTopic(destination.content().getAsString());
      default -> Objects.requireNonNull(temporary.get(json), "never seen here: " + json);
    };
  }

  JsonElement describeDestination(Destination destination) throws JMSException {
    if (destination == null) {
      return JsonNull.INSTANCE;
    }
    boolean isTemporary =
        destination instanceof TemporaryQueue || destination instanceof TemporaryTopic;
    String prefix = isTemporary ? "Temporary" : "";
    JsonElement json =
        destination instanceof Queue queue
            ? Tagged.json(prefix + "Queue", queue.getQueueName())
            : Tagged.json(prefix + "Topic", ((Topic) destination).getTopicName());
    if (isTemporary) {
      temporary.putIfAbsent(json, destination);
    }
    return json;
  }
}
