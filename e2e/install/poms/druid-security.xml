<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>lag-exporter.e2e</groupId>
  <artifactId>druid-security</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <!-- Basic auth and TLS for Druid 33. Their own 33.0.0 builds did not resolve; these versions run on it. -->
  <dependencies>
    <dependency>
      <groupId>org.apache.druid.extensions</groupId>
      <artifactId>druid-basic-security</artifactId>
      <version>37.0.0</version>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.apache.druid.extensions</groupId>
      <artifactId>simple-client-sslcontext</artifactId>
      <version>0.23.0</version>
      <exclusions>
        <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
