package io.psnode.launcher.deploy;

import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.PodTemplateSpec;
import io.fabric8.kubernetes.api.model.apps.StatefulSet;
import io.psnode.launcher.cli.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.yaml.snakeyaml.Yaml;

/** The three ways to deploy in config/, read as their engines would read them. */
enum Deployment {
  COMPOSE("ps-%d", 1, "ps-1", "ps-2", "ps-3", "localhost"),
  KUBERNETES(
      "ps-node-%d.ps-node.default.svc.cluster.local",
      0, "*.ps-node.default.svc.cluster.local", "localhost"),
  SYSTEMD("ps-%d.example.com", 1, "ps-1.example.com", "ps-2.example.com", "ps-3.example.com");

  static final int NODES = 3;
  static final String DATA = "/var/lib/ps-node/data";
  static final Path CONFIG = Path.of("..", "config").toAbsolutePath().normalize();
  static final Path COMPOSE_FILE = CONFIG.resolve("docker/compose.yaml");
  static final Path DOCKERFILE = CONFIG.resolve("docker/Dockerfile");
  static final Path UNIT = CONFIG.resolve("systemd/ps-node.service");

  /** How one node is started. */
  record Launch(List<String> command, Map<String, String> environment) {
    /** What follows {@code java -jar FILE}. */
    String[] flags() {
      return command.subList(3, command.size()).toArray(String[]::new);
    }
  }

  private final String hostPattern;
  private final int firstNumber;
  private final String certified;

  Deployment(String hostPattern, int firstNumber, String... certified) {
    this.hostPattern = hostPattern;
    this.firstNumber = firstNumber;
    this.certified = String.join(" ", certified);
  }

  /** The name that the engine gives to a node, counted from 0. */
  String host(int node) {
    return hostPattern.formatted(firstNumber + node);
  }

  /** Fills {@code folder} with what the nodes read: secrets, and the unit's configuration. */
  void install(Path folder) throws IOException, InterruptedException {
    Program.find("openssl");
    List<String> arguments = new ArrayList<>(List.of(folder.toString()));
    arguments.addAll(List.of(certified.split(" ")));
    new Program(CONFIG.resolve("make-secrets.sh")).run(arguments.toArray(String[]::new)).orFail();
    for (int node = 0; node < NODES; node++) {
      Files.writeString(
          folder.resolve("node-" + node + ".conf"),
          moved(Files.readString(CONFIG.resolve("production.conf")), node, folder));
    }
  }

  /** A node's command line and variables. Only paths are changed, to lead into {@code folder}. */
  Launch launch(int node, Path folder) throws IOException {
    Launch written =
        switch (this) {
          case COMPOSE -> composed(host(node));
          case KUBERNETES -> pod(node);
          case SYSTEMD -> unit(host(node));
        };
    Map<String, String> environment = new HashMap<>(written.environment());
    environment.replaceAll((name, value) -> moved(value, node, folder));
    return new Launch(
        written.command().stream().map(word -> moved(word, node, folder)).toList(), environment);
  }

  /** Where a node's own volume is in {@code folder}. */
  static Path volume(int node, Path folder) {
    return folder.resolve("data-" + node);
  }

  private static String moved(String text, int node, Path folder) {
    return text.replace("/opt/ps-node", Path.of("target").toAbsolutePath().toString())
        .replace(DATA, volume(node, folder).toString())
        .replace("/ps-node.conf", "/node-" + node + ".conf")
        .replace("/etc/ps-node", folder.toString())
        .replace("/run/secrets", folder.toString())
        .replace("/var/lib/ps-node", folder.toString());
  }

  /** The rest of the one line that starts so. */
  static String after(String start, Path file) throws IOException {
    List<String> lines =
        Files.readAllLines(file).stream().filter(l -> l.startsWith(start)).toList();
    if (lines.size() != 1) {
      throw new AssertionError(file + " has " + lines.size() + " lines that start with " + start);
    }
    return lines.get(0).substring(start.length());
  }

  static Map<?, ?> service(String name) throws IOException {
    Map<?, ?> compose = new Yaml().load(Files.readString(COMPOSE_FILE));
    return (Map<?, ?>) ((Map<?, ?>) compose.get("services")).get(name);
  }

  private static List<String> entrypoint() throws IOException {
    return new Yaml().load(after("ENTRYPOINT ", DOCKERFILE));
  }

  /**
   * The replica of compose.yaml and that of replicas.yaml, with paths moved as in {@link #launch}.
   */
  static List<Map<String, String>> replicas(Path folder) throws IOException {
    var pods =
        Manifests.of(Files.readString(CONFIG.resolve("kubernetes/replicas.yaml")))
            .only(io.fabric8.kubernetes.api.model.apps.Deployment.class);
    List<Map<String, String>> all =
        List.of(
            composed("ps-replica").environment(),
            environmentOf(pods.getSpec().getTemplate(), "ps-node-replica-x"));
    all.forEach(each -> each.replaceAll((name, value) -> moved(value, 0, folder)));
    return all;
  }

  private static Launch composed(String name) throws IOException {
    Map<?, ?> service = service(name);
    Map<String, String> environment = new HashMap<>();
    String[] ofTheImage = after("ENV ", DOCKERFILE).split("=", 2);
    environment.put(ofTheImage[0], ofTheImage[1]);
    Files.readAllLines(COMPOSE_FILE.resolveSibling((String) service.get("env_file"))).stream()
        .filter(line -> !line.startsWith("#"))
        .map(line -> line.split("=", 2))
        .forEach(pair -> environment.put(pair[0], pair[1]));
    ((Map<?, ?>) service.get("environment"))
        .forEach((key, value) -> environment.put((String) key, (String) value));
    return new Launch(entrypoint(), environment);
  }

  private static Launch pod(int ordinal) throws IOException {
    StatefulSet set = Manifests.read().only(StatefulSet.class);
    return new Launch(
        entrypoint(),
        environmentOf(set.getSpec().getTemplate(), set.getMetadata().getName() + "-" + ordinal));
  }

  private static Map<String, String> environmentOf(PodTemplateSpec pod, String name) {
    Map<String, String> fields = Map.of("metadata.name", name, "metadata.namespace", "default");
    Map<String, String> environment = new HashMap<>();
    // A value may refer to the variables before it.
    Pattern reference = Pattern.compile("\\$\\((\\w+)\\)");
    for (EnvVar each : pod.getSpec().getContainers().get(0).getEnv()) {
      environment.put(
          each.getName(),
          each.getValueFrom() != null
              ? fields.get(each.getValueFrom().getFieldRef().getFieldPath())
              : reference.matcher(each.getValue()).replaceAll(to -> environment.get(to.group(1))));
    }
    return environment;
  }

  private static Launch unit(String hostName) throws IOException {
    String[] variable = after("Environment=", UNIT).replace("%H", hostName).split("=", 2);
    return new Launch(
        List.of(after("ExecStart=", UNIT).split(" ")), Map.of(variable[0], variable[1]));
  }
}
