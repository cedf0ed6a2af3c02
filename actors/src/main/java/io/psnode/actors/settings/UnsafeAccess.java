package io.psnode.actors.settings;

import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** Rows and Pekko need {@code sun.misc.Unsafe}, which Java 23 and later can deny. */
public final class UnsafeAccess {
  private UnsafeAccess() {}

  /** Throws {@link StartException} where it is denied. */
  public static void require() {
    try {
      Field instance = Unsafe.class.getDeclaredField("theUnsafe");
      instance.setAccessible(true);
      int unused = ((Unsafe) instance.get(null)).arrayBaseOffset(byte[].class);
    } catch (ReflectiveOperationException | UnsupportedOperationException denied) {
      throw new StartException(
          "this JVM denies sun.misc.Unsafe, which a node needs. Give java the flag"
              + " --sun-misc-unsafe-memory-access=allow, for example in JDK_JAVA_OPTIONS",
          denied);
    }
  }
}
