package io.psnode.testkit.internal;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Tells {@link ErrorLogCheck} which errors a test, or every test of a class, may cause. They stay
 * allowed until the class ends, because a cluster that its tests share may log them late.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.METHOD, ElementType.TYPE})
public @interface ExpectedError {
  /** A log line is allowed if it contains any of these texts. */
  String[] value();
}
