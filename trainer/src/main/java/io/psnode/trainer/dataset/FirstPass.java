package io.psnode.trainer.dataset;

import io.psnode.api.PsException;
import io.psnode.api.internal.Keys;
import io.psnode.trainer.feature.ParsedRows;
import io.psnode.trainer.format.FileLayout;
import io.psnode.trainer.format.ParseReport;
import io.psnode.trainer.format.ReadPlan;
import io.psnode.trainer.number.EncodingFitter;
import io.psnode.trainer.number.NumberEncoder;
import io.psnode.trainer.number.NumberEncoding;
import io.psnode.trainer.number.NumberSample;
import io.psnode.trainer.source.BadInput;
import io.psnode.trainer.source.Chunk;
import io.psnode.trainer.source.Chunker;
import io.psnode.trainer.source.Quoting;
import io.psnode.trainer.source.TextFile;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One pass over the files before a model is touched: it checks and counts every row, samples their
 * numbers, and builds the index that a shuffle needs. Chunks are parsed side by side, and counted
 * in order.
 */
final class FirstPass {
  private static final int MAX_THREADS = 8;
  private static final int OPEN_CHARS_PER_THREAD = 512 << 10;
  private static final long HASH_MULTIPLIER = 0x9E3779B97F4A7C15L;

  private record Parsed(
      Chunk chunk, ParsedRows rows, ParseReport report, long[] rowHashes, long categories) {}

  private final ReadPlan plan;
  private final Dataset.Listener listener;
  private final Consumer<String> notes;
  private final @Nullable NumberSample sample;
  private final BlockIndex index = new BlockIndex();
  private final LabelCounts labels;

  private long rows;
  private long badRows;
  private long entries;
  private long categories;
  private int longestRow;
  private long fingerprint;
  private boolean weightedLabels;
  private double weightSum;
  private double labelSum;

  /** Squares are taken around the first label, or a large mean would drown a small deviation. */
  private double firstLabel;

  private double labelSquares;
  private long bytesRead;
  private @Nullable Chunker chunker;

  /** Where a row of empty cells was, which is ambiguous once a row with data follows. */
  private @Nullable String emptyRow;

  private FirstPass(
      ReadPlan plan, boolean training, Dataset.Listener listener, Consumer<String> notes) {
    this.plan = plan;
    this.listener = listener;
    this.notes = notes;
    this.sample = training ? new NumberSample() : null;
    this.labels = new LabelCounts(plan.schema());
  }

  /**
   * Spark writes a quote in a cell as {@code \"}, and the first may come long after the rows that
   * chose a file's dialect. So a pass that fails after one is tried again in Spark's way.
   */
  static FirstPass over(
      List<TextFile> files, ReadPlan plan, boolean training, Dataset.Listener listener) {
    Set<String> said = new HashSet<>();
    Consumer<String> notes =
        text -> {
          if (said.add(text)) {
            listener.note(text);
          }
        };
    FirstPass pass = new FirstPass(plan, training, listener, notes);
    try {
      return pass.read(files);
    } catch (PsException.Invalid failure) {
      if (plan.hints().quoting() != null
          || pass.chunker == null
          || !pass.chunker.sawEscapedQuote()) {
        throw failure;
      }
      try {
        return new FirstPass(plan.with(Quoting.BACKSLASH), training, listener, notes).read(files);
      } catch (PsException.Invalid again) {
        throw Objects.equals(failure.getMessage(), again.getMessage())
            ? failure
            : BadInput.of(
                failure.getMessage() + ". With --quotes backslash: " + again.getMessage());
      }
    }
  }

  private FirstPass read(List<TextFile> files) {
    long totalBytes = files.stream().mapToLong(file -> file.end() - file.start()).sum();
    int threads = Math.min(MAX_THREADS, Runtime.getRuntime().availableProcessors());
    ExecutorService pool = DaemonThreads.threads("ps-node-first-pass", threads);
    try {
      for (TextFile source : files) {
        chunker = null;
        FileLayout file = FileLayout.of(source, plan, notes);
        Deque<CompletableFuture<Parsed>> open = new ArrayDeque<>();
        long openChars = 0;
        Chunker chunks = file.chunks(file.offset(), source.end(), file.line());
        chunker = chunks;
        for (Chunk next = chunks.next(); next != null; next = chunks.next()) {
          Chunk chunk = next;
          open.add(CompletableFuture.supplyAsync(() -> parse(file, chunk), pool));
          openChars += chunk.text().length();
          while (openChars > (long) threads * OPEN_CHARS_PER_THREAD) {
            Parsed parsed = DaemonThreads.await(open.remove());
            openChars -= parsed.chunk().text().length();
            count(file, parsed);
          }
          bytesRead += chunk.text().length();
          listener.checked(bytesRead, totalBytes);
        }
        open.forEach(parsed -> count(file, DaemonThreads.await(parsed)));
        index.endBlock(source.end());
      }
    } finally {
      pool.shutdown();
    }
    return this;
  }

