package io.psnode.launcher;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.spi.ToolProvider;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPathConstants;
import javax.xml.xpath.XPathFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.w3c.dom.NodeList;

/** Modules depend on each other in one direction, and the client stays light. */
class ModuleDependencyTest {
  private static final String OURS = "ps-node-";

  @ParameterizedTest
  @CsvSource({
    "api, ''",
    "shards, api",
    "transport, api",
    "client, api transport",
    "actors, api shards transport",
    "trainer, api transport client",
    "testkit, api shards transport client actors",
    "serving, api shards transport client actors",
    "launcher, api shards transport client actors trainer serving"
  })
  void aModuleUsesOnlyThoseBelowIt(String module, String allowed) throws Exception {
    assertThat(broughtBy(module))
        .filteredOn(artifact -> artifact.startsWith(OURS))
        .map(artifact -> artifact.substring(OURS.length()))
        .isSubsetOf(allowed.split(" ", -1));
  }

  /** The libraries allowed here bring nothing but annotations with them. */
  @Test
  void theClientBringsNoPekkoScalaNettyOrLoggingBackend() throws Exception {
    assertThat(broughtBy("client"))
        .contains("gson")
        .isSubsetOf("ps-node-api", "ps-node-transport", "gson", "jspecify", "slf4j-api");
    assertThat(packagesUsedBy("client"))
        .contains("io.psnode.transport")
        .noneMatch(name -> name.matches(".*(netty|pekko|scala|logback).*"));
  }

  @Test
  void onlyTheLauncherChoosesALoggingBackend() throws Exception {
    for (String module : List.of("testkit", "trainer")) {
      assertThat(broughtBy(module)).noneMatch(name -> name.matches("logback.*|slf4j-(?!api).*"));
    }
  }

  @Test
  void theStateMachinesKnowNoActorsOrSockets() {
    assertThat(packagesUsedBy("shards"))
        .contains("io.psnode.api")
        .noneMatch(name -> name.matches(".*(netty|pekko).*|java\\.net"));
  }

  /** The artifacts that a user of the module gets, as far as our own poms declare them. */
  private static Set<String> broughtBy(String module) throws Exception {
    Set<String> all = new TreeSet<>(declaredBy(Path.of("..", "pom.xml")));
    for (String artifact : declaredBy(Path.of("..", module, "pom.xml"))) {
      all.add(artifact);
      if (artifact.startsWith(OURS)) {
        all.addAll(broughtBy(artifact.substring(OURS.length())));
      }
    }
    return all;
  }

  private static List<String> declaredBy(Path pom) throws Exception {
    String passedOn = "not(scope='test') and not(scope='provided') and not(optional='true')";
    NodeList found =
        (NodeList)
            XPathFactory.newInstance()
                .newXPath()
                .evaluate(
                    "/project/dependencies/dependency[" + passedOn + "]/artifactId",
                    DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(pom.toFile()),
                    XPathConstants.NODESET);
    List<String> artifacts = new ArrayList<>();
    for (int i = 0; i < found.getLength(); i++) {
      artifacts.add(found.item(i).getTextContent());
    }
    return artifacts;
  }

  private static List<String> packagesUsedBy(String module) {
    StringWriter report = new StringWriter();
    PrintWriter out = new PrintWriter(report, true);
    String classes = Path.of("..", module, "target", "classes").toString();
    assertThat(ToolProvider.findFirst("jdeps").orElseThrow().run(out, out, classes)).isZero();
    return report
        .toString()
        .lines()
        .filter(line -> line.startsWith(" "))
        .map(line -> line.strip().split("\\s+", -1)[2])
        .toList();
  }
}
