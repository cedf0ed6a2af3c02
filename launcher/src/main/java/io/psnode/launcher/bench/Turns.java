package io.psnode.launcher.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.UncheckedIOException;

/** Lets {@code bench/turns.py} say when this process may use the machine. */
interface Turns {
  Turns ALWAYS = () -> {};

  void await();

  /** Once the input has ended nothing waits, so an orphaned run ends by itself. */
  static Turns fromStandardInput(PrintWriter out) {
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    return () -> {
      out.println("ready");
      out.flush();
      try {
        in.readLine();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    };
  }
}
