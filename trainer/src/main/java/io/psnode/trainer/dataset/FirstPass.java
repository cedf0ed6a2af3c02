package io.psnode.trainer.dataset;

import io.psnode.trainer.feature.Labels;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.feature.Schema;
import io.psnode.trainer.format.FileLayout;
import io.psnode.trainer.format.ParseReport;
import io.psnode.trainer.format.ReadMode;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Chunker;
import io.psnode.trainer.source.TextFile;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;

/**
 * One pass over the files before a model is touched: it checks and counts every row, and builds the
 * index that a shuffle needs. Chunks are parsed side by side, and counted in order.
 */
final class FirstPass {
  private static final int MAX_THREADS = 8;

  private record Parsed(Chunk chunk, ParsedRows rows, ParseReport report) {}

  private final Schema schema;
  private final ReadMode mode;
  private final Consumer<String> notes;
  private final BlockIndex index = new BlockIndex();
  private final Map<String, Long> rowsByLabel = new LinkedHashMap<>();
  private long rows;
  private long badRows;
  private double labelSum;
  private long fingerprint;

  FirstPass(Schema schema, ReadMode mode, Consumer<String> notes) {
    this.schema = schema;
    this.mode = mode;
    this.notes = notes;
  }

  void read(List<TextFile> files, LongConsumer bytesRead) {
    int threads = Math.min(MAX_THREADS, Runtime.getRuntime().availableProcessors());
    ExecutorService pool = DaemonThreads.threads("ps-node-first-pass", threads);
    try {
      for (TextFile source : files) {
        FileLayout file = FileLayout.of(source, schema, mode != ReadMode.UNLABELLED, notes);
        Deque<CompletableFuture<Parsed>> open = new ArrayDeque<>();
        Chunker chunks = file.chunks(file.offset(), source.end(), file.line());
        for (Chunk next = chunks.next(); next != null; next = chunks.next()) {
          Chunk chunk = next;
          open.add(CompletableFuture.supplyAsync(() -> parse(file, chunk), pool));
          if (open.size() > 2 * threads) {
            count(file, DaemonThreads.await(open.remove()));
          }
          bytesRead.accept(chunk.text().length());
        }
        open.forEach(parsed -> count(file, DaemonThreads.await(parsed)));
        index.endBlock(source.end());
      }
    } finally {
      pool.shutdown();
    }
  }

  private Parsed parse(FileLayout file, Chunk chunk) {
    ParsedRows parsed = new ParsedRows(chunk.text().length() / 5);
    ParseReport report = new ParseReport(file.source().path(), schema, mode);
    file.parse(chunk, parsed, report);
    return new Parsed(chunk, parsed, report);
  }

  private void count(FileLayout file, Parsed parsed) {
    Chunk chunk = parsed.chunk();
    ParsedRows found = parsed.rows();
    for (int row = 0; row < found.count(); row++) {
      int line = found.line(row);
      int features = found.end(row) - found.start(row);
      index.addRow(
          file, chunk.offset() + chunk.lineStarts()[line], chunk.firstLine() + line, features);
      labelSum += found.label(row);
      long lastKey = features == 0 ? 0 : found.key(found.end(row) - 1);
      fingerprint = 31 * fingerprint + lastKey + features + Float.hashCode(found.label(row));
    }
    rows += found.count();
    for (ParseReport.Label label : parsed.report().labels()) {
      if (rowsByLabel.size() < ParseReport.MAX_LABELS || rowsByLabel.containsKey(label.text)) {
        rowsByLabel.merge(label.text, label.rows, Long::sum);
      }
    }
    long room = Math.max(0, ParseReport.MAX_SHOWN_BAD_ROWS - badRows);
    parsed.report().shownBadRows().stream().limit(room).forEach(notes);
    badRows += parsed.report().badRows();
  }

  /** Refuses data that no model can be trained or judged on. */
  void check(String name) {
    if (mode == ReadMode.UNLABELLED) {
      return;
    }
    if (rows == 0) {
      throw BadInput.of(
          name + " has no rows" + (badRows > 0 ? " but " + badRows + " bad ones" : ""));
    }
    if (schema.ratings()) {
      return;
    }
    String remedy = "; name the classes with --positive or --negative, which can be repeated";
    if (labelSum == 0 || labelSum == (double) rows) {
      String empty = labelSum == 0 ? "positive" : "negative";
      throw BadInput.of(name + " has no " + empty + " row. Its labels are " + labels() + remedy);
    }
    boolean named = !schema.positive().isEmpty() || !schema.negative().isEmpty();
    List<String> seen = Labels.canonical(List.copyOf(rowsByLabel.keySet()));
    if (!named && seen.containsAll(List.of("-1", "0"))) {
      throw BadInput.of(name + " has more than two labels: " + labels() + remedy);
    }
    if (named) {
      // One flag sends every other spelling to the other class, which should not go unseen.
      notes.accept(name + ": the labels are " + labels());
    }
  }

  private String labels() {
    return rowsByLabel.entrySet().stream()
            .map(
                label ->
                    "%s (%d %s)"
                        .formatted(
                            BadInput.quote(label.getKey()),
                            label.getValue(),
                            Labels.value(schema, label.getKey()) > 0 ? "positive" : "negative"))
            .collect(Collectors.joining(", "))
        + (rowsByLabel.size() < ParseReport.MAX_LABELS ? "" : " and more");
  }

  List<Block> blocks() {
    return index.blocks();
  }

  Dataset.Summary summary() {
    return new Dataset.Summary(rows, badRows, rows == 0 ? 0 : labelSum / rows, fingerprint);
  }
}
