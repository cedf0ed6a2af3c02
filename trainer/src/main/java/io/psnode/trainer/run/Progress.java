package io.psnode.trainer.run;

import java.io.PrintWriter;
import java.time.Duration;
import java.util.Locale;
import me.tongfei.progressbar.DelegatingProgressBarConsumer;
import me.tongfei.progressbar.ProgressBar;
import me.tongfei.progressbar.ProgressBarBuilder;
import me.tongfei.progressbar.ProgressState;
import org.jspecify.annotations.Nullable;

/**
 * Shows rate, loss and time left: as a bar on a terminal, and as a plain line now and then in a
 * log.
 */
public final class Progress implements TrainingListener, AutoCloseable {
  private static final int BAR_COLUMNS = 79;
  private static final Duration BAR_PERIOD = Duration.ofMillis(200);
  private static final Duration LOG_PERIOD = Duration.ofSeconds(5);
  private static final long SCALE = 100;

  private final PrintWriter out;
  private final boolean terminal;
  private final long periodNanos;

  private String phase = "";
  private @Nullable ProgressBar bar;
  private long phaseStartNanos;
  private long phaseStartPosition;
  private long shownNanos;
  private long rowsSinceShown;
  private double lossSinceShown;

  /** Draws a bar if this process has a terminal. */
  @SuppressWarnings("SystemConsoleNull") // Only Java 22 to 24 have a console without a terminal.
  public static Progress on(PrintWriter out) {
    boolean terminal = System.console() != null;
    return new Progress(out, terminal, terminal ? BAR_PERIOD : LOG_PERIOD);
  }

  Progress(PrintWriter out, boolean terminal, Duration period) {
    this.out = out;
    this.terminal = terminal;
    this.periodNanos = period.toNanos();
  }

  @Override
  public synchronized void note(String text) {
    String eraser = bar == null ? "" : "\r" + " ".repeat(BAR_COLUMNS) + "\r";
    out.println(eraser + text);
  }

  @Override
  public synchronized void checked(long bytes, long totalBytes) {
    if (isDue("checking", bytes)) {
      show(bytes, totalBytes, String.format(Locale.ROOT, "%,d MB", bytes / 1_000_000));
    }
  }

  @Override
  public synchronized void stepped(long step, long steps, int rows, double meanLoss) {
    boolean due = isDue("training", step);
    rowsSinceShown += rows;
    lossSinceShown += rows * meanLoss;
    if (due) {
      double rate = rowsSinceShown * 1e9 / (System.nanoTime() - shownNanos);
      double loss = lossSinceShown / Math.max(1, rowsSinceShown);
      show(step, steps, String.format(Locale.ROOT, "%,.0f rows/s, loss %.4f", rate, loss));
    }
  }

  private boolean isDue(String current, long position) {
    if (!current.equals(phase)) {
      close();
      phase = current;
      phaseStartNanos = System.nanoTime();
      phaseStartPosition = position;
      shownNanos = phaseStartNanos;
    }
    return position > phaseStartPosition && System.nanoTime() - shownNanos >= periodNanos;
  }

  private void show(long position, long total, String detail) {
    shownNanos = System.nanoTime();
    rowsSinceShown = 0;
    lossSinceShown = 0;
    double seconds = (shownNanos - phaseStartNanos) / 1e9;
    long left = (long) (seconds * Math.max(0, total - position) / (position - phaseStartPosition));
    String text = String.format(Locale.ROOT, "%s, %d:%02d left", detail, left / 60, left % 60);
    long percent = Math.min(SCALE, SCALE * position / total);
    if (!terminal) {
      out.println(phase + " " + percent + "%: " + text);
      return;
    }
    if (bar == null) {
      bar =
          new ProgressBarBuilder()
              .setTaskName(phase)
              .setInitialMax(SCALE)
              .setRenderer(Progress::render)
              .setUpdateIntervalMillis((int) BAR_PERIOD.toMillis())
              .continuousUpdate()
              .clearDisplayOnFinish()
              .setConsumer(new DelegatingProgressBarConsumer(this::redraw, BAR_COLUMNS))
              .build();
    }
    bar.setExtraMessage(text).stepTo(percent);
  }

  private void redraw(String line) {
    out.print("\r" + line);
    out.flush();
  }

  /** The library's own layout would leave no room for rate and loss in 80 columns. */
  private static String render(ProgressState state, int columns) {
    int filled = (int) (state.getNormalizedProgress() * 20);
    String line =
        String.format(
            Locale.ROOT,
            "%s %2d%% [%-20s] %s",
            state.getTaskName(),
            state.getCurrent(),
            "=".repeat(filled),
            state.getExtraMessage());
    return line + " ".repeat(Math.max(0, columns - line.length()));
  }

  /** Takes the bar off the screen. Any further progress starts a new one. */
  @Override
  public synchronized void close() {
    if (bar != null) {
      bar.close();
    }
    bar = null;
    phase = "";
  }
}
