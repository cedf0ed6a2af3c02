package io.psnode.actors.settings;

import static org.assertj.core.api.Assertions.assertThat;

import com.typesafe.config.ConfigFactory;
import org.apache.pekko.actor.Props;
import org.apache.pekko.actor.typed.ActorSystem;
import org.apache.pekko.cluster.Cluster;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ResolverSettingsTest {
  @ParameterizedTest
  @CsvSource({
    "split-brain-resolver.stable-after = 13s, ResolverActor",
    "split-brain-resolver.down-all-when-unstable = off, ResolverActor",
    "split-brain-resolver.active-strategy = keep-oldest, SplitBrainResolver",
    "split-brain-resolver.keep-majority.role = server, SplitBrainResolver",
    "split-brain-resolver.down-all-when-unstable = 20s, SplitBrainResolver",
    "downing-provider-class = org.apache.pekko.cluster.sbr.SplitBrainResolverProvider, SplitBrainResolver"
  })
  void whatOnlyPekkosResolverDoesIsLeftToIt(String setting, String resolver) {
    NodeSettings settings = new NodeSettings();
    settings.pekko = ConfigFactory.parseString("pekko.cluster." + setting);
    ActorSystem<Void> system = ActorSystems.start(settings);
    try {
      Props actor = Cluster.get(system).downingProvider().downingActorProps().get();
      assertThat(actor.actorClass().getSimpleName()).isEqualTo(resolver);
    } finally {
      system.terminate();
    }
  }
}
