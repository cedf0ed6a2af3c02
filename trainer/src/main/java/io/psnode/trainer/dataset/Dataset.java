package io.psnode.trainer.dataset;

import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.format.FileLayout;
import io.psnode.trainer.format.ParseReport;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.format.ReadPlan;
import io.psnode.trainer.number.NumberEncoder;
import io.psnode.trainer.number.NumberEncoding;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Chunker;
import io.psnode.trainer.source.InputFiles;
import io.psnode.trainer.source.TextFile;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongPredicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Files whose every row has been checked, and that can be read again in any order. Thread-safe.
 *
 * <p>A <em>view</em> reads the same files with another encoding, or only some of their rows. It
 * needs no closing, and lasts as long as the data set that it came from.
 */
public final class Dataset implements AutoCloseable {
  /** Receives the first pass's progress. */
  public interface Listener {
    /** Something that the user should know, such as a line that was passed over. */
    void note(String text);

    default void checked(long bytes, long totalBytes) {}
  }

  /**
   * What training files show about their numbers.
   *
   * @param meanSquares the mean over rows of the sum of their features' squared values
   */
  public record Fit(NumberEncoding encoding, double meanSquares) {}

  private static final int ORDERED_BATCH_ENTRIES = 1 << 16;

  private final InputFiles files;
  private final ReadPlan plan;
  private final List<Block> blocks;
  private final DataSummary summary;
  private final @Nullable Fit fit;

  /** Picks rows by their number in all the files; null for all. */
  private final @Nullable LongPredicate selection;

  private final int[] selectedInBlock;

  private Dataset(
      InputFiles files,
      ReadPlan plan,
      List<Block> blocks,
      DataSummary summary,
      @Nullable Fit fit,
      @Nullable LongPredicate selection) {
    this.files = files;
    this.plan = plan;
    this.blocks = blocks;
    this.summary = summary;
    this.fit = fit;
    this.selection = selection;
    this.selectedInBlock = blocks.stream().mapToInt(block -> selected(block, selection)).toArray();
  }

  private static int selected(Block block, @Nullable LongPredicate selection) {
    return selection == null
        ? block.rows()
        : (int)
            LongStream.range(block.firstRow(), block.firstRow() + block.rows())
                .filter(selection)
                .count();
  }

  /** Opens training data, whose first file decides the schema, and fits its numbers' encoding. */
  public static Dataset open(
      List<Path> paths, ReadOptions options, ReadMode mode, Listener listener) {
    return open(paths, files -> ReadPlan.forTraining(options, mode, files), true, listener);
  }

  /** Opens data for a model that exists. */
  public static Dataset open(List<Path> paths, ReadPlan plan, Listener listener) {
    return open(paths, files -> plan, false, listener);
  }

  /** Opens files that are read as these training files are. */
  public Dataset openTest(List<Path> paths, Listener listener) {
    return open(paths, plan.forTesting(), listener);
  }

  private static Dataset open(
      List<Path> paths,
      Function<List<TextFile>, ReadPlan> planOf,
      boolean training,
      Listener listener) {
    InputFiles files = InputFiles.open(paths);
    try {
      ReadPlan plan = planOf.apply(files.files());
      FirstPass pass = FirstPass.over(files.files(), plan, training, listener);
      pass.check(paths.stream().map(Path::toString).collect(Collectors.joining(", ")));
      Fit fit = training ? pass.fit() : null;
      ReadPlan fitted = fit == null ? plan : plan.with(NumberEncoder.of(fit.encoding()));
      return new Dataset(files, fitted, pass.blocks(), pass.summary(), fit, null);
    } catch (RuntimeException e) {
      files.close();
      throw e;
    }
  }

  /** A view that encodes numbers as a stored model does. */
  public Dataset encodedBy(NumberEncoder encoder) {
    return new Dataset(files, plan.with(encoder), blocks, summary, fit, selection);
  }

  /** A view of the rows whose number in all the files, from 0, passes a test. */
  public Dataset select(LongPredicate rows) {
    return new Dataset(files, plan, blocks, summary, fit, rows);
  }

  public Schema schema() {
    return plan.schema();
  }

  /** Of all rows, also in a view of some. */
  public DataSummary summary() {
    return summary;
  }

  public Fit fit() {
    return Objects.requireNonNull(fit, "only training data is fitted");
  }

  /** The rows of this view. */
  public long rows() {
    return IntStream.of(selectedInBlock).asLongStream().sum();
  }

  /** About how many features and rows this view holds together. */
  public long entries() {
    return IntStream.range(0, blocks()).mapToLong(this::entriesIn).sum();
  }

  public int blocks() {
    return blocks.size();
  }

  public int rowsIn(int block) {
    return selectedInBlock[block];
  }

  private long entriesIn(int block) {
    return (long) blocks.get(block).entries() * rowsIn(block) / blocks.get(block).rows();
  }

  /** Hands over all rows in the order of the files. */
  public void forEachBatch(Consumer<MiniBatch> action) {
    Batcher batcher = new Batcher();
    ParsedRows rows = new ParsedRows(0);
    long entries = 0;
    for (int at = 0; at < blocks(); at++) {
      read(at, rows);
      entries += entriesIn(at);
      if (rows.count() > 0 && (entries >= ORDERED_BATCH_ENTRIES || at == blocks() - 1)) {
        int[] order = IntStream.range(0, rows.count()).toArray();
        action.accept(batcher.gather(rows, order, 0, order.length));
        rows.clear();
        entries = 0;
      }
    }
  }

  /** Appends a block's rows. */
  public void read(int index, ParsedRows rows) {
    if (rowsIn(index) == 0) {
      return;
    }
    Block block = blocks.get(index);
    FileLayout file = block.file();
    int before = rows.count();
    ParseReport report = new ParseReport(file.source(), plan);
    Chunker chunks = file.chunks(block.from(), block.to(), block.line());
    for (Chunk chunk = chunks.next(); chunk != null; chunk = chunks.next()) {
      file.parse(chunk, rows, report);
    }
    if (rows.count() - before != block.rows()) {
      throw BadInput.at(file.source(), block.line(), "the file changed while it was in use");
    }
    LongPredicate wanted = selection;
    if (wanted != null) {
      rows.retain(before, row -> wanted.test(block.firstRow() + row - before));
    }
  }

  @Override
  public void close() {
    files.close();
  }
}
