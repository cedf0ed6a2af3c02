package io.psnode.launcher.node;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps HotSpot's optimizing compiler off the code that only loads classes, reads settings or
 * carries control messages. Left alone, it spends a third of a start's processor time there, on
 * code that is cold a moment later. Such code still gets the quick compiler, and is still inlined
 * into the methods that serve rows.
 */
final class CompilerDirectives {
  private static final Logger LOG = LoggerFactory.getLogger(CompilerDirectives.class);

  /** Prefixes of class names. */
  private static final List<String> NOT_WORTH_OPTIMIZING =
      List.of(
          "com/typesafe/config/",
          "java/io/DataInputStream",
          "java/lang/AbstractStringBuilder",
          "java/lang/Class",
          "java/lang/String",
          "java/lang/invoke/InnerClassLambdaMetafactory",
          "java/lang/invoke/InvokerBytecodeGenerator",
          "java/lang/invoke/MemberName",
          "java/lang/invoke/MethodHandleNatives",
          "java/lang/invoke/MethodHandles",
          "java/lang/invoke/MethodType",
          "java/net/URL",
          "java/util/jar/",
          "java/util/zip/Inflater",
          "java/util/zip/Zip",
          "jdk/internal/classfile/",
          "jdk/internal/loader/",
          "jdk/internal/org/objectweb/asm/",
          "org/apache/pekko/cluster/",
          "org/apache/pekko/remote/",
          "org/apache/pekko/stream/",
          "sun/invoke/",
          "sun/net/www/",
          "sun/reflect/");

  private CompilerDirectives() {}

  /**
   * Does what {@code jcmd PID Compiler.directives_add} would. Where that fails, a start is slower.
   */
  static void install() {
    String patterns =
        NOT_WORTH_OPTIMIZING.stream().collect(Collectors.joining("*.*\",\"", "[\"", "*.*\"]"));
    try {
      Path file = Files.createTempFile("ps-node-", ".json");
      try {
        Files.writeString(file, "[{match: " + patterns + ", c2: {Exclude: true}}]");
        LOG.debug("{}", diagnosticCommand("Compiler.directives_add \"" + file + "\"").strip());
      } finally {
        Files.delete(file);
      }
    } catch (IOException | ReflectiveOperationException | RuntimeException | LinkageError failed) {
      LOG.debug("The compiler takes no directives: {}", failed.toString());
    }
  }

  /**
   * The public way to these commands starts the MBean server, which takes much of the time that is
   * to be saved. So the jar's manifest opens the class behind it.
   */
  private static String diagnosticCommand(String line) throws ReflectiveOperationException {
    ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class); // Loads the native library.
    Class<?> commands = Class.forName("com.sun.management.internal.DiagnosticCommandImpl");
    Method instance = commands.getDeclaredMethod("getDiagnosticCommandMBean");
    Method execute = commands.getDeclaredMethod("executeDiagnosticCommand", String.class);
    instance.setAccessible(true);
    execute.setAccessible(true);
    return String.valueOf(execute.invoke(instance.invoke(null), line));
  }
}
