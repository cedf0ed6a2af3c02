package io.psnode.api;

import java.io.Serializable;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The value of a row that was never written: a pure function of the table's seed, the key and the
 * column. Immutable. Xavier and He scaling take the fans of a dense tensor from its shape, as
 * PyTorch does, and use {@code dim} for both fans of a sparse table.
 */
public final class Initializer implements Serializable {
  private static final long serialVersionUID = 1;

  private final String kind;
  private final TreeMap<String, Double> settings;

  private Initializer(String kind, Map<String, Double> settings) {
    settings.forEach(
        (name, value) -> {
          if (!Double.isFinite(value)) {
            throw new PsException.Invalid(
                "initializer setting " + name + " is " + value, Outcome.NOT_APPLIED);
          }
        });
    this.kind = kind;
    this.settings = new TreeMap<>(settings);
  }

  /** The initializer that servers know as {@code kind}, such as {@code "normal"}. */
  public static Initializer of(String kind, Map<String, Double> settings) {
    return new Initializer(kind, settings);
  }

  public static Initializer zeros() {
    return of("zeros", Map.of());
  }

  public static Initializer constant(double value) {
    return of("constant", Map.of("value", value));
  }

  public static Initializer uniform(double low, double high) {
    return of("uniform", Map.of("low", low, "high", high));
  }

  public static Initializer normal(double mean, double std) {
    return of("normal", Map.of("mean", mean, "std", std));
  }

  /** A normal distribution cut off two standard deviations from its mean. */
  public static Initializer truncatedNormal(double mean, double std) {
    return of("truncated_normal", Map.of("mean", mean, "std", std));
  }

  public static Initializer xavierUniform() {
    return of("xavier_uniform", Map.of());
  }

  public static Initializer xavierNormal() {
    return of("xavier_normal", Map.of());
  }

  public static Initializer heUniform() {
    return of("he_uniform", Map.of());
  }

  public static Initializer heNormal() {
    return of("he_normal", Map.of());
  }

  public String kind() {
    return kind;
  }

  public Map<String, Double> settings() {
    return Collections.unmodifiableMap(settings);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Initializer that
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
