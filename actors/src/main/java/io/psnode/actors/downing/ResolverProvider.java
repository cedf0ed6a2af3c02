package io.psnode.actors.downing;

import com.typesafe.config.Config;
import java.time.Duration;
import org.apache.pekko.actor.ActorSystem;
import org.apache.pekko.actor.Props;
import org.apache.pekko.cluster.DowningProvider;
import org.apache.pekko.cluster.sbr.SplitBrainResolverProvider;
import scala.Option;
import scala.concurrent.duration.FiniteDuration;

/**
 * Gives Pekko our split brain resolver, configured by Pekko's usual settings. Ours implements only
 * keep-majority over all members, so any other configuration gets Pekko's own resolver.
 */
public final class ResolverProvider extends DowningProvider {
  private final Config settings;
  private final DowningProvider pekkos;

  public ResolverProvider(ActorSystem system) {
    this.settings = system.settings().config().getConfig("pekko.cluster.split-brain-resolver");
    this.pekkos = new SplitBrainResolverProvider(system);
  }

  @Override
  public FiniteDuration downRemovalMargin() {
    return pekkos.downRemovalMargin();
  }

  @Override
  public Option<Props> downingActorProps() {
    if (!settings.getString("active-strategy").equalsIgnoreCase("keep-majority")
        || !settings.getString("keep-majority.role").isEmpty()
        || !settings.getString("down-all-when-unstable").equalsIgnoreCase("off")) {
      return pekkos.downingActorProps();
    }
    Duration stableAfter = settings.getDuration("stable-after");
    return Option.apply(Props.create(ResolverActor.class, () -> new ResolverActor(stableAfter)));
  }
}
