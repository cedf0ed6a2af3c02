package io.psnode.launcher.cli;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.encoder.PatternLayoutEncoder;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.ConsoleAppender;
import ch.qos.logback.core.spi.ContextAwareBase;
import java.nio.charset.StandardCharsets;
import org.slf4j.LoggerFactory;

/**
 * Sends logs to standard error. Logback finds this class as a service; set up in code, it starts
 * without loading an XML parser. {@code -Dlogback.configurationFile} replaces it.
 */
public final class Logging extends ContextAwareBase implements Configurator {
  /** Control characters are blanked, so that no name or label can forge a line. */
  private static final String PATTERN =
      "%d{yyyy-MM-dd HH:mm:ss.SSS} %-5level %replace(%msg){'\\p{Cntrl}', ' '}%n";

  private static final String OURS = "io.psnode";

  /** Artery warns of every refused connection, once a second for as long as a node is away. */
  private static final String RECONNECTS = "org.apache.pekko.stream";

  @Override
  public ExecutionStatus configure(LoggerContext context) {
    if (System.getProperty("logback.configurationFile") != null) {
      return ExecutionStatus.INVOKE_NEXT_IF_ANY;
    }
    PatternLayoutEncoder encoder = new PatternLayoutEncoder();
    encoder.setContext(context);
    encoder.setPattern(PATTERN);
    encoder.setCharset(StandardCharsets.UTF_8);
    encoder.start();
    ConsoleAppender<ILoggingEvent> console = new ConsoleAppender<>();
    console.setContext(context);
    console.setTarget("System.err");
    console.setEncoder(encoder);
    console.start();
    Logger root = context.getLogger(Logger.ROOT_LOGGER_NAME);
    root.addAppender(console);
    root.setLevel(Level.WARN);
    context.getLogger(OURS).setLevel(Level.INFO);
    context.getLogger(RECONNECTS).setLevel(Level.ERROR);
    return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
  }

  /** Applies {@code --log-level}. Debug also lets through what Pekko says of membership. */
  public static void setLevel(String name) {
    Level level = Level.toLevel(name);
    logger(OURS).setLevel(level);
    if (level.equals(Level.DEBUG)) {
      logger("org.apache.pekko").setLevel(Level.DEBUG);
      logger(RECONNECTS).setLevel(Level.INFO);
    } else if (level.equals(Level.ERROR)) {
      logger(Logger.ROOT_LOGGER_NAME).setLevel(level);
    }
  }

  /**
   * Hides the routine messages of a server that runs inside a command, such as its start and stop.
   */
  public static void quietenNodes() {
    logger("io.psnode.actors").setLevel(Level.ERROR);
    logger("io.psnode.cluster").setLevel(Level.WARN);
    logger("org.apache.pekko").setLevel(Level.ERROR);
  }

  private static Logger logger(String name) {
    return (Logger) LoggerFactory.getLogger(name);
  }
}