  private Parsed parse(FileLayout file, Chunk chunk) {
    ParsedRows parsed = new ParsedRows(Math.min(chunk.text().length() / 5, 1 << 16));
    ParseReport report = new ParseReport(file.source(), plan);
    file.parse(chunk, parsed, report);
    long[] hashes = new long[parsed.count()];
    long numbers = 0;
    for (int row = 0; row < hashes.length; row++) {
      long hash =
          (long) Float.hashCode(parsed.label(row)) << 32 ^ Float.hashCode(parsed.weight(row));
      for (int at = parsed.start(row), end = parsed.end(row); at < end; at++) {
        hash = Long.rotateLeft(hash * HASH_MULTIPLIER, 29) + parsed.key(at);
        if (Float.isNaN(parsed.value(at))) {
          hash =
              Long.rotateLeft(hash * HASH_MULTIPLIER, 29)
                  + Double.doubleToLongBits(parsed.rawNumber(at));
          numbers++;
        }
      }
      hashes[row] = hash;
    }
    return new Parsed(chunk, parsed, report, hashes, parsed.start(hashes.length) - numbers);
  }

  private void count(FileLayout file, Parsed parsed) {
    Chunk chunk = parsed.chunk();
    ParsedRows found = parsed.rows();
    ParseReport report = parsed.report();
    refuseEmptyRowAmongData(file, parsed);
    for (int row = 0; row < found.count(); row++) {
      int line = found.line(row);
      int features = found.end(row) - found.start(row);
      index.addRow(
          file, chunk.offset() + chunk.lineStarts()[line], chunk.firstLine() + line, features);
      entries += features;
      longestRow = Math.max(longestRow, features);
      fingerprint = Keys.hash(fingerprint + parsed.rowHashes()[row]);
      addLabel(found.label(row), found.weight(row));
      if (sample != null) {
        sample.offer(found, row);
      }
    }
    categories += parsed.categories();
    labels.add(report);
    weightedLabels |= report.hasWeightedLabels();
    long room = Math.max(0, ParseReport.MAX_SHOWN_BAD_ROWS - badRows);
    report.shownBadRows().stream().limit(room).forEach(notes);
    badRows += report.badRows();
  }

  private void addLabel(double label, double weight) {
    firstLabel = rows++ == 0 ? label : firstLabel;
    weightSum += weight;
    labelSum += weight * label;
    labelSquares += weight * (label - firstLabel) * (label - firstLabel);
  }

  /** Spreadsheets leave rows of empty cells below a table. Those shift no score, and are let be. */
  private void refuseEmptyRowAmongData(FileLayout file, Parsed parsed) {
    int count = parsed.rows().count();
    boolean dataFollows = emptyRow != null && count > 0;
    long line = parsed.report().firstEmptyLine();
    if (emptyRow == null && line > 0) {
      emptyRow = file.source().place(line);
      dataFollows = count > 0 && parsed.chunk().firstLine() + parsed.rows().line(count - 1) > line;
    }
    if (dataFollows) {
      throw BadInput.of(
          emptyRow
              + ": every cell is empty, so this may be a row or a gap; "
              + ParseReport.EMPTY_ROWS_REMEDY);
    }
  }

  /** Refuses data that no model can be trained or judged on. */
  void check(String name) {
    if (!plan.labelled()) {
      return;
    }
    if (rows == 0) {
      throw BadInput.of(
          name + " has no rows" + (badRows > 0 ? " but " + badRows + " bad ones" : ""));
    }
    if (weightSum == 0) {
      throw BadInput.of("every row of " + name + " has the weight 0");
    }
    if (weightedLabels) {
      notes.accept(name + ": a line that begins with a:b has the label a and the weight b");
    }
    if (!plan.schema().ratings()) {
      labels.check(name, labelSum / weightSum, notes);
    }
  }

  Dataset.Fit fit() {
    NumberSample numbers = Objects.requireNonNull(sample);
    NumberEncoding encoding =
        plan.schema().columns() == null
            ? EncodingFitter.forPairs(numbers, weightedLabels)
            : EncodingFitter.forTable(numbers, plan.encoder().inferredColumns());
    return new Dataset.Fit(
        encoding, (double) categories / rows + numbers.meanSquares(NumberEncoder.of(encoding)));
  }

  List<Block> blocks() {
    return index.blocks();
  }

  DataSummary summary() {
    double mean = weightSum == 0 ? 0 : labelSum / weightSum;
    double variance =
        weightSum == 0 ? 0 : labelSquares / weightSum - (mean - firstLabel) * (mean - firstLabel);
    return new DataSummary(
        rows,
        badRows,
        entries,
        longestRow,
        mean,
        Math.sqrt(Math.max(0, variance)),
        weightSum / Math.max(1, rows),
        fingerprint);
  }
}
