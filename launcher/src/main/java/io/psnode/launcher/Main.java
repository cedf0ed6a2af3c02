package io.psnode.launcher;

import io.psnode.launcher.cli.CommandFailure;
import io.psnode.launcher.node.NodeCommand;
import io.psnode.launcher.settings.UnknownVariables;
import io.psnode.launcher.storage.Locations;
import java.io.PrintWriter;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.security.Security;
import java.util.List;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.RunLast;
import picocli.CommandLine.UnmatchedArgumentException;

/** {@code java -jar ps-node.jar}: runs a node, or the command that the first argument names. */
public final class Main {
  private Main() {}

  public static void main(String[] args) {
    silenceUnsafeWarning();
    // Cache no DNS answers: a restarted container keeps its name and changes its address.
    Security.setProperty("networkaddress.cache.ttl", "0");
    Security.setProperty("networkaddress.cache.negative.ttl", "0");
    // Netty's leak detection takes a stack trace for one buffer in 128, which slows a server. Tests
    // that run nodes in their own JVM keep it.
    System.getProperties().putIfAbsent("io.netty.leakDetection.level", "disabled");
    // Its Flight Recorder events would load the recorder at every start.
    System.getProperties().putIfAbsent("io.netty.jfr.enabled", "false");
    // Netty would look for a MAC address for its channels' ids, and warn where there is none.
    System.getProperties().putIfAbsent("io.netty.machineId", "00:00:00:00:00:00");
    PrintWriter out = new PrintWriter(System.out, true, StandardCharsets.UTF_8);
    PrintWriter err = new PrintWriter(System.err, true, StandardCharsets.UTF_8);
    System.exit(run(out, err, args));
  }

  /** Returns the exit code. */
  public static int run(PrintWriter out, PrintWriter err, String... args) {
    CommandLine root = NodeCommand.create(System.getenv());
    commandsFor(args).forEach(root::addSubcommand);
    int code =
        root.setOut(out)
            .setErr(err)
            .registerConverter(Path.class, Locations::localPath)
            .setCaseInsensitiveEnumValuesAllowed(true)
            .setExpandAtFiles(false)
            .setUsageHelpWidth(100)
            .setUsageHelpLongOptionsMaxWidth(32)
            .setExecutionStrategy(Main::execute)
            .setParameterExceptionHandler(Main::badUsage)
            .setExecutionExceptionHandler(
                (failure, command, parsed) -> CommandFailure.report(failure, command.getErr()))
            .execute(args);
    out.flush();
    err.flush();
    return code;
  }

  /** Reading a command's annotations takes time, so only the one that was named is loaded. */
  private static List<Class<?>> commandsFor(String[] args) {
    List<String> words = List.of(args);
    List<Class<?>> named =
        Commands.ALL.stream()
            .filter(type -> words.contains(type.getAnnotation(Command.class).name()))
            .toList();
    boolean startsNode =
        !words.isEmpty()
            && words.get(0).startsWith("-")
            && !words.contains("--help")
            && !words.contains("-h");
    return named.isEmpty() && !startsNode ? Commands.ALL : named;
  }

  private static int execute(ParseResult parsed) {
    // Flags before a command's name are parsed as flags of a node, and the command would silently
    // ignore them.
    if (parsed.hasSubcommand()
        && !parsed.matchedOptions().isEmpty()
        && !parsed.isUsageHelpRequested()) {
      CommandSpec command = parsed.subcommand().commandSpec();
      throw new ParameterException(
          command.commandLine(),
          "flags come after the command: %s %s ..."
              .formatted(command.qualifiedName(), parsed.matchedOptions().get(0).longestName()));
    }
    PrintWriter err = parsed.commandSpec().commandLine().getErr();
    UnknownVariables.in(System.getenv()).forEach(line -> err.println("ps-node: " + line));
    return new RunLast().execute(parsed);
  }

  private static int badUsage(ParameterException failure, String[] args) {
    CommandLine command = failure.getCommandLine();
    command.getErr().println("ps-node: " + failure.getMessage());
    UnmatchedArgumentException.printSuggestions(failure, command.getErr());
    command.getErr().println("See '" + command.getCommandSpec().qualifiedName() + " --help'.");
    return CommandFailure.BAD_USAGE;
  }

  /**
   * Java 24 and later warn once about sun.misc.Unsafe, which Pekko, Aeron and the row storage need
   * while Java 17 is supported. Only a JVM flag turns that off, a manifest cannot hold flags, and
   * Java 17 rejects that one. So the warning is marked as given.
   */
  private static void silenceUnsafeWarning() {
    try {
      Method markGiven =
          Class.forName("sun.misc.Unsafe").getDeclaredMethod("trySetMemoryAccessWarned");
      markGiven.setAccessible(true);
      markGiven.invoke(null);
    } catch (ReflectiveOperationException e) {
      // This Java has no such warning.
    }
  }
}
