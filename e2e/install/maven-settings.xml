<settings xmlns="http://maven.apache.org/SETTINGS/1.2.0">
  <mirrors>
    <!-- Druid's poms name other repositories, and need nothing from them. -->
    <mirror>
      <id>central-only</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///dev/null</url>
    </mirror>
  </mirrors>
</settings>
