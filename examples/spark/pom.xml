<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <!-- For the compiler's settings and -Plint alone. This is no module of the default build. -->
  <parent>
    <groupId>io.psnode</groupId>
    <artifactId>ps-node-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>
  <artifactId>ps-node-spark-example</artifactId>
  <description>Trains from Spark's mapPartitions through a shipped table.</description>

  <properties>
    <spark.version>3.5.10</spark.version>
    <spark.scala>2.12</spark.scala>
    <seeds>127.0.0.1:7355</seeds>
  </properties>

  <dependencies>
    <!-- First, as on a cluster, where Spark's jars come before the job's. -->
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-core_${spark.scala}</artifactId>
      <version>${spark.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>io.psnode</groupId>
      <artifactId>ps-node-client</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <!-- `mvn compile exec:exec` stands in for spark-submit, with Spark in local mode. -->
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.6.4</version>
        <configuration>
          <executable>java</executable>
          <classpathScope>compile</classpathScope>
          <environmentVariables>
            <SPARK_LOCAL_IP>127.0.0.1</SPARK_LOCAL_IP>
          </environmentVariables>
          <arguments>
            <argument>--add-opens=java.base/sun.nio.ch=ALL-UNNAMED</argument>
            <argument>--add-opens=java.base/java.nio=ALL-UNNAMED</argument>
            <argument>-Dspark.master=local[4]</argument>
            <argument>-Dspark.ui.enabled=false</argument>
            <argument>-Dspark.log.level=WARN</argument>
            <argument>-classpath</argument>
            <classpath/>
            <argument>io.psnode.examples.spark.SparkTraining</argument>
            <argument>${seeds}</argument>
          </arguments>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
