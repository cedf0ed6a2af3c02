package io.psnode.actors.settings;

import static org.assertj.core.api.Assertions.assertThat;

import com.typesafe.config.ConfigFactory;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.actor.typed.Props;
import org.apache.pekko.actor.typed.javadsl.Behaviors;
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

  @Test
  void anotherNodeFindsOnlyTheListedActors() throws Exception {
    ActorSystem<Void> asker = ActorSystems.startClustered(new NodeSettings(), 1, 0);
    ActorSystem<Void> asked = ActorSystems.startClustered(new NodeSettings(), 2, 0);
    try {
      asked.systemActorOf(Behaviors.ignore(), "unlisted", Props.empty());
      asked.systemActorOf(Behaviors.ignore(), "psnode-agent", Props.empty());
      String system = Cluster.get(asked).selfAddress() + "/system/";
      Function<String, CompletableFuture<?>> find =
          name ->
              asker
                  .classicSystem()
                  .actorSelection(system + name)
                  .resolveOne(Duration.ofMinutes(1))
                  .toCompletableFuture();
      find.apply("psnode-agent").get();

      CompletableFuture<?> unlisted = find.apply("unlisted");
      for (int i = 0; i < 20; i++) {
        find.apply("psnode-agent").get();
      }
      assertThat(unlisted).isNotDone();
    } finally {
      asker.terminate();
      asked.terminate();
    }
  }
}
