package ferrymq.driver;

import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.util.Map;

/** A variant of a Rust enum in JSON: {@code "tag"} or {@code {"tag": content}}. */
record Tagged(String tag, JsonElement content) {
  static Tagged parse(JsonElement json) {
    if (json.isJsonPrimitive()) {
      return new Tagged(json.getAsString(), JsonNull.INSTANCE);
    }
    Map.Entry<String, JsonElement> only = json.getAsJsonObject().entrySet().iterator().next();
    return new Tagged(only.getKey(), only.getValue());
  }

  static JsonElement json(String tag) {
    return new JsonPrimitive(tag);
  }

  static JsonElement json(String tag, String content) {
    return json(tag, new JsonPrimitive(content));
  }

  static JsonElement json(String tag, Number content) {
    return json(tag, new JsonPrimitive(content));
  }

  static JsonElement json(String tag, JsonElement content) {
    JsonObject json = new JsonObject();
    json.add(tag, content);
    return json;
  }

  IllegalArgumentException unknown() {
    return new IllegalArgumentException("unknown tag " + tag);
  }
}
