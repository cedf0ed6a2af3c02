package io.psnode.transport.netty;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.channel.Channel;
import io.netty.channel.socket.nio.NioSocketChannel;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class RowThreadsTest {
  private final RowThreads threads = new RowThreads(2);

  @AfterEach
  void stop() {
    threads.shutdownGracefully(0, 0, SECONDS).syncUninterruptibly();
  }

  @Test
  void tasksBetweenTwoSocketsDoNotPutThemOnOneThread() {
    Channel first = register();
    threads.submit(() -> {}).syncUninterruptibly();
    assertThat(register().eventLoop()).isNotSameAs(first.eventLoop());
  }

  @Test
  void aSocketTakesThePlaceOfOneThatClosed() {
    register();
    Channel gone = register();
    // Its listeners have run when this task ends.
    gone.eventLoop().submit(() -> gone.close()).syncUninterruptibly();
    assertThat(register().eventLoop()).isSameAs(gone.eventLoop());
  }

  @Test
  void twoSocketsInARowGetTwoThreadsThoughTheFirstFillsAGap() {
    Channel gone = register();
    register();
    gone.eventLoop().submit(() -> gone.close()).syncUninterruptibly();
    assertThat(register().eventLoop()).isNotSameAs(register().eventLoop());
  }

  private Channel register() {
    return threads.register(new NioSocketChannel()).syncUninterruptibly().channel();
  }
}
