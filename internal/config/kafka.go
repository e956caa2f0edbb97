package config

import "fmt"

// Kafka is the LAG_KAFKA_ settings, or the LAG_KAFKA_<NAME>_ ones of a further cluster.
type Kafka struct {
	Brokers        List   `desc:"bootstrap brokers, as host:port"`
	Name           string `desc:"the cluster's stream_cluster label; default unless set, or its name in LAG_KAFKA_CLUSTERS"`
	DiscoverGroups Switch `split_words:"true" default:"true" desc:"export the cluster's consumer groups; turn off where it is configured only for Druid"`
	Groups         List   `desc:"groups that must exist; they are read even when no listing shows them"`
	PropertiesFile string `split_words:"true" desc:"librdkafka properties, as kcat reads them"`
}

func (c *Config) loadClusters() error {
	if len(c.Kafka.Brokers) > 0 {
		if c.Kafka.Name == "" {
			c.Kafka.Name = "default"
		}
		c.Clusters = append(c.Clusters, c.Kafka)
	}
	for _, name := range c.KafkaClusters {
		cluster := Kafka{Name: name}
		if err := process(clusterPrefix(name), &cluster); err != nil {
			return err
		}
		if len(cluster.Brokers) == 0 {
			return fmt.Errorf("%s_BROKERS is not set, but LAG_KAFKA_CLUSTERS names %q", clusterPrefix(name), name)
		}
		c.Clusters = append(c.Clusters, cluster)
	}
	return nil
}
