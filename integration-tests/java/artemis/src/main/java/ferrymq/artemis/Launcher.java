package ferrymq.artemis;

import java.io.File;
import java.io.OutputStream;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.io.aio.AIOSequentialFileFactory;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;

/**
 * Runs Artemis on a loopback port until standard input ends.
 *
 * <p>Arguments: port, data folder, journal buffer time-out in nanoseconds, and optionally a file of
 * broker properties.
 */
public final class Launcher {
  /** What {@code artemis create} gives an AMQP acceptor, with more producer credit. */
  private static final String ACCEPTOR_OPTIONS =
      "protocols=AMQP;useEpoll=true;tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576;"
          + "amqpCredits=10000;amqpLowCredits=3000;amqpMinLargeMessageSize=102400";

  private Launcher() {}

  /** Starts the broker. */
  public static void main(String[] args) throws Exception {
    Configuration configuration = new ConfigurationImpl();
    configuration.addAcceptorConfiguration(
        "amqp", "tcp://127.0.0.1:" + args[0] + "?" + ACCEPTOR_OPTIONS);
    configuration.setBrokerInstance(new File(args[1]));
    configuration.setSecurityEnabled(false).setJMXManagementEnabled(false).setMaxDiskUsage(-1);
    configuration.setConfigurationFileRefreshPeriod(-1);
    tuneJournal(configuration, Integer.parseInt(args[2]));

    EmbeddedActiveMQ broker = new EmbeddedActiveMQ().setConfiguration(configuration);
    if (args.length > 3) {
      broker.setPropertiesResourcePath(args[3]);
    }
    broker.start();
    System.in.transferTo(OutputStream.nullOutputStream());
    broker.stop();
  }

  /** The defaults already sync every persistent send and commit; they are stated to be sure. */
  private static void tuneJournal(Configuration configuration, int bufferTimeoutNanos) {
    JournalType type =
        AIOSequentialFileFactory.isSupported() ? JournalType.ASYNCIO : JournalType.NIO;
    System.out.println("journal: " + type + ", buffer time-out " + bufferTimeoutNanos + " ns");
    configuration
        .setPersistenceEnabled(true)
        .setJournalDatasync(true)
        .setJournalSyncTransactional(true)
        .setJournalSyncNonTransactional(true)
        .setJournalType(type)
        .setJournalPoolFiles(10)
        .setJournalBufferTimeout_AIO(bufferTimeoutNanos)
        .setJournalBufferTimeout_NIO(bufferTimeoutNanos);
  }
}
