package io.psnode.shards.simulator;

import io.psnode.shards.log.CopyLog;
import io.psnode.shards.replica.ReplicaMessage;
import io.psnode.shards.replica.ReplicaMessage.Kind;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;

/**
 * Bugs that the simulator must catch. Altered messages make the real code act as if it had them.
 */
enum PlantedBug {
  NONE,

  /** Every message seems to be of its receiver's epoch. */
  NO_EPOCH_CHECK {
    @Override
    ReplicaMessage arriving(Node to, ReplicaMessage message) {
      return altered(
          message, message.kind(), to.placement(message.shard()).epoch(), message.payload());
    }
  },

  /** A primary takes each operation for confirmed as soon as it has sent it. */
  EARLY_ACKNOWLEDGEMENT {
    @Override
    ReplicaMessage sending(World world, Node from, ReplicaMessage message) {
      if (message.kind() == Kind.OPERATION) {
        ReplicaMessage forged =
            altered(message, Kind.ACK, message.epoch(), ReplicaMessage.NO_PAYLOAD);
        world.timeline.after(0, () -> from.receive(forged));
      }
      return message;
    }
  },

  /** A snapshot's first chunk, which says what has been applied, arrives empty. */
  RECORDS_NOT_MOVED {
    @Override
    ReplicaMessage sending(World world, Node from, ReplicaMessage message) {
      if (message.kind() != Kind.CHUNK || message.position() != 2) {
        return message;
      }
      byte[] noRecords = ByteBuffer.allocate(16).putLong(Long.MIN_VALUE).array();
      return altered(message, Kind.CHUNK, message.epoch(), noRecords);
    }
  },

  /** A copy takes an entry for written while it is still in the log's buffer. */
  ACKNOWLEDGED_BEFORE_THE_APPEND {
    @Override
    CopyLog logOf(CopyLog log) {
      return (CopyLog)
          Proxy.newProxyInstance(
              CopyLog.class.getClassLoader(),
              new Class<?>[] {CopyLog.class},
              (proxy, method, arguments) ->
                  method.getName().equals("written")
                      ? (Object) Long.MAX_VALUE
                      : method.invoke(log, arguments));
    }
  },

  /** A primary grants itself its read leases. */
  READS_WITHOUT_A_LEASE {
    @Override
    ReplicaMessage sending(World world, Node from, ReplicaMessage message) {
      if (message.kind() == Kind.LEASE) {
        ReplicaMessage forged = altered(message, Kind.GRANT, message.epoch(), message.payload());
        world.timeline.after(0, () -> from.receive(forged));
      }
      return message;
    }
  },
  /** A backup forgets each read lease as soon as it has granted it. */
  LEASE_NOT_WAITED_OUT {
    @Override
    ReplicaMessage sending(World world, Node from, ReplicaMessage message) {
      if (message.kind() == Kind.GRANT) {
        ReplicaMessage forged = altered(message, Kind.RELEASE, message.epoch(), message.payload());
        world.timeline.after(0, () -> from.receive(forged));
      }
      return message;
    }
  },
  /** A node takes a restart of its machine for one of its process. */
  POWER_CUT_UNNOTICED,

  /** A pull for the step that a shard has just applied gets the rows as they are now. */
  PREVIOUS_WEIGHTS_NOT_KEPT,

  /** A client resends a write under another identity, so that it passes for a new one. */
  RESENT_AS_NEW,

  /** A trainer's replacement skips the step that its predecessor left half pushed. */
  TORN_STEP_SKIPPED,

  /** A restore is published before its rows are synced to the disks. */
  LOAD_NOT_SYNCED,

  /** A change stream shows writes that the backups have yet to confirm. */
  CHANGES_NOT_COMMITTED,

  /** A save cuts each shard at whichever sync step it has reached. */
  STEPS_IGNORED,

  /** Writes go on during and after the last checkpoint. */
  WRITES_NOT_FENCED,

  /** A voter answers before its vote is on the disk. */
  VOTE_NOT_AWAITED;

  CopyLog logOf(CopyLog log) {
    return log;
  }

  ReplicaMessage sending(World world, Node from, ReplicaMessage message) {
    return message;
  }

  ReplicaMessage arriving(Node to, ReplicaMessage message) {
    return message;
  }

  private static ReplicaMessage altered(
      ReplicaMessage message, Kind kind, int epoch, byte[] payload) {
    return new ReplicaMessage(
        kind,
        message.shard(),
        epoch,
        message.ticket(),
        message.position(),
        message.index(),
        message.mark(),
        message.origin(),
        message.flags(),
        payload);
  }
}
