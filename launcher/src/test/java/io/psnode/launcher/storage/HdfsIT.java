package io.psnode.launcher.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.shards.checkpoint.CheckpointFolder;
import io.psnode.shards.storage.Location;
import io.psnode.testkit.internal.ExpectedError;
import java.io.File;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The expected error is what the mini cluster's data node logs as it stops. */
@ExpectedError("Command processor")
class HdfsIT extends LocationContract {
  private static MiniDFSCluster cluster;
  private static Map<String, String> environment;
  private static Location root;

  /** Also lays out the client's jars as an installation does. */
  @BeforeAll
  static void start(@TempDir Path folder) throws IOException {
    Configuration settings = new Configuration();
    cluster = new MiniDFSCluster.Builder(settings, folder.resolve("hdfs").toFile()).build();
    cluster.waitActive();
    Path jars = Files.createDirectories(folder.resolve("home/share/hadoop/client"));
    for (String entry : System.getProperty("java.class.path").split(File.pathSeparator, -1)) {
      if (entry.matches(".*hadoop-client-(api|runtime)-.*")) {
        Files.createSymbolicLink(jars.resolve(Path.of(entry).getFileName()), Path.of(entry));
      }
    }
    environment =
        Map.of(
            "HADOOP_HOME",
            folder.resolve("home").toString(),
            "HADOOP_CLASSPATH",
            "",
            "HADOOP_CONF_DIR",
            "");
    root =
        HadoopInstallation.find(environment)
            .open("hdfs://127.0.0.1:" + cluster.getNameNodePort() + "/", "/models");
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  @Override
  Location location(String name) {
    return root.resolve(name);
  }

  @Override
  Map<String, String> environment() {
    return environment;
  }

  @Test
  void aFolderIsNeverMovedIntoAnotherOrBroughtBack() throws IOException {
    CheckpointFolder store = new CheckpointFolder(location("late"));
    store.create(1, "a");
    store.discardAttempts();
    assertThatThrownBy(() -> store.write(1, 0)).hasMessageContaining("does not see");
    assertThat(location("late").list()).isEmpty();

    location("from").createFolder();
    assertThatThrownBy(() -> location("from").renameTo(location("late")))
        .isInstanceOf(FileAlreadyExistsException.class);
  }

  @Test
  void aFullQuotaIsNamedInOneLine() throws IOException {
    location("small").createFolder();
    cluster
        .getFileSystem()
        .setQuota(new org.apache.hadoop.fs.Path("/models/small"), Long.MAX_VALUE, 1);
    assertThatThrownBy(() -> location("small").resolve("file").create(noise(100)))
        .hasMessageContaining("quota")
        .hasMessageNotContaining("\n");
    assertThat(location("small").list()).isEmpty();
  }
}
