<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId>
  <artifactId>consumer</artifactId>
  <version>1</version>
  <description>A project of its own that uses the client, and tests itself with the testkit.</description>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>
    <psnode.version>0.1.0</psnode.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.psnode</groupId>
      <artifactId>ps-node-client</artifactId>
      <version>${psnode.version}</version>
    </dependency>
    <dependency>
      <groupId>io.psnode</groupId>
      <artifactId>ps-node-testkit</artifactId>
      <version>${psnode.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- Maven 3.8's default versions know neither Java 17 nor JUnit 5. -->
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.4</version>
        <configuration>
          <failIfNoTests>true</failIfNoTests>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
