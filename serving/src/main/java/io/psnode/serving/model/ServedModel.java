package io.psnode.serving.model;

import io.psnode.api.internal.ErrorCode;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The newest {@link ModelVersion}, which one thread publishes and any thread reads. */
public final class ServedModel {
  private final String namespace;
  private volatile ModelVersion current = nothing();
  private volatile @Nullable Long freshNanos;
  private volatile String problem = "";

  public ServedModel(String namespace) {
    this.namespace = namespace;
  }

  private static ModelVersion nothing() {
    return new ModelVersion(null, List.of(), ModelVersion.Unserved.NONE);
  }

  public String namespace() {
    return namespace;
  }

  /** Refuses a caller in another namespace, whose tables of the same names are other tables. */
  public void requireNamespace(String callers) {
    if (!callers.equals(namespace)) {
      throw ErrorCode.NOT_FOUND.refusal(
          "this replica serves namespace '" + namespace + "', not '" + callers + "'");
    }
  }

  /** The caller must close it. */
  public ModelVersion acquire() {
    ModelVersion version;
    do {
      version = current;
    } while (!version.tryRetain());
    return version;
  }

  /** See {@link ModelVersion#identity}. */
  public @Nullable String identity() {
    return current.identity();
  }

  public boolean ready() {
    return identity() != null;
  }

  /** Takes over the caller's hold on it. */
  public void publish(ModelVersion next) {
    ModelVersion former = current;
    current = next;
    former.close();
  }

  /** Frees the tables, once their readers are done. */
  public void clear() {
    publish(nothing());
  }

  /** Says that the model has every write that was acknowledged before this time. */
  public void setFreshAsOf(long nanos) {
    freshNanos = nanos;
  }

  /** Null before it has first caught up, and for a saved model. */
  public @Nullable Long lagMillis(long nowNanos) {
    Long fresh = freshNanos;
    return fresh == null ? null : Long.valueOf(Math.max(0, nowNanos - fresh) / 1_000_000);
  }

  /** Why it is falling behind, worded to follow the replica's name. Empty if nothing is wrong. */
  public String problem() {
    return problem;
  }

  public void setProblem(String text) {
    problem = text;
  }
}
