package io.psnode.launcher.deploy;

import static io.psnode.launcher.deploy.Deployment.CONFIG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.ContainerPort;
import io.fabric8.kubernetes.api.model.PersistentVolumeClaim;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Probe;
import io.fabric8.kubernetes.api.model.Service;
import io.fabric8.kubernetes.api.model.apps.StatefulSet;
import io.fabric8.kubernetes.api.model.networking.v1.NetworkPolicy;
import io.fabric8.kubernetes.api.model.policy.v1.PodDisruptionBudget;
import io.psnode.actors.settings.NodeSettings;
import io.psnode.actors.settings.Seed;
import io.psnode.actors.settings.Tokens;
import io.psnode.launcher.cli.Program;
import io.psnode.launcher.node.NodeCommand;
import io.psnode.launcher.node.NodePlan;
import io.psnode.serving.ReplicaSettings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What can be known of the deployment files without an engine. {@link Rehearsal} runs them. */
class DeploymentFilesTest {
  private static final NodePlan DEFAULTS = NodeCommand.plan(Map.of());
  private static final List<Integer> PORTS =
      List.of(DEFAULTS.node().port, DEFAULTS.httpPort(), DEFAULTS.node().clusterPort);

  @TempDir Path folder;

  @ParameterizedTest
  @EnumSource
  void startsThreeSecuredSeedsThatHaveTimeToHandOver(Deployment deployment) throws Exception {
    deployment.install(folder);
    List<String> hosts = IntStream.range(0, Deployment.NODES).mapToObj(deployment::host).toList();
    for (int i = 0; i < hosts.size(); i++) {
      Deployment.Launch launch = deployment.launch(i, folder);
      NodePlan plan = NodeCommand.plan(launch.environment(), launch.flags());
      NodeSettings node = plan.node();

      assertThat(plan.notices()).isEmpty();
      assertThat(node.host).isEqualTo(hosts.get(i));
      assertThat(node.listenHost()).isEqualTo("0.0.0.0");
      assertThat(List.of(node.port, plan.httpPort(), node.clusterPort)).isEqualTo(PORTS);
      assertThat(node.seeds).isEqualTo(Seed.parseList(String.join(":7355,", hosts) + ":7355"));
      assertThat(node.minServers).isEqualTo(hosts.size());
      assertThat(node.insecure).isFalse();
      assertThat(node.tls).isNotNull();
      assertThat(node.tokens.accessOf(Files.readString(folder.resolve("read-token")).strip()))
          .isEqualTo(Tokens.Access.READ);
      assertThat(node.checkpointDir).hasToString(folder.resolve("checkpoints").toString());
      assertThat(node.dataDir).startsWithRaw(Deployment.volume(i, folder));
      assertThat(node.stopTimeout.plusSeconds(60)).isLessThanOrEqualTo(gracePeriod(deployment));
    }
  }

  @Test
  void replicasAreSecuredAndHaveOnlyTheReadOnlyToken() throws Exception {
    Deployment.COMPOSE.install(folder);
    Files.delete(folder.resolve("token"));
    for (Map<String, String> environment : Deployment.replicas(folder)) {
      NodePlan plan = NodeCommand.plan(environment);
      var cluster = ((ReplicaSettings.Cluster) plan.replica().from()).client();

      assertThat(cluster.seeds().split(",", -1)).hasSize(Deployment.NODES);
      assertThat(cluster.tokenFile()).endsWith("read-token");
      assertThat(cluster.trustedPem()).isNotNull();
      assertThat(plan.node().listenHost()).isEqualTo("0.0.0.0");
      assertThat(plan.node().insecure).isFalse();
    }
  }

  @Test
  void eachContainerHasAVolumeOfItsOwn() throws IOException {
    assertThat(Deployment.after("VOLUME ", Deployment.DOCKERFILE)).isEqualTo(Deployment.DATA);
    for (int i = 0; i < Deployment.NODES; i++) {
      String name = Deployment.COMPOSE.host(i);
      assertThat((List<?>) Deployment.service(name).get("volumes"))
          .map(String::valueOf)
          .contains(name + "-data:" + Deployment.DATA);
    }
  }

