package ferrymq.driver;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.util.Enumeration;
import java.util.Map;

/** Message bodies to and from JSON. Text, bytes and serialized objects are the attachment. */
final class Bodies {
  static final String TYPED_ENCODING = "JMS_AMQP_TYPED_ENCODING";

  private Bodies() {}

  static Message create(Session session, Tagged body, byte[] attachment) throws Exception {
    return switch (body.tag()) {
      case "None" -> session.createMessage();
      case "NullText" -> session.createTextMessage();
      case "Text" -> session.createTextMessage(new String(attachment, StandardCharsets.UTF_8));
      case "Bytes", "Primitives" -> {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(attachment);
        if (!body.content().isJsonNull()) {
          for (Object value : Values.parseList(body.content())) {
            message.writeObject(value);
          }
        }
        yield message;
      }
      case "Map" -> {
        MapMessage message = session.createMapMessage();
        for (Map.Entry<String, Object> entry : Values.parseMap(body.content()).entrySet()) {
          message.setObject(entry.getKey(), entry.getValue());
        }
        yield message;
      }
      case "Stream" -> {
        StreamMessage message = session.createStreamMessage();
        for (Object value : Values.parseList(body.content())) {
          message.writeObject(value);
        }
        yield message;
      }
      case "Object" -> {
        ObjectMessage message = session.createObjectMessage();
        message.setBooleanProperty(TYPED_ENCODING, true);
        message.setObject((Serializable) Values.parse(body.content()));
        yield message;
      }
      case "Serialized" -> session.createObjectMessage(deserialize(attachment));
      default -> throw body.unknown();
    };
  }

  static JsonElement describe(Message message, Packet reply) throws JMSException, IOException {
    if (message instanceof TextMessage text) {
      if (text.getText() == null) {
        return Tagged.json("NullText");
      }
      reply.attachment = text.getText().getBytes(StandardCharsets.UTF_8);
      return Tagged.json("Text");
    } else if (message instanceof BytesMessage bytes) {
      reply.attachment = new byte[(int) bytes.getBodyLength()];
      bytes.readBytes(reply.attachment);
      return Tagged.json("Bytes");
    } else if (message instanceof MapMessage map) {
      JsonObject entries = new JsonObject();
      for (Enumeration<?> names = map.getMapNames(); names.hasMoreElements(); ) {
        String name = (String) names.nextElement();
        entries.add(name, Values.describe(map.getObject(name)));
      }
      return Tagged.json("Map", entries);
    } else if (message instanceof StreamMessage stream) {
      return Tagged.json("Stream", readToEnd(stream));
    } else if (message instanceof ObjectMessage object) {
      if (object.getBooleanProperty(TYPED_ENCODING)) {
        return Tagged.json("Object", Values.describe(object.getObject()));
      }
      reply.attachment = serialize(object.getObject());
      return Tagged.json("Serialized");
    }
    return Tagged.json("None");
  }

  /** Reads from the start of the body one value for each in {@code like}, of the same type. */
  static JsonArray readPrimitives(BytesMessage message, JsonArray like) throws JMSException {
    message.reset();
    JsonArray values = new JsonArray();
    for (JsonElement example : like) {
      values.add(Values.describe(readPrimitive(message, Tagged.parse(example))));
    }
    return values;
  }

  private static Object readPrimitive(BytesMessage message, Tagged like) throws JMSException {
    return switch (like.tag()) {
      case "Boolean" -> message.readBoolean();
      case "Byte" -> message.readByte();
      case "Short" -> message.readShort();
      case "Char" -> message.readChar();
      case "Int" -> message.readInt();
      case "Long" -> message.readLong();
      case "Float" -> message.readFloat();
      case "Double" -> message.readDouble();
      case "String" -> message.readUTF();
      default -> throw like.unknown();
    };
  }

  private static JsonArray readToEnd(StreamMessage stream) throws JMSException {
    JsonArray items = new JsonArray();
    try {
      while (true) {
        items.add(Values.describe(stream.readObject()));
      }
    } catch (MessageEOFException end) {
      return items;
    }
  }

  private static Serializable deserialize(byte[] bytes) throws IOException, ClassNotFoundException {
    try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(bytes))) {
      return (Serializable) in.readObject();
    }
  }

  private static byte[] serialize(Serializable object) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
      out.writeObject(object);
    }
    return bytes.toByteArray();
  }
}
