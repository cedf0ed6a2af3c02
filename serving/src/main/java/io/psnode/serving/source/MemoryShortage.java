package io.psnode.serving.source;

import io.psnode.serving.table.WeightType;
import java.util.Locale;

/** The tables need more than the replica's memory budget. The message gives both sizes. */
public final class MemoryShortage extends RuntimeException {
  MemoryShortage(long neededBytes, long budgetBytes, WeightType type) {
    super(
        String.format(
            Locale.ROOT,
            "needs %s %.1f MiB for its tables as %s, and its --memory is %.1f MiB. Raise that, or"
                + " choose fewer --tables or a narrower --dtype",
            neededBytes > budgetBytes ? "about" : "more than",
            Math.max(neededBytes, budgetBytes) / 0x1p20,
            type.label(),
            budgetBytes / 0x1p20),
        null,
        false,
        false);
  }
}
