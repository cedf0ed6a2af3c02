package io.psnode.launcher.storage;

import io.psnode.shards.storage.Location;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationTargetException;
import java.net.MalformedURLException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * Loads Hadoop's client from the machine's installation, whose version and settings match its
 * cluster. It sees none of the jar's libraries, among which are a few Hadoop classes for Parquet,
 * and it loads {@code HdfsLocation} anew, so that this links against the installation.
 */
final class HadoopInstallation extends URLClassLoader {
  private static final String ADAPTER = "io.psnode.launcher.storage.HdfsLocation";
  private static final ClassLoader OURS = HadoopInstallation.class.getClassLoader();
  private static final List<String> UNDER_HOME =
      List.of(
          "etc/hadoop",
          "share/hadoop/common/*",
          "share/hadoop/common/lib/*",
          "share/hadoop/hdfs/*",
          "share/hadoop/hdfs/lib/*",
          "share/hadoop/client/*");

  private HadoopInstallation(URL[] classPath) {
    super("hadoop", classPath, getPlatformClassLoader());
  }

  static HadoopInstallation find(Map<String, String> environment) {
    List<String> entries = new ArrayList<>();
    for (String variable : List.of("HADOOP_CONF_DIR", "HADOOP_CLASSPATH")) {
      entries.addAll(List.of(environment.getOrDefault(variable, "").split(File.pathSeparator, -1)));
    }
    String home = environment.getOrDefault("HADOOP_HOME", "");
    if (!home.isEmpty()) {
      UNDER_HOME.forEach(entry -> entries.add(home + "/" + entry));
    }
    return new HadoopInstallation(
        entries.stream()
            .filter(entry -> !entry.isBlank())
            .flatMap(entry -> expand(new File(entry.strip())).stream())
            .map(HadoopInstallation::urlOf)
            .toArray(URL[]::new));
  }

  /** As in Java's class path, a star stands for the jars of a folder. */
  private static List<File> expand(File entry) {
    if (!entry.getName().equals("*")) {
      return List.of(entry);
    }
    File[] jars =
        entry.getAbsoluteFile().getParentFile().listFiles((folder, name) -> name.endsWith(".jar"));
    return jars == null ? List.of() : Arrays.stream(jars).sorted().toList();
  }

  private static URL urlOf(File file) {
    try {
      return file.toURI().toURL();
    } catch (MalformedURLException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Throws {@link IllegalArgumentException}, with what the address must be as the message. */
  Location open(String fileSystem, String path) {
    try {
      loadClass("org.apache.hadoop.hdfs.DistributedFileSystem");
      return (Location)
          loadClass(ADAPTER)
              .getMethod("of", String.class, String.class)
              .invoke(null, fileSystem, path);
    } catch (ReflectiveOperationException | LinkageError e) {
      Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
      if (cause instanceof IllegalArgumentException wrong) {
        throw new IllegalArgumentException("hdfs://NAMENODE/PATH (" + wrong.getMessage() + ")", e);
      }
      throw new IllegalArgumentException(
          "given with Hadoop's client: set HADOOP_HOME to its installation, or HADOOP_CLASSPATH to"
              + " what 'hadoop classpath' prints ("
              + cause
              + ")",
          e);
    }
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    // Sharing SLF4J sends Hadoop's warnings to our log.
    boolean shared = name.startsWith(Location.class.getName()) || name.startsWith("org.slf4j.");
    return shared ? OURS.loadClass(name) : super.loadClass(name, resolve);
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    if (!name.startsWith(ADAPTER)) {
      return super.findClass(name);
    }
    try (InputStream file = OURS.getResourceAsStream(name.replace('.', '/') + ".class")) {
      if (file == null) {
        throw new ClassNotFoundException(name);
      }
      byte[] code = file.readAllBytes();
      return defineClass(name, code, 0, code.length);
    } catch (IOException e) {
      throw new ClassNotFoundException(name, e);
    }
  }
}