  @Test
  void eachPodHasAClaimOfItsOwn() throws IOException {
    Manifests manifests = Manifests.read();
    String claim =
        manifests
            .only(StatefulSet.class)
            .getSpec()
            .getVolumeClaimTemplates()
            .get(0)
            .getMetadata()
            .getName();
    assertThat(pod(manifests).getContainers().get(0).getVolumeMounts())
        .map(mount -> mount.getName() + ":" + mount.getMountPath())
        .contains(claim + ":" + Deployment.DATA);
  }

  @Test
  void systemdMakesThePrivateFolderThatTheNodeIsGiven() throws IOException {
    assertThat("/var/lib/" + Deployment.after("StateDirectory=", Deployment.UNIT))
        .isEqualTo(Deployment.DATA);
    assertThat(Deployment.after("StateDirectoryMode=", Deployment.UNIT)).isEqualTo("0700");
  }

  private static Duration gracePeriod(Deployment deployment) throws IOException {
    String seconds =
        switch (deployment) {
          case COMPOSE -> (String) Deployment.service("ps-1").get("stop_grace_period");
          case KUBERNETES -> pod(Manifests.read()).getTerminationGracePeriodSeconds().toString();
          case SYSTEMD -> Deployment.after("TimeoutStopSec=", Deployment.UNIT);
        };
    return Duration.ofSeconds(Long.parseLong(seconds.replace("s", "")));
  }

  @Test
  void theImageRunsTheJarThatItCopiesAndExposesItsPorts() throws IOException {
    List<String> copy = List.of(Deployment.after("COPY ", Deployment.DOCKERFILE).split(" "));
    assertThat(copy.get(0)).isEqualTo("launcher/target/ps-node.jar");
    assertThat(Files.readAllLines(CONFIG.resolve("docker/Dockerfile.dockerignore")))
        .contains("!" + copy.get(0));
    assertThat(Deployment.after("ENTRYPOINT ", Deployment.DOCKERFILE))
        .isEqualTo("[\"java\", \"-jar\", \"%s\"]", copy.get(1));
    assertThat(Stream.of(Deployment.after("EXPOSE ", Deployment.DOCKERFILE).split(" ")))
        .map(Integer::valueOf)
        .isEqualTo(PORTS);
  }

  @Test
  void podsFindEachOtherBeforeTheyAreReadyAndLeaveOneAtATime() throws IOException {
    Manifests manifests = Manifests.read();
    StatefulSet set = manifests.only(StatefulSet.class);
    Service service = manifests.only(Service.class);
    PodDisruptionBudget budget = manifests.only(PodDisruptionBudget.class);

    assertThat(set.getSpec().getPodManagementPolicy()).isEqualTo("Parallel");
    assertThat(set.getSpec().getReplicas()).isEqualTo(Deployment.NODES);
    assertThat(set.getSpec().getServiceName()).isEqualTo(service.getMetadata().getName());
    assertThat(service.getSpec().getClusterIP()).isEqualTo("None");
    assertThat(service.getSpec().getPublishNotReadyAddresses()).isTrue();
    assertThat(pod(manifests).getEnableServiceLinks()).isFalse();
    assertThat(budget.getSpec().getMaxUnavailable().getIntVal()).isEqualTo(1);
    assertThat(
            List.of(
                set.getSpec().getSelector().getMatchLabels(),
                service.getSpec().getSelector(),
                budget.getSpec().getSelector().getMatchLabels(),
                manifests.only(NetworkPolicy.class).getSpec().getPodSelector().getMatchLabels()))
        .containsOnly(set.getSpec().getTemplate().getMetadata().getLabels());
  }

  @Test
  void podsAreProbedOnThePathsThatNeedNoToken() throws IOException {
    Container node = pod(Manifests.read()).getContainers().get(0);
    assertThat(node.getPorts()).map(ContainerPort::getContainerPort).isEqualTo(PORTS);
    String http = node.getPorts().get(1).getName();
    assertThat(List.of(node.getStartupProbe(), node.getLivenessProbe(), node.getReadinessProbe()))
        .map(Probe::getHttpGet)
        .map(get -> get.getScheme() + " " + get.getPort().getStrVal() + get.getPath())
        .containsExactly(
            "HTTPS " + http + "/health/live",
            "HTTPS " + http + "/health/live",
            "HTTPS " + http + "/health/ready");
  }

