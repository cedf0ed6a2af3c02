package io.psnode.actors.rpc;

/**
 * The only message that crosses Artery.
 *
 * @param to a new node on the address of an old one must not read its mail
 * @param pass see {@link Inbox}
 * @param body a {@code ControlMessage}, a {@link Call} or an {@link Answer}
 */
public record Envelope(long from, long to, long pass, Object body) implements ControlCommand {
  /** A method of the {@link RpcRouter}, with its JSON and the caller's namespace. */
  public record Call(long id, String namespace, String method, byte[] json) {}

  /** A result's JSON when {@code code} is 0, and otherwise a refusal's message. */
  public record Answer(long id, int code, byte[] body) {}
}
