package ferrymq.driver;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;

/** One line of JSON, followed by as many raw bytes as its {@code attachment} field says. */
final class Packet {
  JsonObject json = new JsonObject();
  byte[] attachment = {};

  /** Returns null at the end of the input. */
  static Packet read(InputStream in) throws IOException {
    ByteArrayOutputStream line = new ByteArrayOutputStream();
    for (int next = in.read(); next != '\n'; next = in.read()) {
      if (next < 0) {
        return null;
      }
      line.write(next);
    }
    Packet packet = new Packet();
    packet.json = JsonParser.parseString(line.toString(StandardCharsets.UTF_8)).getAsJsonObject();
    packet.attachment = in.readNBytes(packet.json.get("attachment").getAsInt());
    return packet;
  }

  void write(PrintStream out) {
    json.addProperty("attachment", attachment.length);
    byte[] line = (json + "\n").getBytes(StandardCharsets.UTF_8);
    synchronized (Packet.class) {
      out.writeBytes(line);
      out.writeBytes(attachment);
      out.flush();
    }
  }

  /** Returns null for a field that is null or missing. */
  String string(String field) {
    JsonElement value = json.get(field);
    return value == null || value.isJsonNull() ? null : value.getAsString();
  }
}
