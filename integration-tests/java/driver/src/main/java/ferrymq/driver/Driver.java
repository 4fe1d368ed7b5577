package ferrymq.driver;

import com.google.gson.JsonObject;
import jakarta.jms.JMSException;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import org.apache.qpid.jms.JmsTransactionInDoubtException;

/**
 * A remote control for Qpid JMS, which serves requests from standard input until it ends.
 *
 * <p>Requests run concurrently. Each has an {@code id}, which its reply repeats, a {@code scope}
 * (one per connection) and an {@code op}. A reply holds either {@code ok} or {@code error}.
 */
public final class Driver {
  private final Map<Long, Scope> scopes = new ConcurrentHashMap<>();

  private Driver() {}

  /** Serves requests. */
  public static void main(String[] args) throws IOException {
    Driver driver = new Driver();
    Executor executor = Executors.newCachedThreadPool();
    InputStream in = new BufferedInputStream(System.in);
    for (Packet next = Packet.read(in); next != null; next = Packet.read(in)) {
      Packet request = next;
      executor.execute(() -> driver.answer(request));
    }
    System.exit(0);
  }

  private void answer(Packet request) {
    Packet reply = new Packet();
    reply.json.add("id", request.json.get("id"));
    long scope = request.json.get("scope").getAsLong();
    try {
      reply.json.add("ok", scopes.computeIfAbsent(scope, key -> new Scope()).run(request, reply));
    } catch (Exception failure) {
      reply.json.add("error", describe(failure));
    } finally {
      if (request.string("op").equals("release")) {
        scopes.remove(scope);
      }
    }
    reply.write(System.out);
  }

  /** Names the nearest class that the JMS API has, or else the exception's own class. */
  private static JsonObject describe(Exception failure) {
    Class<?> type = failure.getClass();
    while (failure instanceof JMSException
        && type != JmsTransactionInDoubtException.class
        && !type.getPackageName().equals("jakarta.jms")) {
      type = type.getSuperclass();
    }
    JsonObject error = new JsonObject();
    error.addProperty(
        "kind", failure instanceof JMSException ? type.getSimpleName() : type.getName());
    error.addProperty("detail", failure.toString());
    return error;
  }
}
