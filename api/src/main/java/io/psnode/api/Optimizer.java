package io.psnode.api;

import java.io.Serializable;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The update rule that servers apply to a table's gradients. Immutable. Settings have PyTorch's
 * names and defaults (TensorFlow's for FTRL); servers check them when the table is declared.
 *
 * <pre>{@code
 * Optimizer.sgd(0.1).momentum(0.9).nesterov()
 * Optimizer.rmsprop(0.01).with("alpha", 0.9)
 * }</pre>
 */
public final class Optimizer implements Serializable {
  private static final long serialVersionUID = 1;

  private final String kind;
  private final TreeMap<String, Double> settings;

  private Optimizer(String kind, Map<String, Double> settings) {
    this.kind = kind;
    this.settings = new TreeMap<>(settings);
  }

  /** The optimizer that servers know as {@code kind}, such as {@code "adagrad"}. */
  public static Optimizer of(String kind, double lr) {
    return new Optimizer(kind, Map.of()).with("lr", lr);
  }

  public static Optimizer sgd(double lr) {
    return of("sgd", lr);
  }

  public static Optimizer adagrad(double lr) {
    return of("adagrad", lr);
  }

  /** Adagrad with one accumulator a row, which nearly halves its memory. */
  public static Optimizer rowwiseAdagrad(double lr) {
    return of("rowwise_adagrad", lr);
  }

  public static Optimizer rmsprop(double lr) {
    return of("rmsprop", lr);
  }

  public static Optimizer adadelta(double lr) {
    return of("adadelta", lr);
  }

  /** Adam that counts steps for each row. */
  public static Optimizer adam(double lr) {
    return of("adam", lr);
  }

  public static Optimizer adamw(double lr) {
    return of("adamw", lr);
  }

  /** PyTorch's SparseAdam, which takes the step number from the push. */
  public static Optimizer sparseAdam(double lr) {
    return of("sparse_adam", lr);
  }

  public static Optimizer adamax(double lr) {
    return of("adamax", lr);
  }

  public static Optimizer ftrl(double lr) {
    return of("ftrl", lr);
  }

  /** A copy with one setting changed. A switch is 0 or 1. */
  public Optimizer with(String setting, double value) {
    if (!Double.isFinite(value)) {
      throw new PsException.Invalid(
          "optimizer setting " + setting + " is " + value, Outcome.NOT_APPLIED);
    }
    Optimizer copy = new Optimizer(kind, settings);
    copy.settings.put(setting, value);
    return copy;
  }

  public Optimizer momentum(double momentum) {
    return with("momentum", momentum);
  }

  public Optimizer nesterov() {
    return with("nesterov", 1);
  }

  public Optimizer weightDecay(double weightDecay) {
    return with("weight_decay", weightDecay);
  }

  public Optimizer eps(double eps) {
    return with("eps", eps);
  }

  public Optimizer betas(double beta1, double beta2) {
    return with("beta1", beta1).with("beta2", beta2);
  }

  /** Clamps each element of a gradient to plus or minus {@code limit}. */
  public Optimizer clipValue(double limit) {
    return with("clip_value", limit);
  }

  /** Scales each row's gradient down to an L2 norm of {@code limit}. */
  public Optimizer clipNorm(double limit) {
    return with("clip_norm", limit);
  }

  public String kind() {
    return kind;
  }

  public Map<String, Double> settings() {
    return Collections.unmodifiableMap(settings);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Optimizer that
        && kind.equals(that.kind)
        && settings.equals(that.settings);
  }

  @Override
  public int hashCode() {
    return 31 * kind.hashCode() + settings.hashCode();
  }

  @Override
  public String toString() {
    return kind + settings;
  }
}
