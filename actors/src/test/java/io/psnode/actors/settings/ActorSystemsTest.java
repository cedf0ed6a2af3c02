package io.psnode.actors.settings;

import static org.assertj.core.api.Assertions.assertThat;

import com.typesafe.config.ConfigFactory;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.cluster.Cluster;
import org.junit.jupiter.api.Test;

class ActorSystemsTest {
  @Test
  void aMemberCarriesItsLastingIdAndNoSettingBringsInPekkosResolverOrItsExit() {
    NodeSettings settings = new NodeSettings();
    settings.pekko =
        ConfigFactory.parseString(
            """
            pekko.cluster.downing-provider-class = org.apache.pekko.cluster.sbr.SplitBrainResolverProvider
            pekko.cluster.split-brain-resolver.active-strategy = down-all
            pekko.coordinated-shutdown.exit-jvm = on
            """);
    ActorSystem<Void> system = ActorSystems.startClustered(settings, Long.MIN_VALUE, 0);
    try {
      Cluster cluster = Cluster.get(system);
      assertThat(ActorSystems.nodeIdIn(cluster.getSelfRoles())).isEqualTo(Long.MIN_VALUE);
      assertThat(cluster.downingProvider().downingActorProps().isEmpty()).isTrue();
      assertThat(system.settings().config().getBoolean("pekko.coordinated-shutdown.exit-jvm"))
          .isFalse();
    } finally {
      system.terminate();
    }
  }
}
