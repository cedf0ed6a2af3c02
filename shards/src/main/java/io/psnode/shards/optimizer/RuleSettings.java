package io.psnode.shards.optimizer;

import io.psnode.api.internal.ErrorCode;
import io.psnode.api.internal.Refusal;
import io.psnode.api.internal.TableDef;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;

/** Hands a rule its settings, checks each, and notes the defaults that were filled in. */
final class RuleSettings {
  private final String owner;
  private final TableDef.Rule declared;
  private final Map<String, Double> used = new TreeMap<>();

  RuleSettings(String what, TableDef.Rule declared) {
    this.owner = what + " " + declared.kind();
    this.declared = declared;
  }

  double number(String name, double fallback) {
    double value = declared.settings().getOrDefault(name, fallback);
    requireThat(Float.isFinite((float) value), name, value, "fit a float32");
    used.put(name, value);
    return value;
  }

  double nonNegative(String name, double fallback) {
    double value = number(name, fallback);
    requireThat(value >= 0, name, value, "be 0 or more");
    return value;
  }

  /** A decay rate, from 0 up to but not including 1. */
  double fraction(String name, double fallback) {
    double value = nonNegative(name, fallback);
    requireThat(value < 1, name, value, "be less than 1");
    return value;
  }

  boolean flag(String name) {
    double value = number(name, 0);
    requireThat(value == 0 || value == 1, name, value, "be 0 or 1");
    return value == 1;
  }

  /**
   * Builds the message only on failure, since every shard parses the settings during a table's
   * first call.
   */
  private void requireThat(boolean condition, String name, double value, String demand) {
    if (!condition) {
      throw refusal(name + " is " + value + "; it must " + demand);
    }
  }

  void require(boolean condition, String complaint) {
    if (!condition) {
      throw refusal(complaint);
    }
  }

  Refusal refusal(String complaint) {
    return ErrorCode.INVALID.refusal(owner + ": " + complaint);
  }

  /** The rule with every default spelled out. Refuses settings that the rule never asked for. */
  TableDef.Rule completed() {
    for (String name : declared.settings().keySet()) {
      if (!used.containsKey(name)) {
        throw refusal("no setting is called " + name + "; it has " + used.keySet());
      }
    }
    return new TableDef.Rule(declared.kind(), Collections.unmodifiableMap(used));
  }
}
