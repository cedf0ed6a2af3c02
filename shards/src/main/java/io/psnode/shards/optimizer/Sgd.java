package io.psnode.shards.optimizer;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Stochastic gradient descent, with optional momentum. */
final class Sgd implements UpdateRule {
  private final float momentum;
  private final boolean nesterov;
  private final float weightDecay;

  Sgd(RuleSettings settings) {
    momentum = (float) settings.nonNegative("momentum", 0);
    nesterov = settings.flag("nesterov");
    weightDecay = (float) settings.nonNegative("weight_decay", 0);
    settings.require(!nesterov || momentum > 0, "nesterov needs a momentum above 0");
  }

  @Override
  public List<String> stateNames() {
    return vectors() == 0 ? List.of() : List.of("momentum_buffer");
  }

  @Override
  public int vectors() {
    return momentum > 0 ? 1 : 0;
  }

  @Override
  public boolean staysFinite() {
    return momentum == 0 && weightDecay == 0;
  }

  @Override
  public @Nullable PlainRule plain() {
    return staysFinite() ? new PlainRule.Sgd() : null;
  }

  @Override
  public void apply(RowBatch batch) {
    batch.addWeightDecay(weightDecay);
    float[] direction = momentum > 0 ? accelerate(batch) : batch.gradients;
    float[] w = batch.weights;
    float rate = (float) batch.rate;
    for (int i = 0, size = batch.size(); i < size; i++) {
      w[i] -= rate * direction[i];
    }
  }

  private float[] accelerate(RowBatch batch) {
    float[] g = batch.gradients;
    float[] velocity = batch.vectors[0];
    int size = batch.size();
    for (int i = 0; i < size; i++) {
      velocity[i] = momentum * velocity[i] + g[i];
    }
    if (!nesterov) {
      return velocity;
    }
    for (int i = 0; i < size; i++) {
      g[i] += momentum * velocity[i];
    }
    return g;
  }
}
