<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.psnode</groupId>
    <artifactId>ps-node-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>ps-node-shards</artifactId>
  <description>Row storage, optimizers, snapshots, and the replica and placement state machines.</description>

  <properties>
    <!-- The simulator and the model tests run long enough to repay it. -->
    <test.jit.flags>-XX:TieredStopAtLevel=4</test.jit.flags>
    <!-- As in the jar's manifest. -->
    <test.jvm.flags>-XX:+UseSerialGC --add-exports=java.base/jdk.internal.module=ALL-UNNAMED --add-exports=java.base/jdk.internal.vm.vector=ALL-UNNAMED</test.jvm.flags>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.psnode</groupId>
      <artifactId>ps-node-api</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>net.java.dev.jna</groupId>
      <artifactId>jna</artifactId>
      <version>5.19.1</version>
    </dependency>
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
      <version>${gson.version}</version>
    </dependency>
    <!-- The simulator runs the client's call logic. -->
    <dependency>
      <groupId>io.psnode</groupId>
      <artifactId>ps-node-client</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
