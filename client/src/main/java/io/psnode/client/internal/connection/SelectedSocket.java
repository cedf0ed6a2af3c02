package io.psnode.client.internal.connection;

import io.psnode.transport.Frame;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;

/** A socket whose events a selector reports. */
public final class SelectedSocket implements Wire {
  private final NonBlockingSocket socket;
  private final SelectionKey key;

  public SelectedSocket(NonBlockingSocket socket, Selector selector) throws IOException {
    this.socket = socket;
    this.key = socket.channel.register(selector, SelectionKey.OP_READ);
  }

  /** Makes the connection the attachment of this socket's key. */
  public void attach(NodeConnection connection) {
    key.attach(connection);
  }

  @Override
  public int read(ByteBuffer into) throws IOException {
    return socket.read(into);
  }

  @Override
  public boolean hasBuffered() {
    return socket.hasBuffered();
  }

  @Override
  public boolean write(ByteBuffer from) throws IOException {
    return socket.write(from);
  }

  @Override
  public void watchForRoom(boolean wanted) {
    key.interestOps(SelectionKey.OP_READ | (wanted ? SelectionKey.OP_WRITE : 0));
    if (wanted) {
      key.selector().wakeup();
    }
  }

  @Override
  public ByteBuffer allocate(int bytes) {
    return ByteBuffer.allocateDirect(bytes + 2 * Frame.ALIGNMENT)
        .alignedSlice(Frame.ALIGNMENT)
        .order(ByteOrder.LITTLE_ENDIAN);
  }

  @Override
  public void close() {
    socket.close();
  }
}
