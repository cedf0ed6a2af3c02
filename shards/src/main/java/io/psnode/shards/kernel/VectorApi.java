package io.psnode.shards.kernel;

import static java.lang.invoke.MethodHandles.insertArguments;
import static java.lang.invoke.MethodHandles.permuteArguments;
import static java.lang.invoke.MethodType.methodType;

import io.psnode.shards.memory.Memory;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.ByteOrder;

/**
 * Finds the JDK's vector operations for {@link VectorKernels} and {@link DotKernel}. Their module
 * is still incubating: a JVM loads it only when asked, and its access to memory differs from one
 * release to the next. In all handles a vector is an {@code Object}.
 */
public final class VectorApi {
  static final int LANES = 8;
  public static final int BYTES = LANES * Float.BYTES;

  private static final String MODULE = "jdk.incubator.vector";
  private static final String INTRINSICS = "jdk.internal.vm.vector.VectorSupport";
  private static final MethodType LOAD = methodType(Object.class, long.class);
  private static final MethodType STORE = methodType(void.class, long.class, Object.class);

  private final Class<?> vector;
  private final Class<?> floats;
  private final Class<?> speciesType;
  private final Object species;

  /** Needs the {@code Add-Exports} of the jar's manifest. */
  VectorApi() throws ReflectiveOperationException {
    int release = Runtime.version().feature();
    if (release > 17 && release < 22) {
      throw new UnsupportedOperationException("Java 18 to 21 need a flag for native access");
    }
    Class.forName("jdk.internal.module.Modules")
        .getMethod("loadModule", String.class)
        .invoke(null, MODULE);
    vector = Class.forName(MODULE + ".Vector");
    floats = Class.forName(MODULE + ".FloatVector");
    speciesType = Class.forName(MODULE + ".VectorSpecies");
    species = floats.getField("SPECIES_256").get(null);
    Object widest = floats.getField("SPECIES_PREFERRED").get(null);
    if ((int) speciesType.getMethod("length").invoke(widest) < LANES) {
      throw new UnsupportedOperationException("the processor has no 256-bit vectors");
    }
  }

  MethodHandle unary(String name) throws ReflectiveOperationException {
    return find(floats.getMethod(name));
  }

  MethodHandle binary(String name) throws ReflectiveOperationException {
    return find(floats.getMethod(name, vector));
  }

  /** Adds a vector's lanes, in any order. */
  MethodHandle sumOfLanes() throws ReflectiveOperationException {
    Class<?> associative = Class.forName(MODULE + ".VectorOperators$Associative");
    Object add = Class.forName(MODULE + ".VectorOperators").getField("ADD").get(null);
    return insertArguments(find(floats.getMethod("reduceLanes", associative)), 1, add);
  }

  MethodHandle broadcast() throws ReflectiveOperationException {
    return find(floats.getMethod("broadcast", speciesType, float.class)).bindTo(species);
  }

  /** From an address. */
  MethodHandle load() throws ReflectiveOperationException {
    if (Runtime.version().feature() == 17) {
      return loadOnJava17();
    }
    Method load =
        floats.getMethod("fromMemorySegment", speciesType, segment(), long.class, ByteOrder.class);
    return insertArguments(
        insertArguments(find(load), 0, species, allMemory()), 1, ByteOrder.nativeOrder());
  }

  /** To an address. */
  MethodHandle store() throws ReflectiveOperationException {
    if (Runtime.version().feature() == 17) {
      return storeOnJava17();
    }
    Method store = floats.getMethod("intoMemorySegment", segment(), long.class, ByteOrder.class);
    MethodHandle bound =
        insertArguments(insertArguments(find(store), 3, ByteOrder.nativeOrder()), 1, allMemory());
    return permuteArguments(bound, STORE, 1, 0);
  }

  private static Class<?> segment() throws ClassNotFoundException {
    return Class.forName("java.lang.foreign.MemorySegment");
  }

  private static Object allMemory() throws ReflectiveOperationException {
    Object start = segment().getField("NULL").get(null);
    return segment().getMethod("reinterpret", long.class).invoke(start, Long.MAX_VALUE);
  }

  /**
   * Java 17's public way is a buffer, whose checks cost half of the gain. The intrinsic behind it
   * takes an address, and a callback that does the work until the JIT replaces the call.
   */
  private MethodHandle loadOnJava17() throws ReflectiveOperationException {
    Method fromArray = floats.getMethod("fromArray", speciesType, float[].class, int.class);
    Object callback =
        callback(
            "LoadOperation",
            (self, method, arguments) -> {
              float[] lanes = new float[LANES];
              Memory.copy(null, (long) arguments[0], lanes, Memory.FLOATS, BYTES);
              return fromArray.invoke(null, species, lanes, 0);
            });
    MethodHandle load = insertArguments(intrinsic("load"), 2, 0, species, callback);
    return permuteArguments(load.asType(LOAD.appendParameterTypes(long.class)), LOAD, 0, 0);
  }

  private MethodHandle storeOnJava17() throws ReflectiveOperationException {
    Method toArray = floats.getMethod("toArray");
    Object callback =
        callback(
            "StoreVectorOperation",
            (self, method, arguments) -> {
              Object lanes = toArray.invoke(arguments[2]);
              Memory.copy(lanes, Memory.FLOATS, null, (long) arguments[0], BYTES);
              return self;
            });
    MethodHandle store = insertArguments(intrinsic("store"), 3, 0, callback);
    return permuteArguments(store.asType(STORE.appendParameterTypes(long.class)), STORE, 0, 1, 0);
  }

  /** Bound to this species, and to native memory. */
  private MethodHandle intrinsic(String name) throws ReflectiveOperationException {
    Object type = speciesType.getMethod("vectorType").invoke(species);
    for (Method method : Class.forName(INTRINSICS).getMethods()) {
      if (method.getName().equals(name)) {
        return insertArguments(find(method), 0, type, float.class, LANES, null);
      }
    }
    throw new NoSuchMethodException(INTRINSICS + "." + name);
  }

  private static Object callback(String type, InvocationHandler body)
      throws ClassNotFoundException {
    Class<?>[] types = {Class.forName(INTRINSICS + "$" + type)};
    return Proxy.newProxyInstance(VectorApi.class.getClassLoader(), types, body);
  }

  private static MethodHandle find(Method method) throws IllegalAccessException {
    MethodHandle handle = MethodHandles.lookup().unreflect(method);
    return handle.asType(handle.type().erase());
  }
}
