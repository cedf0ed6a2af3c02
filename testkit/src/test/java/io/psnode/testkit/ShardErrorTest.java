package io.psnode.testkit;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.actors.control.NodeContext;
import io.psnode.actors.node.Ending;
import io.psnode.actors.node.Node;
import io.psnode.shards.shard.Shard;
import io.psnode.testkit.internal.ExpectedError;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class ShardErrorTest {
  @RegisterExtension final LooseNodes nodes = new LooseNodes();

  @Test
  @ExpectedError("failed; stopping, so that its other copies take over")
  void anErrorSilencesItsShardAndEndsTheNode() {
    Node node = nodes.start(settings -> settings.port = LooseNodes.freePort());
    NodeContext context = node.runtime().context();
    context.onShard(
        0,
        shard -> {
          throw new OutOfMemoryError("staged by a test");
        });
    CompletableFuture<Long> later = context.onShard(0, Shard::index);

    Ending ending = Waits.get("the node to end", node.ended());
    assertThat(ending.cause()).isEqualTo(Ending.Cause.FAILED);
    assertThat(ending.message()).contains("OutOfMemoryError: staged by a test");
    assertThat(later).isNotDone();
  }
}
