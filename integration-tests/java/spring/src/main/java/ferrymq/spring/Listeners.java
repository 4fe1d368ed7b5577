package ferrymq.spring;

import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.messaging.handler.annotation.SendTo;

/** One listener for each style: queue, topic, transacted, and request and reply. */
public class Listeners {
  /** Reads a map from a queue. */
  @JmsListener(destination = "${prefix}.orders")
  @SendTo("${prefix}.results")
  public String order(MapMessage order) throws JMSException {
    return "queue: " + order.getInt("count") + " " + order.getString("item");
  }

  /** Reads a text from a topic. */
  @JmsListener(id = "news", destination = "${prefix}.news", containerFactory = "topics")
  @SendTo("${prefix}.results")
  public String news(String headline) {
    return "topic: " + headline;
  }

  /** Fails after its first send, so only the second attempt's result may ever be seen. */
  @JmsListener(destination = "${prefix}.payments", containerFactory = "transacted")
  public void pay(TextMessage payment, Session session) throws JMSException {
    int attempt = payment.getIntProperty("JMSXDeliveryCount");
    String results = System.getProperty("prefix") + ".results";
    try (MessageProducer producer = session.createProducer(session.createQueue(results))) {
      producer.send(
          session.createTextMessage("transacted: " + payment.getText() + ", attempt " + attempt));
    }
    if (attempt == 1) {
      throw new IllegalStateException("the first attempt fails on purpose");
    }
  }

  /** Answers to the request's reply-to. */
  @JmsListener(destination = "${prefix}.requests")
  public String answer(String request) {
    return request + " pong";
  }
}
