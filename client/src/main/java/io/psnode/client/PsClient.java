package io.psnode.client;

import io.psnode.api.PsException;
import io.psnode.api.TableSpec;
import io.psnode.client.internal.Client;
import java.util.List;

/**
 * A connection to a cluster. Thread-safe: one is enough for a JVM.
 *
 * <pre>{@code
 * try (PsClient ps = PsClient.connect("127.0.0.1:7355")) {
 *   SparseTable users = ps.table(TableSpec.sparse("users", 16).optimizer(Optimizer.adagrad(0.05)));
 *   float[] rows = users.pull(ids);
 *   users.push(ids, gradients);
 * }
 * }</pre>
 *
 * <p>Calls wait out a cluster that is starting or failing over, up to the {@linkplain
 * ConnectOptions#timeout() timeout}. Every failure is a {@link PsException}.
 */
public interface PsClient extends AutoCloseable {
  /** Connects to any of {@code seeds}, written {@code host:port,host:port}, once one answers. */
  static PsClient connect(String seeds) {
    return connect(seeds, ConnectOptions.defaults());
  }

  static PsClient connect(String seeds, ConnectOptions options) {
    return Client.connect(seeds, options);
  }

  /**
   * Creates a sparse table, or opens it if it exists with the same dim, optimizer kind, initializer
   * and seed. Its other settings then stay as stored, with a warning where they differ.
   */
  SparseTable table(TableSpec spec);

  /** Opens a sparse table that exists. */
  SparseTable table(String name);

  /** Creates or opens a dense tensor, as {@link #table(TableSpec)} does a table. */
  DenseTensor tensor(TableSpec spec);

  /** Opens a dense tensor that exists. */
  DenseTensor tensor(String name);

  /** Changes the optimizer's settings and the life cycle of a table, and returns it as stored. */
  TableSpec alter(TableSpec spec);

  /** Every sparse table and dense tensor. */
  List<TableSpec> tables();

  /** Removes a table or tensor with all its rows. */
  void drop(String name);

  /**
   * Gives a table or tensor a name that is free. Its open handles go on working, in every client,
   * and its absent rows read as before.
   */
  void rename(String name, String newName);

  /** Copies a table or tensor, with its optimizer state, to a name that is free. */
  default void clone(String name, String newName) {
    clone(name, newName, CloneOptions.defaults());
  }

  /**
   * Copies a table on the servers, as of one instant, while training goes on. The clone appears
   * whole or not at all. This may take longer than the timeout; it fails only when it has made no
   * progress for that long.
   */
  void clone(String name, String newName, CloneOptions options);

  /** Every namespace of the cluster that holds anything, in the order of their names. */
  List<NamespaceSize> namespaces();

  /** Removes all the tables, groups, queues and checkpoints of a namespace, if it has any. */
  void dropNamespace(String name);

  /** The namespace that this client {@linkplain ConnectOptions#namespace(String) works in}. */
  String namespace();

  /** Saves and restores the namespace's tables. */
  Checkpoints checkpoints();

  /** Joins a group, which the first member creates, at the lowest free rank. */
  GroupMember join(GroupSpec group);

  /** Joins a group as {@code rank}. While another member holds that rank, this waits. */
  GroupMember join(GroupSpec group, int rank);

  /**
   * Waits for open asynchronous writes to end, at the latest by their timeout, and gives pulls five
   * seconds. It then fails the rest, sync steps included, closes this client's group members, and
   * frees its sockets and threads. Closing again does nothing.
   */
  @Override
  void close();
}
