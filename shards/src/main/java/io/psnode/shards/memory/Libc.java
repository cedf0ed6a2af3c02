package io.psnode.shards.memory;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import org.jspecify.annotations.Nullable;

/** Calls the C library of 64-bit Linux, for what Java lacks and a server can do without. */
public final class Libc {
  private final @Nullable Function function;

  private Libc(@Nullable Function function) {
    this.function = function;
  }

  /** The first call loads the native bridge, which takes a tenth of a second. */
  public static Libc function(String name) {
    try {
      boolean known = Platform.isLinux() && Platform.is64Bit();
      return new Libc(known ? NativeLibrary.getProcess().getFunction(name) : null);
    } catch (LinkageError | IllegalCallerException unavailable) {
      return new Libc(null);
    }
  }

  /** The function's result, or -1 on a system that lacks it. */
  public int call(Object... arguments) {
    return function == null ? -1 : function.invokeInt(arguments);
  }
}
