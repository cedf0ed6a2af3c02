package io.psnode.trainer.format;

import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.number.NumberEncoder;
import io.psnode.trainer.number.NumberEncoding;
import io.psnode.trainer.source.Quoting;
import io.psnode.trainer.source.TextFile;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * All that decides how files become rows.
 *
 * @param userAndItem whether a labelled row must have both of its features
 * @param weightsOptional whether a table may lack the column of weights, as a test file may
 * @param weightedLabels whether the model's LibSVM rows began with {@code label:weight}
 */
public record ReadPlan(
    Schema schema,
    ReadMode mode,
    ReadHints hints,
    NumberEncoder encoder,
    boolean userAndItem,
    boolean weightsOptional,
    boolean weightedLabels) {

  /** For training files. Their numbers stay raw, since the first pass finds the encoding. */
  public static ReadPlan forTraining(ReadOptions options, ReadMode mode, List<TextFile> files) {
    SchemaResolver resolver = new SchemaResolver(options, files);
    Schema schema = resolver.schema();
    NumberEncoder raw = NumberEncoder.raw(resolver.inferredColumns(schema));
    return new ReadPlan(schema, mode, options.hints, raw, options.userAndItem, false, false);
  }

  /** For files that a model scores. */
  public static ReadPlan forScoring(
      Schema schema, @Nullable NumberEncoding encoding, ReadMode mode, ReadHints hints) {
    boolean weighted = encoding != null && encoding.weightedLabels();
    return new ReadPlan(schema, mode, hints, NumberEncoder.of(encoding), false, true, weighted);
  }

  public boolean labelled() {
    return mode != ReadMode.UNLABELLED;
  }

  /** The plan for the test files of these training files. */
  public ReadPlan forTesting() {
    return new ReadPlan(schema, mode, hints, encoder, userAndItem, true, weightedLabels);
  }

  public ReadPlan with(NumberEncoder other) {
    return new ReadPlan(schema, mode, hints, other, userAndItem, weightsOptional, weightedLabels);
  }

  public ReadPlan with(Quoting quoting) {
    return new ReadPlan(
        schema, mode, hints.with(quoting), encoder, userAndItem, weightsOptional, weightedLabels);
  }
}