  @Test
  void aMisspelledKubernetesFieldIsNoticed() throws IOException {
    String misspelled = Manifests.text().replace("readOnlyRootFilesystem", "readOnlyRootFs");
    assertThatThrownBy(() -> Manifests.of(misspelled)).hasMessageContaining("readOnlyRootFs");
  }

  private static PodSpec pod(Manifests manifests) {
    return manifests.only(StatefulSet.class).getSpec().getTemplate().getSpec();
  }

  @Test
  void composeAcceptsItsFile() throws Exception {
    String file = Deployment.COMPOSE_FILE.toString();
    assertThat(Program.find("docker-compose").run("-f", file, "config", "--services").orFail())
        .contains("ps-1\n", "ps-2\n", "ps-3\n");
  }

  @Test
  void systemdAcceptsTheUnit() throws Exception {
    // It only warns of an unknown key, and may also warn of the machine's own units.
    assertThat(Program.find("systemd-analyze").run("verify", Deployment.UNIT.toString()).orFail())
        .doesNotContain("ps-node");
  }

  @Test
  void alertsFireWhenTheyShould() throws Exception {
    String cases = Path.of("src", "test", "resources", "alerts-test.yml").toString();
    assertThat(Program.find("promtool").run("test", "rules", cases).orFail()).contains("SUCCESS");
  }

  @Test
  void everyAlertIsSeenFiringAndHasAnEntryInTheRunbook() throws IOException {
    List<String> alerts = matches("(?<=- alert: )\\w+", CONFIG.resolve("prometheus/alerts.yml"));
    Path cases = Path.of("src", "test", "resources", "alerts-test.yml");

    assertThat(matches("(?<=labels: '\\{alertname=\")\\w+", cases)).hasSameElementsAs(alerts);
    assertThat(matches("(?m)(?<=^\\| `)PsNode\\w+", Path.of("..", "docs", "tasks", "runbook.md")))
        .hasSameElementsAs(alerts);
  }

  private static List<String> matches(String pattern, Path file) throws IOException {
    return Pattern.compile(pattern)
        .matcher(Files.readString(file))
        .results()
        .map(MatchResult::group)
        .toList();
  }

  @Test
  void noTwoPodsShareAMachineAndDeletingTheManifestDeletesNoClaim() throws IOException {
    Manifests manifests = Manifests.read();
    StatefulSet set = manifests.only(StatefulSet.class);
    var apart =
        pod(manifests)
            .getAffinity()
            .getPodAntiAffinity()
            .getRequiredDuringSchedulingIgnoredDuringExecution()
            .get(0);

    assertThat(apart.getTopologyKey()).isEqualTo("kubernetes.io/hostname");
    assertThat(apart.getLabelSelector()).isEqualTo(set.getSpec().getSelector());
    assertThat(manifests.objects()).noneMatch(PersistentVolumeClaim.class::isInstance);
  }

  @Test
  void secretsMadeAgainKeepTheAuthorityAndTheTokens() throws Exception {
    Program openssl = Program.find("openssl");
    Program script = new Program(CONFIG.resolve("make-secrets.sh"));
    Path secrets = folder.resolve("my $(secrets)");
    script.run(secrets.toString(), "old.example.com").orFail();
    Path authority = Files.copy(secrets.resolve("ca.pem"), folder.resolve("first.pem"));
    String token = Files.readString(secrets.resolve("token"));

    script.run(secrets.toString(), "10.0.0.1", "::1").orFail();

    assertThat(secrets.resolve("token")).hasContent(token);
    for (String name : List.of("ca.key", "node.key", "token", "read-token")) {
      assertThat(Files.getPosixFilePermissions(secrets.resolve(name)))
          .as(name)
          .isEqualTo(PosixFilePermissions.fromString("rw-------"));
    }
    String certificate = secrets.resolve("node.pem").toString();
    for (String address : List.of("10.0.0.1", "::1")) {
      openssl.run("verify", "-CAfile", "" + authority, "-verify_ip", address, certificate).orFail();
    }
    Program.Result withPort = script.run(secrets.toString(), "ps-1:7355");
    assertThat(withPort.exitCode()).isEqualTo(2);
    assertThat(withPort.output()).contains("with no port");
  }
}
