package io.psnode.transport;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonParseException;
import com.google.gson.Strictness;
import io.psnode.api.internal.ErrorCode;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Records to and from JSON with snake_case names. Unknown fields are ignored and absent numbers are
 * 0, so that later releases can add fields. Any other field must be there unless it is nullable.
 */
public final class Json {
  private static final Gson GSON =
      new GsonBuilder()
          .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
          .setStrictness(Strictness.STRICT)
          .disableHtmlEscaping()
          .create();

  private record Component(Method accessor, boolean optional) {}

  /** Reflecting on a record costs several times as much as parsing it. */
  private static final ClassValue<List<Component>> COMPONENTS =
      new ClassValue<>() {
        @Override
        protected List<Component> computeValue(Class<?> type) {
          List<Component> components = new ArrayList<>();
          for (RecordComponent part : type.getRecordComponents()) {
            part.getAccessor().setAccessible(true);
            boolean optional = part.getAnnotatedType().isAnnotationPresent(Nullable.class);
            components.add(new Component(part.getAccessor(), optional));
          }
          return components;
        }
      };

  private Json() {}

  public static byte[] write(Object value) {
    return GSON.toJson(value).getBytes(UTF_8);
  }

  public static <T> T read(Class<T> type, byte[] json) {
    try {
      T value = GSON.fromJson(new String(json, UTF_8), type);
      requirePresent("the body", value);
      return value;
    } catch (JsonParseException | NumberFormatException | ReflectiveOperationException e) {
      throw ErrorCode.INVALID.refusal("bad JSON: " + e.getMessage());
    }
  }

  private static void requirePresent(String name, @Nullable Object value)
      throws ReflectiveOperationException {
    if (value == null) {
      throw ErrorCode.INVALID.refusal("bad JSON: " + name + " is missing");
    } else if (value instanceof Record) {
      for (Component part : COMPONENTS.get(value.getClass())) {
        Object field = part.accessor().invoke(value);
        if (field != null || !part.optional()) {
          requirePresent(part.accessor().getName(), field);
        }
      }
    } else if (value instanceof List<?> || value instanceof Map<?, ?>) {
      for (Object item : value instanceof Map<?, ?> map ? map.values() : (List<?>) value) {
        requirePresent("an item of " + name, item);
      }
    }
  }
}
