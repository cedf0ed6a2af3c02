package io.psnode.actors.rpc;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.Registration;
import com.esotericsoftware.kryo.Serializer;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import com.esotericsoftware.kryo.serializers.RecordSerializer;
import com.esotericsoftware.kryo.util.Pool;
import io.psnode.api.internal.GroupDef;
import io.psnode.api.internal.TableDef;
import io.psnode.shards.consensus.Ballot;
import io.psnode.shards.consensus.ControlMessage;
import io.psnode.shards.replica.Copy;
import io.psnode.shards.replica.CopyReport;
import io.psnode.shards.replica.Placement;
import io.psnode.shards.replica.Restart;
import io.psnode.shards.state.Catalog;
import io.psnode.shards.state.ClusterState;
import io.psnode.shards.state.DataQueueState;
import io.psnode.shards.state.Event;
import io.psnode.shards.state.Group;
import io.psnode.shards.state.NodeInfo;
import io.psnode.shards.state.NodeRun;
import io.psnode.shards.state.Policy;
import java.io.NotSerializableException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.pekko.serialization.SerializerWithStringManifest;

/** Serializes envelopes with Kryo. Only the classes listed here can be written or read. */
public final class KryoSerializer extends SerializerWithStringManifest {
  /**
   * The version of the messages. Kryo's records tolerate no change, so any change needs a new one.
   */
  private static final String VERSION = "1";

  private static final int FIRST_ID = 100;

  /** A class's place here is its id: add to the end only. */
  private static final List<Class<?>> CLASSES =
      List.of(
          List.class,
          Map.class,
          byte[].class,
          Envelope.class,
          Envelope.Call.class,
          Envelope.Answer.class,
          ControlMessage.Prepare.class,
          ControlMessage.Accept.class,
          ControlMessage.Committed.class,
          ControlMessage.Promise.class,
          ControlMessage.Accepted.class,
          ControlMessage.Outbid.class,
          ControlMessage.Presence.class,
          ControlMessage.Report.class,
          Ballot.class,
          ClusterState.class,
          NodeInfo.class,
          Policy.class,
          Placement.class,
          Copy.class,
          CopyReport.class,
          Catalog.class,
          TableDef.class,
          TableDef.Rule.class,
          TableDef.LifeCycle.class,
          Group.class,
          Group.Seat.class,
          Group.State.class,
          GroupDef.class,
          DataQueueState.class,
          DataQueueState.Lease.class,
          Event.class,
          NodeRun.class,
          Restart.class,
          Restart.Trust.class,
          CopyReport.Kind.class);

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
      kryo.writeObject(out, (Envelope) message);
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
      Envelope envelope = kryo.readObject(in, Envelope.class);
      pool.free(kryo);
      return envelope;
    }
  }

  private static Kryo newKryo() {
    Kryo kryo =
        new Kryo() {
          // Which of the JDK's many lists or maps a value happens to be is no part of a message.
          @Override
          @SuppressWarnings("rawtypes")
          public Registration getRegistration(Class type) {
            return super.getRegistration(
                List.class.isAssignableFrom(type)
                    ? List.class
                    : Map.class.isAssignableFrom(type) ? Map.class : type);
          }
        };
    kryo.setRegistrationRequired(true);
    for (int i = 0; i < CLASSES.size(); i++) {
      Class<?> type = CLASSES.get(i);
      kryo.register(type, serializerOf(kryo, type), FIRST_ID + i);
    }
    return kryo;
  }

  private static Serializer<?> serializerOf(Kryo kryo, Class<?> type) {
    if (type.isRecord()) {
      return new RecordSerializer<>(type);
    }
    return type == List.class
        ? new Lists()
        : type == Map.class ? new Maps() : kryo.getDefaultSerializer(type);
  }

  private static final class Lists extends Serializer<List<?>> {
    @Override
    public void write(Kryo kryo, Output out, List<?> list) {
      out.writeVarInt(list.size(), true);
      list.forEach(item -> kryo.writeClassAndObject(out, item));
    }

    @Override
    public List<?> read(Kryo kryo, Input in, Class<? extends List<?>> type) {
      List<Object> list = new ArrayList<>();
      for (int left = in.readVarInt(true); left > 0; left--) {
        list.add(kryo.readClassAndObject(in));
      }
      return List.copyOf(list);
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
