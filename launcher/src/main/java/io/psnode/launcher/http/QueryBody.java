package io.psnode.launcher.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Limits;
import io.psnode.api.internal.Refusal;
import java.io.IOException;
import java.io.StringReader;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** The JSON of a lookup or a search. The message of a refusal starts with the field's name. */
final class QueryBody {
  static final int MAX_IDS = 10_000;

  private static final Pattern WHOLE = Pattern.compile("-?[0-9]{1,20}");

  long @Nullable [] ids;
  float @Nullable [] vector;
  @Nullable Long id;
  int k = 10;
  String metric = "dot";

  private final JsonReader json;
  private String field = "body";

  QueryBody(byte[] body, List<String> allowed) {
    json = new JsonReader(new StringReader(new String(body, UTF_8)));
    json.setStrictness(Strictness.STRICT);
    try {
      expect(JsonToken.BEGIN_OBJECT, "a JSON object");
      json.beginObject();
      for (Set<String> seen = new HashSet<>(); json.hasNext(); field = "body") {
        String name = json.nextName();
        if (!allowed.contains(name)) {
          throw wrong("has the unknown field '%.40s'; it takes %s".formatted(name, allowed));
        }
        field = name;
        if (!seen.add(name)) {
          throw wrong("is given twice");
        }
        readField();
      }
      json.endObject();
      expect(JsonToken.END_DOCUMENT, "one JSON object");
    } catch (IOException malformed) {
      throw wrong("is not valid JSON, at " + json.getPath() + ". NaN and Infinity are not JSON");
    }
  }

  private void readField() throws IOException {
    switch (field) {
      case "ids" -> ids = readIds();
      case "id" -> id = readId();
      case "vector" -> vector = readVector();
      case "k" -> {
        expect(JsonToken.NUMBER, "a whole number");
        String text = json.nextString();
        if (!text.matches("-?[0-9]{1,9}")) {
          throw wrong("must be a small whole number");
        }
        k = Integer.parseInt(text);
      }
      default -> {
        expect(JsonToken.STRING, "\"dot\" or \"cosine\"");
        metric = json.nextString();
      }
    }
  }

  private long[] readIds() throws IOException {
    expect(JsonToken.BEGIN_ARRAY, "an array");
    json.beginArray();
    LongStream.Builder all = LongStream.builder();
    for (int count = 0; json.hasNext(); count++) {
      if (count == MAX_IDS) {
        throw wrong("has more than " + MAX_IDS + " items");
      }
      all.add(readId());
    }
    json.endArray();
    return all.build().toArray();
  }

  /** As in the clients, an unsigned id above 2^63 keeps its bits. */
  private long readId() throws IOException {
    boolean scalar = json.peek() == JsonToken.NUMBER || json.peek() == JsonToken.STRING;
    String place = json.getPath();
    String text = scalar ? json.nextString() : "";
    BigInteger number = WHOLE.matcher(text).matches() ? new BigInteger(text) : null;
    if (number == null || number.bitLength() > (number.signum() < 0 ? 63 : 64)) {
      throw wrong("takes whole numbers of 64 bits, as numbers or strings; see " + place);
    }
    return number.longValue();
  }

  private float[] readVector() throws IOException {
    expect(JsonToken.BEGIN_ARRAY, "an array of numbers");
    json.beginArray();
    float[] values = new float[64];
    int count = 0;
    for (; json.hasNext(); count++) {
      expect(JsonToken.NUMBER, "an array of numbers");
      if (count == Limits.MAX_DIM) {
        throw wrong("has more than " + Limits.MAX_DIM + " values");
      }
      values = count < values.length ? values : Arrays.copyOf(values, 2 * count);
      values[count] = Float.parseFloat(json.nextString());
    }
    json.endArray();
    return Arrays.copyOf(values, count);
  }

  private void expect(JsonToken token, String what) throws IOException {
    if (json.peek() != token) {
      throw wrong("must be " + what);
    }
  }

  private Refusal wrong(String fault) {
    return ErrorCode.INVALID.refusal(field + " " + fault);
  }
}
