package io.psnode.trainer.dataset;

import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.format.FileLayout;
import io.psnode.trainer.format.ParseReport;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.format.ReadOptions;
import io.psnode.trainer.format.SchemaResolver;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Chunker;
import io.psnode.trainer.source.InputFiles;
import io.psnode.trainer.source.TextFile;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Files whose every row has been checked, and that can be read again in any order. Thread-safe. */
public final class Dataset implements AutoCloseable {
  /** Receives the first pass's progress. */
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

  private final InputFiles sources;
  private final Schema schema;
  private final ReadMode mode;
  private final List<Block> blocks;
  private final Summary summary;

  private Dataset(InputFiles sources, Schema schema, ReadMode mode, FirstPass firstPass) {
    this.sources = sources;
    this.schema = schema;
    this.mode = mode;
    this.blocks = firstPass.blocks();
    this.summary = firstPass.summary();
  }

  /** Opens training data, whose first file decides the schema. */
  public static Dataset open(
      List<Path> paths, ReadOptions options, ReadMode mode, Listener listener) {
    return firstPass(paths, files -> SchemaResolver.resolve(options, files), mode, listener);
  }

  /** Opens data for a model that exists. */
  public static Dataset open(List<Path> paths, Schema schema, ReadMode mode, Listener listener) {
    return firstPass(paths, files -> schema, mode, listener);
  }

  private static Dataset firstPass(
      List<Path> paths,
      Function<List<TextFile>, Schema> schemaOf,
      ReadMode mode,
      Listener listener) {
    InputFiles sources = InputFiles.open(paths);
    try {
      Schema schema = schemaOf.apply(sources.files());
      long total = sources.files().stream().mapToLong(file -> file.end() - file.start()).sum();
      long[] done = {0};
      FirstPass firstPass = new FirstPass(schema, mode, listener::note);
      firstPass.read(
          sources.files(),
          bytes -> {
            done[0] += bytes;
            listener.checked(done[0], total);
          });
      firstPass.check(paths.stream().map(Path::toString).collect(Collectors.joining(", ")));
      return new Dataset(sources, schema, mode, firstPass);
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
  public void forEachBatch(Consumer<MiniBatch> action) {
    Batcher batcher = new Batcher();
    ParsedRows rows = new ParsedRows(0);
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

  public List<Block> blocks() {
    return blocks;
  }

  /** Appends a block's rows. */
  public void read(Block block, ParsedRows rows) {
    FileLayout file = block.file();
    int before = rows.count();
    ParseReport report = new ParseReport(file.source().path(), schema, mode);
    Chunker chunks = file.chunks(block.from(), block.to(), block.line());
    for (Chunk chunk = chunks.next(); chunk != null; chunk = chunks.next()) {
      file.parse(chunk, rows, report);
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
