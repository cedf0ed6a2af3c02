package io.psnode.shards.simulator;

import io.psnode.api.Outcome;
import io.psnode.api.PsException;
import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Section;
import io.psnode.api.internal.TableDef;
import io.psnode.client.internal.rows.FrameSizes;
import io.psnode.client.internal.rows.StepContext;
import io.psnode.client.internal.rows.TableOperation;
import io.psnode.shards.simulator.Violation.Rule;
import io.psnode.shards.store.Requests;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A program that keeps several writes open on one client, and checks what it is told of them. */
final class Writer {
  /** The codes with which writes have failed, other than by a timeout. */
  final List<ErrorCode> failures = new ArrayList<>();

  final SimulatedClient client;
  private final World world;
  private final long id;
  private long writesBegun;
  private int openCalls;

  /** A write whose answers go unheard, so that it is still resent after its shard has moved. */
  private Write unheard;

  /** The chance that a new call has a short deadline. */
  double impatience;

  /** The chance that a new write's answers go unheard until the healing. */
  double deafness;

  Writer(World world, long id, long version) {
    this(world, id, version, SimulatedClient.REAL_TICK_MILLIS);
  }

  Writer(World world, long id, long version, int tickMillis) {
    this.world = world;
    this.id = id;
    this.client = new SimulatedClient(world, id, version, FrameSizes.USUAL, tickMillis);
    client.whenConnected(() -> {});
  }

  int openWrites() {
    return openCalls;
  }

  /** Starts one call with a counting write for each of these shards, and returns the first. */
  Write count(int... shards) {
    List<Write> writes =
        Arrays.stream(shards)
            .mapToObj(shard -> world.audit.newWrite(id, writesBegun++, shard))
            .toList();
    long[] keys = writes.stream().map(world.audit::keysOf).flatMapToLong(Arrays::stream).toArray();
    boolean hasty = world.timeline.chance(impatience);
    if (unheard == null && !hasty && world.timeline.chance(deafness)) {
      unheard = writes.get(0);
      client.unheard = part -> unheard != null && part.carries(unheard);
      world.struck.add(Fault.LOST_ANSWERS);
    }
    float[] ones = Requests.filled(keys.length, 1);
    run(
        SimulatedClient.operation(world.audit.countingTable(), Section.ADD, keys, ones),
        writes,
        hasty);
    return writes.get(0);
  }

  /** Assigns zeros to these rows. */
  void fill(TableDef table, long[] keys) {
    float[] zeros = new float[keys.length * table.dim()];
    run(SimulatedClient.operation(table, Section.ASSIGN, keys, zeros), List.of(), false);
  }

  /** Sends the unheard write once more, if there is one. */
  void insist() {
    if (unheard != null) {
      client.dozesWith = 0;
      client.reconnect();
      world.timeline.after(400, this::dozeIfDeaf);
    }
  }

  /** From now on, every write is sent until its answer is heard. */
  void heal() {
    impatience = 0;
    deafness = 0;
    insist();
    unheard = null;
  }

  private void dozeIfDeaf() {
    client.dozesWith = unheard == null ? 0 : 1;
  }

  private void run(TableOperation operation, List<Write> writes, boolean hasty) {
    openCalls++;
    // A client learns of a table's new id from a node that knows the state which gave it.
    client.nodes.sawVersion(world.audit.tableVersion());
    if (unheard != null && writes.contains(unheard)) {
      world.timeline.after(400, this::dozeIfDeaf);
    }
    client.run(
        () ->
            client.calls.batch(
                List.of(operation),
                StepContext.NO_GROUP,
                hasty ? client.deadline(world.timeline.between(20, 1_000)) : client.noDeadline()),
        failure -> {
          openCalls--;
          if (unheard != null && writes.contains(unheard)) {
            unheard = null;
            client.dozesWith = 0;
            client.reconnect();
          }
          if (failure != null && !(hasty && failure instanceof PsException.Timeout)) {
            requireExpected(failure, writes);
          }
          writes.forEach(write -> holdToTheOutcome(write, failure));
        });
  }

  private void requireExpected(PsException failure, List<Write> writes) {
    ErrorCode code = SimulatedClient.codeOf(failure);
    failures.add(code);
    world.require(
        code == ErrorCode.FULL
            || (writes.isEmpty() && world.audit.explains(code, 0))
            || writes.stream().anyMatch(write -> world.audit.explains(code, write.shard)),
        Rule.PROPER_ANSWERS,
        () -> writes + " got " + failure);
  }

  /** What the client says of a write binds the copies as a server's answer does. */
  private void holdToTheOutcome(Write write, PsException failure) {
    if (failure != null && failure.outcome() == Outcome.UNKNOWN) {
      world.reached(HardCase.WRITE_OF_UNKNOWN_OUTCOME);
    } else if ((failure == null || failure.outcome() == Outcome.NOT_APPLIED)
        && !world.audit.rolledBack()
        && write.fate != Write.Fate.ROLLED_BACK) {
      Write.Fate told = failure == null ? Write.Fate.ACKNOWLEDGED : Write.Fate.REFUSED;
      world.require(
          write.fate == Write.Fate.OPEN || write.fate == told,
          Rule.PROPER_ANSWERS,
          () -> write + " is " + write.fate + ", and its client says " + told);
      write.fate = told;
    }
  }
}
