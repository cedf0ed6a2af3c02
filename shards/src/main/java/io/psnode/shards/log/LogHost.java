package io.psnode.shards.log;

import java.util.concurrent.Executor;
import java.util.function.IntConsumer;
import java.util.function.LongSupplier;

/**
 * The world around a log. Each executor runs one task at a time, in order, and its tasks block on
 * the disk. They are separate so that an acknowledgement never waits behind slower work.
 *
 * @param writer hands entries to the operating system
 * @param syncer syncs the log
 * @param background writes snapshots, and deletes what they replace
 * @param reader reads entries back
 * @param clockMillis monotonic
 * @param modelBytes the memory that this server's rows take
 * @param wake tells a shard, from any thread, that its {@link CopyLog} has news
 */
public record LogHost(
    Executor writer,
    Executor syncer,
    Executor background,
    Executor reader,
    LongSupplier clockMillis,
    LongSupplier modelBytes,
    IntConsumer wake) {}
