package io.psnode.transport;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** Nothing here opens a socket. */
class TokenRulesTest {
  private static Handshake.Hello hello(String token) {
    return new Handshake.Hello(Handshake.CLIENT, token, null, null, null);
  }

  @Test
  void onlyATokenWithoutTlsBeyondLoopbackIsExposed() throws Exception {
    InetAddress elsewhere = InetAddress.getByAddress(new byte[] {10, 0, 0, 1});

    assertThat(TokenRules.exposesToken(hello("t"), false, elsewhere)).isTrue();
    assertThat(TokenRules.exposesToken(hello("t"), true, elsewhere)).isFalse();
    assertThat(TokenRules.exposesToken(hello(null), false, elsewhere)).isFalse();
    assertThat(TokenRules.exposesToken(hello("t"), false, InetAddress.getLoopbackAddress()))
        .isFalse();
  }

  @Test
  void aRefusalLeadsOnlyToTheFileOfTheDialledPort() throws Exception {
    InetAddress local = InetAddress.getByAddress(new byte[] {127, 0, 0, 1});
    InetAddress other = InetAddress.getByAddress(new byte[] {127, 0, 0, 2});
    String refusal = TokenRules.OWNER_ONLY + "/tmp/ps-node-4000-1.token";

    assertThat(TokenRules.ownerFileIn(refusal, local, 4000))
        .contains(Path.of("/tmp/ps-node-4000-1.token"));
    assertThat(TokenRules.ownerFileIn(refusal, local, 400)).isEmpty();
    assertThat(TokenRules.ownerFileIn(refusal, other, 4000)).isEmpty();
    assertThat(TokenRules.ownerFileIn(TokenRules.OWNER_ONLY + "/tmp/x", local, 4000)).isEmpty();
  }
}
