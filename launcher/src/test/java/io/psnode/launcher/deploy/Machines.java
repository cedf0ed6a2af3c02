package io.psnode.launcher.deploy;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.launcher.cli.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * A network namespace for each host name, joined by a bridge to this JVM's. It must itself be in
 * the namespaces that config/rehearse or bench/soak makes, where the network and /etc/hosts are its
 * own.
 */
public final class Machines {
  private static final String OWN_ADDRESS = "10.73.55.1";
  private static final String SUBNET = "10.73.55.";

  private final Program ip = Program.find("ip");
  private final Map<String, String> addresses = new TreeMap<>();
  private final Path hostsFile;
  private int lastAddress = 1;

  public Machines(List<String> hosts) throws IOException, InterruptedException {
    String mountedOverEtcHosts = System.getenv("REHEARSAL_HOSTS_FILE");
    assertThat(mountedOverEtcHosts).as("started by config/rehearse or bench/soak").isNotNull();
    hostsFile = Path.of(mountedOverEtcHosts);
    ip("link add switch up type bridge");
    ip("address add %s/24 dev switch", OWN_ADDRESS);
    for (String host : hosts) {
      String port = "port" + addresses.size();
      ip("netns add %s", host);
      ip("link add %s up master switch type veth peer name eth0 netns %s", port, host);
      ip("-n %s link set lo up", host);
      ip("-n %s link set eth0 up", host);
      renumber(host);
    }
  }

  /** Gives the host an address that none has had, as a new pod gets. */
  void renumber(String host) throws IOException, InterruptedException {
    addresses.put(host, SUBNET + ++lastAddress);
    ip("-n %s address flush dev eth0", host);
    ip("-n %s address add %s/24 dev eth0", host, addresses.get(host));
    Files.writeString(
        hostsFile,
        addresses.entrySet().stream()
            .map(entry -> entry.getValue() + " " + entry.getKey() + "\n")
            .collect(Collectors.joining("", "127.0.0.1 localhost\n", "")));
  }

  Process start(String host, Deployment.Launch launch, Path log) throws IOException {
    List<String> command = new ArrayList<>(List.of(ip.path().toString(), "netns", "exec", host));
    command.addAll(launch.command());
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().keySet().removeIf(name -> name.startsWith("PSNODE_"));
    builder.environment().putAll(launch.environment());
    return builder.redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile())).start();
  }

  /** Silently drops packets between this host and the others. Clients still reach all of them. */
  public void cut(String host) throws IOException, InterruptedException {
    String others = "!= { %s, %s, 127.0.0.1 }".formatted(OWN_ADDRESS, addresses.get(host));
    String rules =
        """
        table ip cut {
          chain arriving { type filter hook prerouting priority 0; ip saddr %s drop; }
          chain leaving { type filter hook postrouting priority 0; ip daddr %s drop; }
        }
        """
            .formatted(others, others);
    ip.runOn(rules, "netns", "exec", host, "nft", "-f", "-").orFail();
  }

  public void heal(String host) throws IOException, InterruptedException {
    ip("netns exec %s nft delete table ip cut", host);
  }

  /** Unlike a cut, this hides the host from clients too. */
  public void setPluggedIn(String host, boolean plugged) throws IOException, InterruptedException {
    ip("-n %s link set eth0 %s", host, plugged ? "up" : "down");
  }

  private void ip(String words, String... values) throws IOException, InterruptedException {
    ip.run(words.formatted((Object[]) values).split(" ")).orFail();
  }
}
