package io.psnode.launcher.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.psnode.launcher.Main;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LocationsTest {
  @ParameterizedTest
  @CsvSource({
    "s3://bucket/a/b, s3://bucket/a/b",
    "S3://bucket//a/b/, s3://bucket/a/b",
    "' s3a://bucket/a b ', s3://bucket/a b",
    "s3://bucket, s3://bucket/",
    "file:///tmp/a, /tmp/a",
    "run-12:30/a, run-12:30/a"
  })
  void anAddressIsReadAsItIsTyped(String typed, String meant) {
    assertThat(Locations.parse(typed)).hasToString(meant);
  }

  @ParameterizedTest
  @CsvSource({
    "export --table t --output gs://bucket/x, 'a folder, s3://BUCKET/PATH or hdfs://'",
    "import --table t --input file://host/x, 'a folder, s3://BUCKET/PATH or hdfs://'",
    "export --table t --output s3:/bucket/x, s3://BUCKET/PATH",
    "export --table t --output s3://127.0.0.1:9000/x, AWS_ENDPOINT_URL",
    "export --table t --output s3://bucket/../x, '..'",
    "predict --input in.csv --load s3://bucket/x, this machine's file system"
  })
  void aWrongAddressIsRefusedAndMakesNoLocalFolder(String command, String complaint) {
    StringWriter err = new StringWriter();
    PrintWriter out = new PrintWriter(err);
    assertThat(Main.run(out, out, command.split(" ", -1))).isEqualTo(2);
    assertThat(err.toString()).contains(complaint);
  }

  @Test
  void withoutHadoopTheMessageSaysWhatToSet() {
    assertThatThrownBy(() -> HadoopInstallation.find(Map.of()).open("hdfs://127.0.0.1/", "x"))
        .hasMessageContainingAll("HADOOP_HOME", "HADOOP_CLASSPATH");
  }
}
