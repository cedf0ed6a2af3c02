package io.psnode.api;

import io.psnode.api.rules.SpecRules;
import java.io.Serializable;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;

/**
 * Describes a sparse table or a dense tensor. Immutable: each setter returns a changed copy.
 *
 * <pre>{@code
 * TableSpec.sparse("users", 16).optimizer(Optimizer.adagrad(0.05)).init(Initializer.zeros())
 * }</pre>
 */
public final class TableSpec implements Serializable {
  private static final long serialVersionUID = 1;

  /** What a push does with new keys when a server is at its memory budget. */
  public enum WhenFull {
    /** The push fails. */
    REFUSE,
    /** New keys are skipped and counted. */
    SKIP,
    /** The table's least recently updated rows make room. */
    EVICT
  }

  /** How servers store the weights. Optimizer state, and all arithmetic, are float32. */
  public enum Dtype {
    FLOAT32,
    /** The range of float32, with 8 bits of precision. */
    BFLOAT16,
    /** Up to 65,504, with 11 bits of precision. */
    FLOAT16
  }

  private final String name;
  private final int dim;
  private final List<Long> shape;
  private Optimizer optimizer = Optimizer.sgd(0.01);
  private Initializer init = Initializer.normal(0, 0.01);
  private long seed;
  private Dtype dtype = Dtype.FLOAT32;
  private int admitAfter;
  private long expireAfterSteps;
  private Duration expireAfter = Duration.ZERO;
  private long maxRows;
  private WhenFull whenFull = WhenFull.REFUSE;

  private TableSpec(String name, int dim, List<Long> shape) {
    SpecRules.nameFault("table", name).ifPresent(TableSpec::refuse);
    this.name = name;
    this.dim = dim;
    this.shape = shape;
    this.seed = SpecRules.defaultSeed(name);
  }

  /** A table of rows of {@code dim} floats, keyed by any {@code long}. */
  public static TableSpec sparse(String name, int dim) {
    SpecRules.rangeFault("dim", dim, 1, SpecRules.MAX_DIM).ifPresent(TableSpec::refuse);
    return new TableSpec(name, dim, List.of());
  }

  /** A tensor that is pulled and pushed whole, flattened in row-major order. */
  public static TableSpec dense(String name, long... shape) {
    List<Long> sizes = Arrays.stream(shape).boxed().toList();
    SpecRules.shapeFault(sizes).ifPresent(TableSpec::refuse);
    return new TableSpec(name, SpecRules.blockFloats(sizes), sizes);
  }

  /** The update rule. The default is SGD at a rate of 0.01. */
  public TableSpec optimizer(Optimizer optimizer) {
    return changed(copy -> copy.optimizer = optimizer);
  }

  public Optimizer optimizer() {
    return optimizer;
  }

  /** The value of rows that were never written. The default is N(0, 0.01²). */
  public TableSpec init(Initializer init) {
    return changed(copy -> copy.init = init);
  }

  public Initializer init() {
    return init;
  }

  /** The initializer's seed. The default comes from the name. */
  public TableSpec seed(long seed) {
    return changed(copy -> copy.seed = seed);
  }

  public long seed() {
    return seed;
  }

  /** Stores the weights in this type. Updates of 16-bit weights are rounded stochastically. */
  public TableSpec dtype(Dtype dtype) {
    return changed(copy -> copy.dtype = dtype);
  }

  public Dtype dtype() {
    return dtype;
  }

  /** A key gets a row at its {@code pushes}-th push; earlier gradients are dropped. 0 is off. */
  public TableSpec admitAfter(int pushes) {
    SpecRules.rangeFault("admitAfter", pushes, 0, SpecRules.MAX_ADMIT_AFTER)
        .ifPresent(TableSpec::refuse);
    return changed(copy -> copy.admitAfter = pushes);
  }

  public int admitAfter() {
    return admitAfter;
  }

  /** Removes rows that were not updated for this many steps. 0 is off. */
  public TableSpec expireAfterSteps(long steps) {
    SpecRules.rangeFault("expireAfterSteps", steps, 0, Integer.MAX_VALUE)
        .ifPresent(TableSpec::refuse);
    return changed(copy -> copy.expireAfterSteps = steps);
  }

  public long expireAfterSteps() {
    return expireAfterSteps;
  }

  /** Removes rows that were not updated for this long, in whole seconds. Zero is off. */
  public TableSpec expireAfter(Duration age) {
    if (age.isNegative() || !age.equals(Duration.ofSeconds(age.toSeconds()))) {
      throw new PsException.Invalid(
          "expireAfter is " + age + "; give whole seconds, 0 or more", Outcome.NOT_APPLIED);
    }
    return changed(copy -> copy.expireAfter = age);
  }

  public Duration expireAfter() {
    return expireAfter;
  }

  /** Caps the table by evicting its least recently updated rows. 0 is off. */
  public TableSpec maxRows(long rows) {
    SpecRules.rangeFault("maxRows", rows, 0, Long.MAX_VALUE).ifPresent(TableSpec::refuse);
    return changed(copy -> copy.maxRows = rows);
  }

  public long maxRows() {
    return maxRows;
  }

  public TableSpec whenFull(WhenFull policy) {
    return changed(copy -> copy.whenFull = policy);
  }

  public WhenFull whenFull() {
    return whenFull;
  }

  public String name() {
    return name;
  }

  /** Floats in a row; for a dense tensor, in one of the blocks that it is stored as. */
  public int dim() {
    return dim;
  }

  /** The shape of a dense tensor; empty for a sparse table. */
  public List<Long> shape() {
    return shape;
  }

  public boolean isDense() {
    return !shape.isEmpty();
  }

  private static void refuse(String fault) {
    throw new PsException.Invalid(fault, Outcome.NOT_APPLIED);
  }

  private TableSpec changed(Consumer<TableSpec> change) {
    TableSpec copy = new TableSpec(name, dim, shape);
    copy.optimizer = optimizer;
    copy.init = init;
    copy.seed = seed;
    copy.dtype = dtype;
    copy.admitAfter = admitAfter;
    copy.expireAfterSteps = expireAfterSteps;
    copy.expireAfter = expireAfter;
    copy.maxRows = maxRows;
    copy.whenFull = whenFull;
    change.accept(copy);
    return copy;
  }

  @Override
  public String toString() {
    String type = dtype == Dtype.FLOAT32 ? "" : " " + dtype.name().toLowerCase(Locale.ROOT);
    return name + (isDense() ? shape : "(dim " + dim + ")") + type + " " + optimizer + " " + init;
  }
}
