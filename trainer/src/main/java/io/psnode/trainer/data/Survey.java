package io.psnode.trainer.data;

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
final class Survey {
  private static final int MAX_THREADS = 8;

  private record Parsed(Chunk chunk, Rows rows, Findings findings) {}

  private final Schema schema;
  private final Dataset.Use use;
  private final Consumer<String> notes;
  private final BlockIndex index = new BlockIndex();
  private final Map<String, Long> rowsByLabel = new LinkedHashMap<>();
  private long rows;
  private long badRows;
  private double labelSum;
  private long fingerprint;

  Survey(Schema schema, Dataset.Use use, Consumer<String> notes) {
    this.schema = schema;
    this.use = use;
    this.notes = notes;
  }

  void read(List<Source> files, LongConsumer bytesRead) {
    int threads = Math.min(MAX_THREADS, Runtime.getRuntime().availableProcessors());
    ExecutorService pool = Background.threads("ps-node-survey", threads);
    try {
      for (Source source : files) {
        Layout file = Layout.of(source, schema, use != Dataset.Use.UNLABELLED, notes);
        Deque<CompletableFuture<Parsed>> open = new ArrayDeque<>();
        Chunker chunks = file.chunks(file.offset(), source.end(), file.line());
        for (Chunk next = chunks.next(); next != null; next = chunks.next()) {
          Chunk chunk = next;
          open.add(CompletableFuture.supplyAsync(() -> parse(file, chunk), pool));
          if (open.size() > 2 * threads) {
            count(file, Background.await(open.remove()));
          }
          bytesRead.accept(chunk.text().length());
        }
        open.forEach(parsed -> count(file, Background.await(parsed)));
        index.endBlock(source.end());
      }
    } finally {
      pool.shutdown();
    }
  }

  private Parsed parse(Layout file, Chunk chunk) {
    Rows parsed = new Rows(chunk.text().length() / 5);
    Findings findings = new Findings(file.source().path(), schema, use);
    file.parse(chunk, parsed, findings);
    return new Parsed(chunk, parsed, findings);
  }

  private void count(Layout file, Parsed parsed) {
    Chunk chunk = parsed.chunk();
    Rows found = parsed.rows();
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
    for (Findings.Label label : parsed.findings().labels()) {
      if (rowsByLabel.size() < Findings.MAX_LABELS || rowsByLabel.containsKey(label.text)) {
        rowsByLabel.merge(label.text, label.rows, Long::sum);
      }
    }
    long room = Math.max(0, Findings.MAX_SHOWN_BAD_ROWS - badRows);
    parsed.findings().shownBadRows().stream().limit(room).forEach(notes);
    badRows += parsed.findings().badRows();
  }

  /** Refuses data that no model can be trained or judged on. */
  void check(String name) {
    if (use == Dataset.Use.UNLABELLED) {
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
        + (rowsByLabel.size() < Findings.MAX_LABELS ? "" : " and more");
  }

  List<Block> blocks() {
    return index.blocks();
  }

  Dataset.Summary summary() {
    return new Dataset.Summary(rows, badRows, rows == 0 ? 0 : labelSum / rows, fingerprint);
  }
}
