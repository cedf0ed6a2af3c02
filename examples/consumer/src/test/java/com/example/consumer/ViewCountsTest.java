package com.example.consumer;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.psnode.client.PsClient;
import io.psnode.testkit.TestCluster;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class ViewCountsTest {
  @RegisterExtension static TestCluster cluster = TestCluster.builder().servers(3).build();

  @Test
  void countsOutliveAServer() {
    try (PsClient ps = cluster.connect()) {
      ViewCounts counts = new ViewCounts(ps);
      counts.viewed(1, 2, 2, 3);

      cluster.crash(cluster.nodes().get(1));
      counts.viewed(1, 2, 4);

      assertArrayEquals(new float[] {2, 3, 1, 1, 0}, counts.of(1, 2, 3, 4, 5));
    }
  }
}
