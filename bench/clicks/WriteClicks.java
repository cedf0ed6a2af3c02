import io.psnode.trainer.synthetic.ClickLog;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;

/**
 * Writes NAME.tsv in the form of Criteo's logs, and NAME.vw with the same features for Vowpal
 * Wabbit. Usage: {@code java -cp ps-node.jar WriteClicks.java NAME ROWS}.
 */
public final class WriteClicks {
  private static final int PART_ROWS = 25_000;
  private static final int PARTS_AT_ONCE = 8;
  private static final int COUNTS = 13;

  private record Part(String criteo, String wabbit) {}

  private WriteClicks() {}

  public static void main(String[] args) throws IOException {
    long rows = Long.parseLong(args[1]);
    long parts = (rows + PART_ROWS - 1) / PART_ROWS;
    try (Writer criteo = Files.newBufferedWriter(Path.of(args[0] + ".tsv"));
        Writer wabbit = Files.newBufferedWriter(Path.of(args[0] + ".vw"))) {
      for (long first = 0; first < parts; first += PARTS_AT_ONCE) {
        List<Part> made =
            LongStream.range(first, Math.min(parts, first + PARTS_AT_ONCE))
                .parallel()
                .mapToObj(part -> part(Math.min(PART_ROWS, rows - part * PART_ROWS), part))
                .toList();
        for (Part part : made) {
          criteo.write(part.criteo());
          wabbit.write(part.wabbit());
        }
      }
    }
  }

  private static Part part(long rows, long seed) {
    StringWriter criteo = new StringWriter();
    try {
      ClickLog.write(criteo, rows, seed);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    StringBuilder wabbit = new StringBuilder();
    criteo.toString().lines().forEach(line -> translate(line.split("\t"), wabbit));
    return new Part(criteo.toString(), wabbit.toString());
  }

  /** Counts are bucketed here, so Vowpal Wabbit is spared work that ps-node does as it reads. */
  private static void translate(String[] cells, StringBuilder out) {
    out.append(cells[0].equals("1") ? "1 |" : "-1 |");
    for (int column = 1; column < cells.length; column++) {
      String cell = cells[column];
      if (!cell.isEmpty()) {
        out.append(' ').append(column).append('=');
        int count = column <= COUNTS ? Integer.parseInt(cell) : 0;
        if (count > 2) {
          double log = Math.log(count);
          out.append('b').append((int) (log * log));
        } else {
          out.append(cell);
        }
      }
    }
    out.append('\n');
  }
}
