package io.psnode.actors.rpc;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.KryoException;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import com.esotericsoftware.kryo.util.ObjectMap;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.lang.reflect.Type;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Writes records and enum constants by name, so that a release can add fields and messages while
 * nodes of the one before still run. Kryo's own serializer for records tolerates no change.
 *
 * <p>A value starts with the number of its heading, which follows where a message first uses it:
 * the type's name without its package, then the record's field names or the constant's name. A
 * reader skips the fields that it does not know, and gives those that are missing zero, false or an
 * empty value, and otherwise null. A record of a type that it does not know reads as {@link
 * #UNKNOWN}, so an envelope with a new kind of message is ignored. Renaming a type or a field, or
 * changing a field's type, breaks this.
 */
final class NamedRecords extends Serializer<Object> {
  static final Object UNKNOWN = "a value of a later release";

  private static final Map<Class<?>, Object> EMPTY =
      Map.of(String.class, "", List.class, List.of(), Set.class, Set.of(), Map.class, Map.of());

  /** How to take a type of record apart and make one. Looking that up each time would be slow. */
  private record Shape(List<RecordComponent> fields, List<String> names, Constructor<?> create) {}

  /**
   * A heading as it is read, matched with this release's type once for all the values of a message.
   *
   * @param places for each name, the index of that field in the type, or -1
   * @param defaults for each field of the type, its value if the heading lacks it
   */
  private record Heading(
      @Nullable Class<?> type, List<String> names, int[] places, Object[] defaults) {}

  private final Map<String, Class<?>> types;
  private final Map<Class<?>, Shape> shapes = new HashMap<>();

  NamedRecords(Map<String, Class<?>> types) {
    this.types = types;
  }

  /** The records and enums among {@code roots}, their sealed subtypes and their fields, by name. */
  static Map<String, Class<?>> reachableFrom(Class<?>... roots) {
    Map<String, Class<?>> found = new HashMap<>();
    Deque<Type> open = new ArrayDeque<>(List.of(roots));
    while (!open.isEmpty()) {
      Type next = open.remove();
      if (next instanceof ParameterizedType generic) {
        open.addAll(List.of(generic.getActualTypeArguments()));
      } else if (next instanceof Class<?> type && (type.isRecord() || type.isEnum())) {
        Class<?> before = found.put(nameOf(type), type);
        if (before != null && !before.equals(type)) {
          throw new IllegalStateException(before + " and " + type + " have the same name");
        } else if (before == null && type.isRecord()) {
          Stream.of(type.getRecordComponents()).forEach(field -> open.add(field.getGenericType()));
        }
      } else if (next instanceof Class<?> type && type.isSealed()) {
        open.addAll(List.of(type.getPermittedSubclasses()));
      }
    }
    return Map.copyOf(found);
  }

  private static String nameOf(Class<?> type) {
    return type.getName().substring(type.getPackageName().length() + 1);
  }

  @Override
  public void write(Kryo kryo, Output out, Object value) {
    if (value instanceof Enum<?> constant) {
      writeHeading(kryo, out, constant, constant.getDeclaringClass(), List.of(constant.name()));
      return;
    }
    Shape shape = shapeOf(value.getClass());
    writeHeading(kryo, out, value.getClass(), value.getClass(), shape.names());
    try {
      for (RecordComponent field : shape.fields()) {
        kryo.writeClassAndObject(out, field.getAccessor().invoke(value));
      }
    } catch (ReflectiveOperationException e) {
      throw new KryoException(e);
    }
  }

  private void writeHeading(Kryo kryo, Output out, Object key, Class<?> type, List<String> names) {
    ObjectMap<Object, Object> written = headingsOf(kryo);
    if (written.get(key) instanceof Integer number) {
      out.writeVarInt(number, true);
    } else if (type.equals(types.get(nameOf(type)))) {
      out.writeVarInt(written.size, true);
      written.put(key, written.size);
      out.writeString(nameOf(type) + " " + String.join(" ", names));
    } else {
      throw new KryoException(type + " is not part of any control message");
    }
  }

  @Override
  public Object read(Kryo kryo, Input in, Class<?> family) {
    ObjectMap<Object, Object> headings = headingsOf(kryo);
    int number = in.readVarInt(true);
    if (!headings.containsKey(number)) {
      headings.put(number, parseHeading(in.readString()));
    }
    Heading heading = (Heading) headings.get(number);
    Class<?> type = heading.type();
    if (family.equals(Enum.class)) {
      return Stream.<Object>of(type == null ? new Object[0] : type.getEnumConstants())
          .filter(constant -> ((Enum<?>) constant).name().equals(heading.names().get(0)))
          .findAny()
          .orElse(UNKNOWN);
    }
    Object[] arguments = heading.defaults().clone();
    for (int place : heading.places()) {
      Object value = kryo.readClassAndObject(in);
      if (place >= 0) {
        arguments[place] = value;
      }
    }
    return type == null ? UNKNOWN : create(shapeOf(type), arguments);
  }

  private Heading parseHeading(String text) {
    List<String> words = List.of(text.strip().split(" ", -1));
    List<String> names = words.subList(1, words.size());
    Class<?> type = types.get(words.get(0));
    List<RecordComponent> fields =
        type != null && type.isRecord() ? shapeOf(type).fields() : List.of();
    List<String> known = fields.stream().map(RecordComponent::getName).toList();
    return new Heading(
        type,
        names,
        names.stream().mapToInt(known::indexOf).toArray(),
        fields.stream().map(field -> absent(field.getType())).toArray());
  }

  private static Object create(Shape shape, Object[] arguments) {
    try {
      return shape.create().newInstance(arguments);
    } catch (ReflectiveOperationException e) {
      throw new KryoException(e);
    }
  }

  private static @Nullable Object absent(Class<?> type) {
    return type.isPrimitive() ? Array.get(Array.newInstance(type, 1), 0) : EMPTY.get(type);
  }

  private Shape shapeOf(Class<?> type) {
    return shapes.computeIfAbsent(type, NamedRecords::lookUpShape);
  }

  private static Shape lookUpShape(Class<?> type) {
    List<RecordComponent> fields = List.of(type.getRecordComponents());
    try {
      Constructor<?> create =
          type.getDeclaredConstructor(
              fields.stream().map(RecordComponent::getType).toArray(Class<?>[]::new));
      create.setAccessible(true);
      fields.forEach(field -> field.getAccessor().setAccessible(true));
      return new Shape(fields, fields.stream().map(RecordComponent::getName).toList(), create);
    } catch (NoSuchMethodException e) {
      throw new KryoException(e);
    }
  }

  /** Kryo empties its graph context after each message. */
  @SuppressWarnings("unchecked")
  private static ObjectMap<Object, Object> headingsOf(Kryo kryo) {
    return kryo.getGraphContext();
  }
}
