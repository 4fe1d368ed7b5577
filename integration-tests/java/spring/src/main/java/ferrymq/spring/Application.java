package ferrymq.spring;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.Message;
import java.util.Map;
import java.util.Objects;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.jms.annotation.EnableJms;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/**
 * An ordinary Spring JMS application, which prints what comes back from its listeners.
 *
 * <p>System properties: {@code url} (a Qpid JMS URI) and {@code prefix} (of destination names).
 */
@Configuration
@EnableJms
@Import(Listeners.class)
public class Application {
  private static final long TIMEOUT_MS = 30_000;

  @Bean
  ConnectionFactory connectionFactory() {
    return new JmsConnectionFactory(System.getProperty("url"));
  }

  @Bean
  DefaultJmsListenerContainerFactory jmsListenerContainerFactory(ConnectionFactory connections) {
    DefaultJmsListenerContainerFactory factory = new DefaultJmsListenerContainerFactory();
    factory.setConnectionFactory(connections);
    return factory;
  }

  @Bean
  DefaultJmsListenerContainerFactory transacted(ConnectionFactory connections) {
    DefaultJmsListenerContainerFactory factory = new DefaultJmsListenerContainerFactory();
    factory.setConnectionFactory(connections);
    factory.setSessionTransacted(true);
    factory.setErrorHandler(failure -> System.err.println("rolling back: " + failure.getCause()));
    return factory;
  }

  @Bean
  DefaultJmsListenerContainerFactory topics(ConnectionFactory connections) {
    DefaultJmsListenerContainerFactory factory = new DefaultJmsListenerContainerFactory();
    factory.setConnectionFactory(connections);
    factory.setPubSubDomain(true);
    factory.setReplyPubSubDomain(false);
    return factory;
  }

  /** Sends to each listener in turn. */
  public static void main(String[] args) throws Exception {
    try (var context = new AnnotationConfigApplicationContext(Application.class)) {
      var connections = new CachingConnectionFactory(context.getBean(ConnectionFactory.class));
      JmsTemplate queues = new JmsTemplate(connections);
      queues.setReceiveTimeout(TIMEOUT_MS);
      JmsTemplate topics = new JmsTemplate(connections);
      topics.setPubSubDomain(true);

      queues.convertAndSend(name("orders"), Map.of("item", "tea", "count", 3));
      printResult(queues);

      awaitSubscriber(context.getBean(JmsListenerEndpointRegistry.class));
      topics.convertAndSend(name("news"), "rain");
      printResult(queues);

      queues.convertAndSend(name("payments"), "invoice");
      printResult(queues);

      Message reply = queues.sendAndReceive(name("requests"), s -> s.createTextMessage("ping"));
      System.out.println("reply: " + Objects.requireNonNull(reply).getBody(String.class));
      connections.destroy();
    }
  }

  private static String name(String suffix) {
    return System.getProperty("prefix") + "." + suffix;
  }

  private static void printResult(JmsTemplate queues) {
    System.out.println(Objects.requireNonNull(queues.receiveAndConvert(name("results"))));
  }

  /** A listener container subscribes in the background, and a topic keeps nothing until then. */
  private static void awaitSubscriber(JmsListenerEndpointRegistry registry) throws Exception {
    var container = (DefaultMessageListenerContainer) registry.getListenerContainer("news");
    while (!container.isRegisteredWithDestination()) {
      Thread.sleep(10);
    }
  }
}
