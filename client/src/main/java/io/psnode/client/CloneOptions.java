package io.psnode.client;

import io.psnode.api.Optimizer;
import io.psnode.api.internal.Namespaces;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Where a clone goes, and how it is trained. Immutable: each setter returns a changed copy. */
public final class CloneOptions {
  private final @Nullable String toNamespace;
  private final @Nullable Optimizer optimizer;

  private CloneOptions(@Nullable String toNamespace, @Nullable Optimizer optimizer) {
    this.toNamespace = toNamespace;
    this.optimizer = optimizer;
  }

  /** In the client's namespace, with the table's optimizer and its state. */
  public static CloneOptions defaults() {
    return new CloneOptions(null, null);
  }

  public CloneOptions toNamespace(String name) {
    return new CloneOptions(Namespaces.checkName(name), optimizer);
  }

  public Optional<String> toNamespace() {
    return Optional.ofNullable(toNamespace);
  }

  /** The clone gets the weights, and this optimizer with fresh state, even if it is the same. */
  public CloneOptions optimizer(Optimizer optimizer) {
    return new CloneOptions(toNamespace, optimizer);
  }

  public Optional<Optimizer> optimizer() {
    return Optional.ofNullable(optimizer);
  }
}
