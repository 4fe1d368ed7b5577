package ferrymq.driver;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Typed values to and from JSON. Floats travel as their bits, so NaN and -0.0 survive. */
final class Values {
  private static final Gson GSON = new Gson();

  private Values() {}

  static Object parse(JsonElement json) {
    Tagged value = Tagged.parse(json);
    JsonElement content = value.content();
    return switch (value.tag()) {
      case "Null" -> null;
      case "Boolean" -> content.getAsBoolean();
      case "Byte" -> content.getAsByte();
      case "Short" -> content.getAsShort();
      case "Int" -> content.getAsInt();
      case "Long" -> content.getAsLong();
      case "Float" -> Float.intBitsToFloat(content.getAsBigInteger().intValue());
      case "Double" -> Double.longBitsToDouble(content.getAsBigInteger().longValue());
      case "Char" -> content.getAsString().charAt(0);
      case "String" -> content.getAsString();
      case "Bytes" -> GSON.fromJson(content, byte[].class);
      case "List" -> parseList(content);
      case "Map" -> parseMap(content);
      default -> throw value.unknown();
    };
  }

  static List<Object> parseList(JsonElement json) {
    List<Object> list = new ArrayList<>();
    json.getAsJsonArray().forEach(item -> list.add(parse(item)));
    return list;
  }

  static Map<String, Object> parseMap(JsonElement json) {
    Map<String, Object> map = new LinkedHashMap<>();
    json.getAsJsonObject().asMap().forEach((key, value) -> map.put(key, parse(value)));
    return map;
  }

  static JsonElement describe(Object value) {
    if (value == null) {
      return Tagged.json("Null");
    } else if (value instanceof Boolean flag) {
      return Tagged.json("Boolean", new JsonPrimitive(flag));
    } else if (value instanceof Byte || value instanceof Short || value instanceof Long) {
      return Tagged.json(value.getClass().getSimpleName(), (Number) value);
    } else if (value instanceof Integer number) {
      return Tagged.json("Int", number);
    } else if (value instanceof Float number) {
      return Tagged.json("Float", Integer.toUnsignedLong(Float.floatToRawIntBits(number)));
    } else if (value instanceof Double number) {
      String bits = Long.toUnsignedString(Double.doubleToRawLongBits(number));
      return Tagged.json("Double", new BigInteger(bits));
    } else if (value instanceof Character character) {
      return Tagged.json("Char", character.toString());
    } else if (value instanceof String text) {
      return Tagged.json("String", text);
    } else if (value instanceof byte[] bytes) {
      JsonArray unsigned = new JsonArray();
      for (byte signed : bytes) {
        unsigned.add(Byte.toUnsignedInt(signed));
      }
      return Tagged.json("Bytes", unsigned);
    } else if (value instanceof List<?> list) {
      JsonArray items = new JsonArray();
      list.forEach(item -> items.add(describe(item)));
      return Tagged.json("List", items);
    } else if (value instanceof Map<?, ?> map) {
      JsonObject entries = new JsonObject();
      map.forEach((key, item) -> entries.add((String) key, describe(item)));
      return Tagged.json("Map", entries);
    }
    throw new IllegalArgumentException("not a JMS value: " + value.getClass() + " " + value);
  }
}
