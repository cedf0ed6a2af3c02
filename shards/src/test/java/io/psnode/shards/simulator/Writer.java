package io.psnode.shards.simulator;

import io.psnode.api.internal.ErrorCode;
import io.psnode.shards.shard.Caller;
import io.psnode.shards.shard.ShardRequest;
import io.psnode.shards.simulator.Violation.Rule;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;

/** A client that keeps several writes open, and resends each until it has a final answer. */
final class Writer {
  private static final class Open {
    final int shard;
    final long sequence;
    final ByteBuffer sections;
    final long firstMillis;
    int attempts;

    Open(int shard, long sequence, ByteBuffer sections, long firstMillis) {
      this.shard = shard;
      this.sequence = sequence;
      this.sections = sections;
      this.firstMillis = firstMillis;
    }
  }

  /** The codes with which writes have failed. */
  final List<ErrorCode> failures = new ArrayList<>();

  private final World world;
  private final long id;
  private final Router router;
  private final TreeMap<Long, Open> open = new TreeMap<>();
  private long nextSequence;

  /** A write whose answers go unheard, so that it is still resent after its shard has moved. */
  private Open unheard;

  /** The chance, at each timeout, that the caller's deadline has passed. */
  double impatience;

  /** The chance that a new write's answers go unheard until the healing. */
  double deafness;

  Writer(World world, long id, long version) {
    this.world = world;
    this.id = id;
    this.router = new Router(world, version);
  }

  int openWrites() {
    return open.size();
  }

  /** Starts a counting write. */
  Write count(int shard) {
    Write write = world.audit.newWrite(id, nextSequence, shard);
    write(shard, world.audit.sectionOf(write));
    return write;
  }

  void write(int shard, ByteBuffer sections) {
    Open write = new Open(shard, nextSequence++, sections, world.nowMillis());
    open.put(write.sequence, write);
    if (unheard == null && world.timeline.chance(deafness)) {
      unheard = write;
      world.struck.add(Fault.LOST_ANSWERS);
    }
    send(write);
  }

  /** Sends the unheard write once more, if there is one. */
  void insist() {
    if (unheard != null) {
      router.fetchLayout();
      send(unheard);
    }
  }

  /** From now on, every write is sent until its answer is heard. */
  void heal() {
    impatience = 0;
    deafness = 0;
    Open write = unheard;
    unheard = null;
    if (write != null) {
      resend(write, write.attempts);
    }
  }

  private void send(Open write) {
    int attempt = ++write.attempts;
    long ageMillis = attempt == 1 ? 0 : Math.max(1, world.nowMillis() - write.firstMillis);
    Caller caller = new Caller(id, open.firstKey(), ageMillis, 0, 0, 0, 0);
    router.send(
        new Part(
            write.shard,
            router.version(),
            caller,
            ShardRequest.Kind.WRITE,
            write.sequence,
            0,
            false,
            write.sections),
        answer -> hear(write, attempt, answer));
    if (write.equals(unheard)) {
      return;
    }
    world.timeline.after(
        world.timeline.between(200, 1_200),
        () -> {
          if (world.timeline.chance(impatience)) {
            open.remove(write.sequence);
          }
          resend(write, attempt);
        });
  }

  private void resend(Open write, int after) {
    if (write.attempts == after && open.containsKey(write.sequence)) {
      router.fetchLayout();
      send(write);
    }
  }

  private void hear(Open write, int attempt, Part.Answer answer) {
    ErrorCode code = answer.verdict().refusal();
    if (write.equals(unheard)) {
      return;
    }
    if (code == ErrorCode.RETRY || code == ErrorCode.WAITING) {
      world.timeline.after(Math.min(500, 20L * attempt), () -> resend(write, attempt));
    } else if (open.remove(write.sequence) != null && code != null) {
      failures.add(code);
      world.require(
          code == ErrorCode.FULL || world.audit.explains(code, write.shard),
          Rule.PROPER_ANSWERS,
          () -> "write " + write.sequence + " of client " + id + " got " + answer.verdict());
    }
  }
}
