package io.psnode.launcher;

import static org.assertj.core.api.Assertions.assertThat;

import io.psnode.launcher.cli.FreePorts;
import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.api.Test;
import picocli.CommandLine.Command;

class MainTest {
  private record Run(int code, String out, String err) {
    static Run of(String... args) {
      StringWriter out = new StringWriter();
      StringWriter err = new StringWriter();
      int code = Main.run(new PrintWriter(out), new PrintWriter(err), args);
      return new Run(code, out.toString(), err.toString());
    }
  }

  @Test
  void helpListsEveryCommandAndEachHasExamplesAndTheSharedFlags() {
    Run help = Run.of("--help");
    assertThat(help.code()).isZero();
    assertThat(help.out()).contains("--min-servers", "Examples:");

    for (Class<?> command : Commands.ALL) {
      String name = command.getAnnotation(Command.class).name();
      assertThat(help.out()).contains("  " + name + " ");
      assertThat(Run.of(name, "--help").out()).contains("ps-node " + name, "Example", "--json");
    }
  }

  @Test
  void aMistypedFlagOrCommandExitsWithTwoAndSuggestsTheRightOne() {
    Run flag = Run.of("--role", "server", "--min-server", "2");
    Run command = Run.of("statsu");

    assertThat(flag.code()).isEqualTo(2);
    assertThat(flag.err()).contains("'--min-server'", "--min-servers").doesNotContain("\tat ");
    assertThat(command.code()).isEqualTo(2);
    assertThat(command.err()).contains("'statsu'", "ps-node status");
    assertThat(flag.out() + command.out()).isEmpty();
  }

  @Test
  void aFlagBeforeItsCommandIsRefusedAndNotIgnored() {
    Run run = Run.of("--seeds", "127.0.0.1:" + FreePorts.next(), "status");

    assertThat(run.code()).isEqualTo(2);
    assertThat(run.err()).contains("ps-node status --seeds");
  }

  @Test
  void statusOfNothingFailsInOneLineThatNamesTheAddress() {
    String address = "127.0.0.1:" + FreePorts.next();
    Run run = Run.of("status", "--seeds", address, "--timeout", "300ms", "--json");

    assertThat(run.code()).isEqualTo(1);
    assertThat(run.err()).contains(address).hasLineCount(1);
    assertThat(run.out()).isEmpty();
  }
}
