package io.psnode.trainer.model;

import io.psnode.api.Initializer;
import io.psnode.api.Optimizer;
import io.psnode.api.TableSpec;
import io.psnode.api.internal.Keys;
import io.psnode.client.Batch;
import io.psnode.client.Missing;
import io.psnode.client.PsClient;
import io.psnode.client.Rows;
import io.psnode.client.SparseTable;
import io.psnode.trainer.source.BadInput;
import io.psnode.transport.Json;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A model in a cluster: the tables NAME.settings, NAME.weights and, unless it is linear,
 * NAME.factors. Thread-safe.
 */
public final class Model {
  /** No LibSVM index is negative. */
  private static final long BIAS_KEY = -1;

  private static final String WEIGHTS = ".weights";
  private static final String FACTORS = ".factors";
  private static final String ACCUMULATOR = "initial_accumulator_value";

  /** How many features have a weight, and how many of those weights are not zero. */
  public record Sparsity(long weights, long nonzero) {}

  private final String name;
  private final long identity;
  private final ModelSettings settings;
  private final SparseTable weights;
  private final @Nullable SparseTable factors;

  private Model(
      String name,
      long identity,
      ModelSettings settings,
      SparseTable weights,
      @Nullable SparseTable factors) {
    this.name = name;
    this.identity = identity;
    this.settings = settings;
    this.weights = weights;
    this.factors = factors;
  }

  /** Creates a model, or opens one of the same kind and columns to train it further. */
  public static Model declare(
      PsClient ps,
      String name,
      ModelSettings wanted,
      Optimizer optimizer,
      long seed,
      TableSpec.Dtype dtype) {
    SettingsTable settingsTable = SettingsTable.declare(ps, name);
    Optional<ModelSettings> stored = settingsTable.read();
    stored.ifPresent(settings -> requireSame(name, settings, wanted));
    if (stored.isPresent()) {
      String kind = ps.table(name + WEIGHTS).spec().optimizer().kind();
      requireSame(name, "--optimizer", kind, optimizer.kind());
    }
    Optimizer forWeights =
        sumsGradients(stored.orElse(wanted), optimizer)
            ? optimizer.with(ACCUMULATOR, wanted.kind().weightAccumulator)
            : optimizer;
    SparseTable weights =
        ps.table(
            TableSpec.sparse(name + WEIGHTS, 1).optimizer(forWeights).init(Initializer.zeros()));
    SparseTable factors = null;
    if (wanted.dim() > 0) {
      factors =
          stored.isPresent()
              ? ps.table(name + FACTORS)
              : ps.table(factorSpec(name, wanted, optimizer, seed).dtype(dtype));
      if (dtype != TableSpec.Dtype.FLOAT32) {
        requireSame(name, "--dtype", factors.spec().dtype(), dtype);
      }
    }
    if (stored.isEmpty()) {
      settingsTable.write(wanted);
    }
    return new Model(name, settingsTable.identity(), stored.orElse(wanted), weights, factors);
  }

  /**
   * Whether a step pushes the sum of its rows' gradients, and not their mean. Adagrad's steps do
   * not depend on that, except through where its accumulators start, which is so the same for any
   * batch.
   */
  public static boolean sumsGradients(ModelSettings settings, Optimizer optimizer) {
    return settings.version() > 1 && optimizer.kind().endsWith("adagrad");
  }

  private static TableSpec factorSpec(
      String name, ModelSettings settings, Optimizer optimizer, long seed) {
    // FTRL would wipe out the random start that factors need in order to differ.
    boolean ftrl = optimizer.kind().equals("ftrl");
    double rate = optimizer.settings().getOrDefault("lr", 0.0);
    Optimizer forFactors =
        sumsGradients(settings, optimizer)
            ? optimizer.with(ACCUMULATOR, settings.kind().factorAccumulator)
            : optimizer;
    return TableSpec.sparse(name + FACTORS, settings.dim())
        .optimizer(ftrl ? Optimizer.adagrad(rate) : forFactors)
        .init(Initializer.normal(0, settings.kind().factorStd()))
        .seed(Keys.hash(seed));
  }

  private static void requireSame(String name, ModelSettings stored, ModelSettings wanted) {
    requireSame(name, "--model", stored.kind(), wanted.kind());
    requireSame(name, "--dim", stored.dim(), wanted.dim());
    requireSame(name, "the column settings", json(stored.schema()), json(wanted.schema()));
  }

  private static void requireSame(String name, String what, Object stored, Object wanted) {
    if (!stored.equals(wanted)) {
      throw BadInput.of(
          "the model '%s' exists with %s %s, not %s; give this one its own --model-name"
              .formatted(name, what, stored, wanted));
    }
  }

  private static String json(Object value) {
    return new String(Json.write(value), StandardCharsets.UTF_8);
  }

  /** Whether a model of this name has been declared. */
  public static boolean exists(PsClient ps, String name) {
    return names(ps).contains(name) && SettingsTable.open(ps, name).read().isPresent();
  }

  private static List<String> names(PsClient ps) {
    return ps.tables().stream()
        .map(TableSpec::name)
        .filter(table -> table.endsWith(SettingsTable.SUFFIX))
        .map(table -> table.substring(0, table.length() - SettingsTable.SUFFIX.length()))
        .sorted()
        .toList();
  }

  public static Model open(PsClient ps, String name) {
    List<String> models = names(ps);
    Optional<ModelSettings> stored =
        models.contains(name) ? SettingsTable.open(ps, name).read() : Optional.empty();
    if (stored.isEmpty()) {
      String remedy = models.isEmpty() ? "train one first" : "--model-name can be one of " + models;
      throw BadInput.of("there is no model '" + name + "'; " + remedy);
    }
    SparseTable factors = stored.get().dim() > 0 ? ps.table(name + FACTORS) : null;
    long identity = SettingsTable.open(ps, name).identity();
    return new Model(name, identity, stored.get(), ps.table(name + WEIGHTS), factors);
  }

  public String name() {
    return name;
  }

  /** Differs from that of an earlier model of this name, and survives checkpoints. */
  public long identity() {
    return identity;
  }

  public ModelSettings settings() {
    return settings;
  }

  List<SparseTable> tables() {
    return factors == null ? List.of(weights) : List.of(weights, factors);
  }

  /** Adds the pulls of these keys to a call, and returns the arrays that the call will fill. */
  public Parameters addPulls(Batch call, long[] keys, Missing missing) {
    Parameters into = Parameters.zeros(keys.length, settings.dim());
    call.pull(weights, withBias(keys), into.weights(), missing);
    if (factors != null) {
      call.pull(factors, keys, into.factors(), missing);
    }
    return into;
  }

  public void addPushes(
      Batch call, long[] keys, Parameters gradients, double weightRate, double factorRate) {
    call.lr(weightRate).push(weights, withBias(keys), gradients.weights());
    if (factors != null) {
      call.lr(factorRate).push(factors, keys, gradients.factors());
    }
  }

  private static long[] withBias(long[] keys) {
    long[] all = Arrays.copyOf(keys, keys.length + 1);
    all[keys.length] = BIAS_KEY;
    return all;
  }

  /** Reads every weight. */
  public Sparsity sparsity() {
    long all = 0;
    long nonzero = 0;
    for (Rows page : weights.scan()) {
      for (float weight : page.values()) {
        all++;
        nonzero += weight == 0 ? 0 : 1;
      }
    }
    return new Sparsity(all, nonzero);
  }
}
