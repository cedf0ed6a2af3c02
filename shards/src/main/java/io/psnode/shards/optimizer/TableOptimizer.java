package io.psnode.shards.optimizer;

import io.psnode.api.internal.TableDef;
import java.util.Map;
import java.util.TreeSet;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A table's optimizer: the rule of its kind, with the settings that all kinds share. */
public final class TableOptimizer {
  private record Kind(double defaultRate, Function<RuleSettings, UpdateRule> create) {}

  private static final Map<String, Kind> KINDS =
      Map.ofEntries(
          Map.entry("sgd", new Kind(1e-3, Sgd::new)),
          Map.entry("adagrad", new Kind(1e-2, Adagrad::new)),
          Map.entry("rowwise_adagrad", new Kind(1e-2, RowwiseAdagrad::new)),
          Map.entry("rmsprop", new Kind(1e-2, RmsProp::new)),
          Map.entry("adadelta", new Kind(1, Adadelta::new)),
          Map.entry("adam", new Kind(1e-3, Adam::plain)),
          Map.entry("adamw", new Kind(1e-3, Adam::decoupled)),
          Map.entry("sparse_adam", new Kind(1e-3, Adam::sparse)),
          Map.entry("adamax", new Kind(2e-3, Adamax::new)),
          Map.entry("ftrl", new Kind(1e-3, Ftrl::new)));

  private final UpdateRule rule;
  private final @Nullable PlainRule plain;
  private final double rate;
  private final float clipValue;
  private final double clipNorm;
  private final TableDef.Rule completed;

  /** Throws a refusal that names what is wrong with {@code declared}. */
  public TableOptimizer(TableDef.Rule declared) {
    RuleSettings settings = new RuleSettings("optimizer", declared);
    Kind kind = KINDS.get(declared.kind());
    if (kind == null) {
      throw settings.refusal("unknown; choose from " + new TreeSet<>(KINDS.keySet()));
    }
    rate = settings.nonNegative("lr", kind.defaultRate());
    clipValue = (float) settings.nonNegative("clip_value", 0);
    clipNorm = settings.nonNegative("clip_norm", 0);
    rule = kind.create().apply(settings);
    plain = clipValue > 0 || clipNorm > 0 ? null : rule.plain();
    completed = settings.completed();
  }

  public UpdateRule rule() {
    return rule;
  }

  /** The equivalent of {@link #step} that can run in place, if there is one. */
  public @Nullable PlainRule plain() {
    return plain;
  }

  public double rate() {
    return rate;
  }

  /** The declaration with every default spelled out. */
  public TableDef.Rule completed() {
    return completed;
  }

  public void step(RowBatch batch) {
    if (clipValue > 0) {
      clipValues(batch);
    }
    if (clipNorm > 0) {
      clipNorms(batch);
    }
    rule.apply(batch);
  }

  private void clipValues(RowBatch batch) {
    float[] g = batch.gradients;
    float limit = clipValue;
    for (int i = 0, size = batch.size(); i < size; i++) {
      g[i] = Math.max(-limit, Math.min(limit, g[i]));
    }
  }

  private void clipNorms(RowBatch batch) {
    for (int row = 0; row < batch.rows; row++) {
      double norm = Math.sqrt(batch.squaredGradientNorm(row));
      if (norm > clipNorm) {
        double scale = clipNorm / norm;
        for (int i = row * batch.dim; i < (row + 1) * batch.dim; i++) {
          batch.gradients[i] = (float) (batch.gradients[i] * scale);
        }
      }
    }
  }
}
