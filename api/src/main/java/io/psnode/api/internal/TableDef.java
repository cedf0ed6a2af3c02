package io.psnode.api.internal;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A table as the wire, the catalog and checkpoints spell it.
 *
 * @param id given by the coordinator and never reused; 0 in a declaration
 * @param shape empty for a sparse table
 * @param dim floats in a row, or in a block of a dense tensor
 * @param owner see {@link #namespace}. Only the cluster's own state has it: a client's connection
 *     says the namespace, and so does a checkpoint's place
 * @param origin the name that the table was declared under, if it now has another. Its default seed
 *     comes from that one
 * @param imported the note of {@code import} on which export the table holds
 * @param createdMillis when it was declared, cloned, or restored under a new name. Any other
 *     restore keeps this, unlike the id, so it tells a table from an earlier one of its name.
 *     Tables of release 0.1.0 have none
 */
public record TableDef(
    int id,
    String name,
    int dim,
    List<Long> shape,
    String dtype,
    Rule optimizer,
    Rule init,
    long seed,
    LifeCycle lifeCycle,
    @Nullable String owner,
    @Nullable String origin,
    @Nullable String imported,
    @Nullable Long createdMillis) {
  public static final String FLOAT32 = "float32";

  public TableDef {
    owner = Namespaces.unlessDefault(owner);
    origin = origin == null || origin.isEmpty() || origin.equals(name) ? null : origin;
  }

  public TableDef(
      int id,
      String name,
      int dim,
      List<Long> shape,
      String dtype,
      Rule optimizer,
      Rule init,
      long seed,
      LifeCycle lifeCycle) {
    this(id, name, dim, shape, dtype, optimizer, init, seed, lifeCycle, null, null, null, null);
  }

  /** An optimizer or an initializer. */
  public record Rule(String kind, Map<String, Double> settings) {}

  /** When rows come and go. A 0 turns its rule off. */
  public record LifeCycle(
      int admitAfter,
      long expireAfterSteps,
      long expireAfterSeconds,
      long maxRows,
      String whenFull) {
    public static final LifeCycle NONE = new LifeCycle(0, 0, 0, 0, "refuse");
  }

  public static TableDef of(TableSpec spec) {
    return new TableDef(
        0,
        spec.name(),
        spec.dim(),
        spec.shape(),
        spec.dtype().name().toLowerCase(Locale.ROOT),
        new Rule(spec.optimizer().kind(), spec.optimizer().settings()),
        new Rule(spec.init().kind(), spec.init().settings()),
        spec.seed(),
        new LifeCycle(
            spec.admitAfter(),
            spec.expireAfterSteps(),
            spec.expireAfter().toSeconds(),
            spec.maxRows(),
            spec.whenFull().name().toLowerCase(Locale.ROOT)));
  }

  public TableSpec toSpec() {
    Optimizer rule = Optimizer.of(optimizer.kind(), 0);
    for (Map.Entry<String, Double> setting : optimizer.settings().entrySet()) {
      rule = rule.with(setting.getKey(), setting.getValue());
    }
    TableSpec base =
        dense()
            ? TableSpec.dense(name, shape.stream().mapToLong(Long::longValue).toArray())
            : TableSpec.sparse(name, dim);
    return base.optimizer(rule)
        .init(Initializer.of(init.kind(), init.settings()))
        .seed(seed)
        .dtype(TableSpec.Dtype.valueOf(dtype.toUpperCase(Locale.ROOT)))
        .admitAfter(lifeCycle.admitAfter())
        .expireAfterSteps(lifeCycle.expireAfterSteps())
        .expireAfter(Duration.ofSeconds(lifeCycle.expireAfterSeconds()))
        .maxRows(lifeCycle.maxRows())
        .whenFull(TableSpec.WhenFull.valueOf(lifeCycle.whenFull().toUpperCase(Locale.ROOT)));
  }

  public TableDef withId(int newId) {
    return new TableDef(
        newId,
        name,
        dim,
        shape,
        dtype,
        optimizer,
        init,
        seed,
        lifeCycle,
        owner,
        origin,
        imported,
        createdMillis);
  }

  public String namespace() {
    return Namespaces.orDefault(owner);
  }

  public TableDef in(String namespace) {
    return new TableDef(
        id,
        name,
        dim,
        shape,
        dtype,
        optimizer,
        init,
        seed,
        lifeCycle,
        namespace,
        origin,
        imported,
        createdMillis);
  }

  /** As clients and checkpoints get it. */
  public TableDef withoutNamespace() {
    return in(Namespaces.DEFAULT);
  }

  /** It keeps its seed, so that absent rows read as before. */
  public TableDef named(String newName) {
    String first = origin == null ? name : origin;
    return new TableDef(
        id,
        newName,
        dim,
        shape,
        dtype,
        optimizer,
        init,
        seed,
        lifeCycle,
        owner,
        first,
        imported,
        createdMillis);
  }

  public TableDef withImported(@Nullable String note) {
    return new TableDef(
        id,
        name,
        dim,
        shape,
        dtype,
        optimizer,
        init,
        seed,
        lifeCycle,
        owner,
        origin,
        note,
        createdMillis);
  }

  public TableDef createdAt(@Nullable Long millis) {
    return new TableDef(
        id, name, dim, shape, dtype, optimizer, init, seed, lifeCycle, owner, origin, imported,
        millis);
  }

  public TableDef withOptimizer(Rule rule) {
    return new TableDef(
        id,
        name,
        dim,
        shape,
        dtype,
        rule,
        init,
        seed,
        lifeCycle,
        owner,
        origin,
        imported,
        createdMillis);
  }

  /**
   * This declaration as it reads for {@code stored}: a default seed means that table's default, and
   * the default dtype means that table's.
   */
  public TableDef asDeclarationOf(TableDef stored) {
    boolean inherits =
        stored.origin != null
            && seed == Keys.seedOf(name)
            && stored.seed == Keys.seedOf(stored.origin);
    return new TableDef(
        stored.id,
        name,
        dim,
        shape,
        dtype.equals(FLOAT32) ? stored.dtype : dtype,
        optimizer,
        init,
        inherits ? stored.seed : seed,
        lifeCycle,
        stored.owner,
        stored.origin,
        stored.imported,
        stored.createdMillis);
  }

  /** The type of the stored weights, as a {@link Section} numbers it. */
  public int element() {
    return switch (dtype) {
      case FLOAT32 -> Section.FLOAT32;
      case "bfloat16" -> Section.BFLOAT16;
      case "float16" -> Section.FLOAT16;
      default ->
          throw ErrorCode.INVALID.refusal(
              "dtype is " + dtype + "; choose from [float32, bfloat16, float16]");
    };
  }

  public boolean dense() {
    return !shape.isEmpty();
  }
}
