<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.psnode</groupId>
    <artifactId>ps-node-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>ps-node-api</artifactId>
  <description>Shared vocabulary: specs, the key hash, placement and errors.</description>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-source-plugin</artifactId>
      </plugin>
      <plugin>
        <artifactId>maven-javadoc-plugin</artifactId>
      </plugin>
    </plugins>
  </build>
</project>
