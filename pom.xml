<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.psnode</groupId>
  <artifactId>ps-node-parent</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <name>ps-node</name>
  <description>A parameter server that keeps training whatever dies.</description>

  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
    </license>
  </licenses>

  <modules>
    <module>api</module>
    <module>transport</module>
    <module>client</module>
    <module>shards</module>
    <module>actors</module>
    <module>testkit</module>
    <module>trainer</module>
    <module>serving</module>
    <module>launcher</module>
    <module>bench</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <!-- Not "release": that hides sun.misc.Unsafe, which row storage needs on Java 17. -->
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
    <netty.version>4.2.21.Final</netty.version>
    <!-- The Aeron release that Pekko 1.7 is built against. -->
    <aeron.version>1.45.2</aeron.version>
    <gson.version>2.13.2</gson.version>
    <hadoop.version>3.4.1</hadoop.version>
    <slf4j.version>2.0.20</slf4j.version>
    <test.jvm.flags>-XX:+UseSerialGC --add-opens=java.base/sun.nio.ch=ALL-UNNAMED --add-opens=java.base/java.nio=ALL-UNNAMED</test.jvm.flags>
    <!-- Cluster tests are short and mostly wait: two run at a time, without the costly compiler. -->
    <forkCount>2</forkCount>
    <test.jit.flags>-XX:TieredStopAtLevel=1</test.jit.flags>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.apache.pekko</groupId>
        <artifactId>pekko-bom_2.13</artifactId>
        <version>1.7.0</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
      <dependency>
        <groupId>org.junit</groupId>
        <artifactId>junit-bom</artifactId>
        <version>5.14.5</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
      <dependency>
        <groupId>org.slf4j</groupId>
        <artifactId>slf4j-api</artifactId>
        <version>${slf4j.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.jspecify</groupId>
      <artifactId>jspecify</artifactId>
      <version>1.0.1</version>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.assertj</groupId>
      <artifactId>assertj-core</artifactId>
      <version>3.27.7</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.awaitility</groupId>
      <artifactId>awaitility</artifactId>
      <version>4.4.0</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-clean-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.4.2</version>
        </plugin>
        <!--
          The public modules name these two. They run in "verify", so that "install" and "deploy"
          carry sources and Javadoc, while "package" does not wait for them.
        -->
        <plugin>
          <artifactId>maven-source-plugin</artifactId>
          <version>3.3.1</version>
          <executions>
            <execution>
              <phase>verify</phase>
              <goals>
                <goal>jar-no-fork</goal>
              </goals>
            </execution>
          </executions>
        </plugin>
        <plugin>
          <artifactId>maven-javadoc-plugin</artifactId>
          <version>3.11.2</version>
          <configuration>
            <excludePackageNames>io.psnode.api.*:io.psnode.client.*:io.psnode.testkit.*</excludePackageNames>
            <doclint>all,-missing</doclint>
            <detectOfflineLinks>false</detectOfflineLinks>
            <quiet>true</quiet>
          </configuration>
          <executions>
            <execution>
              <phase>verify</phase>
              <goals>
                <goal>jar</goal>
              </goals>
            </execution>
          </executions>
        </plugin>
        <plugin>
          <artifactId>maven-shade-plugin</artifactId>
          <version>3.6.2</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.14.1</version>
          <configuration>
            <parameters>true</parameters>
            <!-- Through javax.tools, javac would not heed -XDignore.symbol.file. -->
            <forceLegacyJavacApi>true</forceLegacyJavacApi>
            <compilerArgs>
              <arg>-Xlint:all,-processing,-serial,-options,-try,-classfile,-path</arg>
              <!-- Silences the notice about sun.misc.Unsafe, which no annotation can. -->
              <arg>-XDignore.symbol.file</arg>
              <!-- Otherwise each "+" of strings generates classes when it first runs, which slows a start. -->
              <arg>-XDstringConcat=inline</arg>
            </compilerArgs>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.4</version>
          <configuration>
            <argLine>${test.jvm.flags} ${test.jit.flags} -Dtest.fork=${surefire.forkNumber}</argLine>
            <failIfNoSpecifiedTests>false</failIfNoSpecifiedTests>
            <environmentVariables>
              <AWS_EC2_METADATA_DISABLED>true</AWS_EC2_METADATA_DISABLED>
            </environmentVariables>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-failsafe-plugin</artifactId>
          <version>3.5.4</version>
          <configuration>
            <argLine>${test.jvm.flags} ${test.jit.flags} -Dtest.fork=${surefire.forkNumber}</argLine>
            <failIfNoSpecifiedTests>false</failIfNoSpecifiedTests>
            <environmentVariables>
              <AWS_EC2_METADATA_DISABLED>true</AWS_EC2_METADATA_DISABLED>
            </environmentVariables>
          </configuration>
        </plugin>
        <plugin>
          <groupId>com.diffplug.spotless</groupId>
          <artifactId>spotless-maven-plugin</artifactId>
          <version>3.11.0</version>
          <configuration>
            <java>
              <includes>
                <include>src/*/java/**/*.java</include>
                <include>examples/*/src/*/java/**/*.java</include>
              </includes>
              <googleJavaFormat>
                <version>1.28.0</version>
              </googleJavaFormat>
            </java>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>

  <profiles>
    <!-- Format check, Error Prone on all code, NullAway on source. Warnings are fatal. -->
    <profile>
      <id>lint</id>
      <build>
        <plugins>
          <plugin>
            <groupId>com.diffplug.spotless</groupId>
            <artifactId>spotless-maven-plugin</artifactId>
            <executions>
              <execution>
                <phase>validate</phase>
                <goals>
                  <goal>check</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-compiler-plugin</artifactId>
            <configuration>
              <compilerArgs combine.children="append">
                <arg>-XDcompilePolicy=simple</arg>
                <arg>--should-stop=ifError=FLOW</arg>
              </compilerArgs>
              <annotationProcessorPaths combine.children="append">
                <path>
                  <groupId>com.google.errorprone</groupId>
                  <artifactId>error_prone_core</artifactId>
                  <!-- The last release that runs on Java 17. -->
                  <version>2.42.0</version>
                </path>
                <path>
                  <groupId>com.uber.nullaway</groupId>
                  <artifactId>nullaway</artifactId>
                  <version>0.13.2</version>
                </path>
              </annotationProcessorPaths>
            </configuration>
            <executions>
              <execution>
                <id>default-compile</id>
                <configuration>
                  <compilerArgs combine.children="append">
                    <arg>-Xplugin:ErrorProne ${errorprone.flags} -Xep:NullAway:ERROR -XepOpt:NullAway:AnnotatedPackages=io.psnode -XepOpt:NullAway:ExcludedFieldAnnotations=picocli.CommandLine</arg>
                  </compilerArgs>
                </configuration>
              </execution>
              <execution>
                <id>default-testCompile</id>
                <configuration>
                  <compilerArgs combine.children="append">
                    <arg>-Xplugin:ErrorProne ${errorprone.flags} -Xep:NullAway:OFF -XepOpt:NullAway:AnnotatedPackages=io.psnode</arg>
                  </compilerArgs>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
      <properties>
        <maven.compiler.failOnWarning>true</maven.compiler.failOnWarning>
        <!-- Rows travel in flat arrays, and Netty and Pekko return a future from every send. -->
        <errorprone.flags>-XepExcludedPaths:.*/generated-sources/.* -Xep:ArrayRecordComponent:OFF -Xep:FutureReturnValueIgnored:OFF</errorprone.flags>
      </properties>
    </profile>
  </profiles>
</project>
