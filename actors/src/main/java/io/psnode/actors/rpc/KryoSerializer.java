package io.psnode.actors.rpc;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Registration;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import com.esotericsoftware.kryo.util.Pool;
import io.psnode.shards.consensus.ControlMessage;
import java.io.NotSerializableException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.apache.pekko.serialization.SerializerWithStringManifest;

/**
 * Serializes envelopes with Kryo. Only the records that an envelope can hold are written or read,
 * and nodes of different releases understand each other as {@link NamedRecords} describes.
 */
public final class KryoSerializer extends SerializerWithStringManifest {
  /** The version of the encoding. New fields and new messages need no new one. */
  private static final String VERSION = "2";

  private static final List<Class<?>> FAMILIES =
      List.of(Record.class, Enum.class, List.class, Set.class, Map.class);

  private final Map<String, Class<?>> types;

  public KryoSerializer() {
    this(Envelope.class, Envelope.Call.class, Envelope.Answer.class, ControlMessage.class);
  }

  KryoSerializer(Class<?>... roots) {
    this.types = NamedRecords.reachableFrom(roots);
  }

  // Artery's lanes call in parallel, and a Kryo serves one thread.
  private final Pool<Kryo> pool =
      new Pool<>(true, false, 8) {
        @Override
        protected Kryo create() {
          return newKryo();
        }
      };

  @Override
  public int identifier() {
    return 7355;
  }

  @Override
  public String manifest(Object message) {
    return VERSION;
  }

  @Override
  public byte[] toBinary(Object message) {
    Kryo kryo = pool.obtain();
    try (Output out = new Output(256, -1)) {
      kryo.writeClassAndObject(out, message);
      pool.free(kryo);
      return out.toBytes();
    }
  }

  @Override
  public Object fromBinary(byte[] bytes, String manifest) throws NotSerializableException {
    if (!manifest.equals(VERSION)) {
      throw new NotSerializableException(
          "a control message of version " + manifest + "; this node reads " + VERSION);
    }
    Kryo kryo = pool.obtain();
    try (Input in = new Input(bytes)) {
      Object envelope = kryo.readClassAndObject(in);
      pool.free(kryo);
      return envelope;
    }
  }

  private Kryo newKryo() {
    Kryo kryo =
        new Kryo() {
          // Which of the JDK's many lists or maps a value happens to be is no part of a message.
          @Override
          @SuppressWarnings("rawtypes")
          public Registration getRegistration(Class type) {
            for (Class<?> family : FAMILIES) {
              if (family.isAssignableFrom(type)) {
                return super.getRegistration(family);
              }
            }
            return super.getRegistration(type);
          }
        };
    kryo.setRegistrationRequired(true);
    // These ids are part of the encoding. Kryo has its own for strings and primitives.
    NamedRecords named = new NamedRecords(types);
    kryo.register(Record.class, named, 100);
    kryo.register(Enum.class, named, 101);
    kryo.register(List.class, new Items(List::copyOf), 102);
    kryo.register(Set.class, new Items(Set::copyOf), 103);
    kryo.register(Map.class, new Maps(), 104);
    kryo.register(byte[].class, 105);
    return kryo;
  }

  private static final class Items extends Serializer<Collection<?>> {
    private final Function<List<Object>, Collection<?>> immutable;

    Items(Function<List<Object>, Collection<?>> immutable) {
      this.immutable = immutable;
    }

    @Override
    public void write(Kryo kryo, Output out, Collection<?> items) {
      out.writeVarInt(items.size(), true);
      items.forEach(item -> kryo.writeClassAndObject(out, item));
    }

    @Override
    public Collection<?> read(Kryo kryo, Input in, Class<? extends Collection<?>> type) {
      List<Object> items = new ArrayList<>();
      for (int left = in.readVarInt(true); left > 0; left--) {
        items.add(kryo.readClassAndObject(in));
      }
      return immutable.apply(items);
    }
  }

  private static final class Maps extends Serializer<Map<?, ?>> {
    @Override
    public void write(Kryo kryo, Output out, Map<?, ?> map) {
      out.writeVarInt(map.size(), true);
      map.forEach(
          (key, value) -> {
            kryo.writeClassAndObject(out, key);
            kryo.writeClassAndObject(out, value);
          });
    }

    @Override
    public Map<?, ?> read(Kryo kryo, Input in, Class<? extends Map<?, ?>> type) {
      Map<Object, Object> map = new LinkedHashMap<>();
      for (int left = in.readVarInt(true); left > 0; left--) {
        map.put(kryo.readClassAndObject(in), kryo.readClassAndObject(in));
      }
      return Collections.unmodifiableMap(map);
    }
  }
}
