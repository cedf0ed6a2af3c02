/** An example of a program that depends on the client. */
@NullMarked
package com.example.consumer;

import org.jspecify.annotations.NullMarked;
