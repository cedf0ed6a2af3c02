package io.psnode.trainer.data;

import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Files whose every row has been checked, and that can be read again in any order. Thread-safe. */
public final class Dataset implements AutoCloseable {
  /** What is asked of the rows. */
  public enum Use {
    LABELLED,
    /** Labelled; bad rows are counted and left out. */
    SKIPPING_BAD_ROWS,
    /** For scoring: a label may be there, and is not read. */
    UNLABELLED
  }

  /** Hears how the first pass goes. */
  public interface Listener {
    /** Something that the user should know, such as a line that was passed over. */
    void note(String text);

    default void checked(long bytes, long totalBytes) {}
  }

  /**
   * What the first pass found.
   *
   * @param fingerprint differs, most likely, between different data
   */
  public record Summary(long rows, long badRows, double meanLabel, long fingerprint) {}

  private static final int ORDERED_BATCH_ENTRIES = 1 << 16;

  private final Sources sources;
  private final Schema schema;
  private final Use use;
  private final List<Block> blocks;
  private final Summary summary;

  private Dataset(Sources sources, Schema schema, Use use, Survey survey) {
    this.sources = sources;
    this.schema = schema;
    this.use = use;
    this.blocks = survey.blocks();
    this.summary = survey.summary();
  }

  /** Opens training data, whose first file decides the schema. */
  public static Dataset open(List<Path> paths, ReadOptions options, Use use, Listener listener) {
    return survey(paths, files -> Schemas.resolve(options, files), use, listener);
  }

  /** Opens data for a model that exists. */
  public static Dataset open(List<Path> paths, Schema schema, Use use, Listener listener) {
    return survey(paths, files -> schema, use, listener);
  }

  private static Dataset survey(
      List<Path> paths, Function<List<Source>, Schema> schemaOf, Use use, Listener listener) {
    Sources sources = Sources.open(paths);
    try {
      Schema schema = schemaOf.apply(sources.files());
      long total = sources.files().stream().mapToLong(file -> file.end() - file.start()).sum();
      long[] done = {0};
      Survey survey = new Survey(schema, use, listener::note);
      survey.read(
          sources.files(),
          bytes -> {
            done[0] += bytes;
            listener.checked(done[0], total);
          });
      survey.check(paths.stream().map(Path::toString).collect(Collectors.joining(", ")));
      return new Dataset(sources, schema, use, survey);
    } catch (RuntimeException e) {
      sources.close();
      throw e;
    }
  }

  public Schema schema() {
    return schema;
  }

  public Summary summary() {
    return summary;
  }

  /** Hands over all rows in the order of the files. */
  public void forEachBatch(Consumer<Examples> action) {
    Batcher batcher = new Batcher();
    Rows rows = new Rows(0);
    int entries = 0;
    for (int at = 0; at < blocks.size(); at++) {
      read(blocks.get(at), rows);
      entries += blocks.get(at).entries();
      if (entries >= ORDERED_BATCH_ENTRIES || at == blocks.size() - 1) {
        int[] order = IntStream.range(0, rows.count()).toArray();
        action.accept(batcher.gather(rows, order, 0, order.length));
        rows.clear();
        entries = 0;
      }
    }
  }

  List<Block> blocks() {
    return blocks;
  }

  /** Appends a block's rows. */
  void read(Block block, Rows rows) {
    Layout file = block.file();
    int before = rows.count();
    Findings findings = new Findings(file.source().path(), schema, use);
    Chunker chunks = file.chunks(block.from(), block.to(), block.line());
    for (Chunk chunk = chunks.next(); chunk != null; chunk = chunks.next()) {
      file.parse(chunk, rows, findings);
    }
    if (rows.count() - before != block.rows()) {
      throw BadInput.at(file.source().path(), block.line(), "the file changed while it was in use");
    }
  }

  @Override
  public void close() {
    sources.close();
  }
}
