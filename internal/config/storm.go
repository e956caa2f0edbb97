package config

import "errors"

// Storm is the LAG_STORM_ settings.
type Storm struct {
	Zookeeper List `desc:"ZooKeeper servers that hold Trident and legacy spout positions, as host:port"`
}

func (c *Config) validateStorm() error {
	if len(c.Storm.Zookeeper) > 0 && len(c.Clusters) == 0 {
		return errors.New("LAG_STORM_ZOOKEEPER needs LAG_KAFKA_BROKERS, the cluster that the spouts read")
	}
	return nil
}
