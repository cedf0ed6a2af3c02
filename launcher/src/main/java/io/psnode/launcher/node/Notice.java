package io.psnode.launcher.node;

import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** Something to say about the command line, once it is known that the node will start. */
public record Notice(Level level, String text) {
  void log() {
    LoggerFactory.getLogger(Notice.class).atLevel(level).log("{}", text);
  }
}
