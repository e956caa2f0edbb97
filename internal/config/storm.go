package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Storm is the LAG_STORM_ settings. A KafkaSpout needs none of them, as it commits to Kafka.
type Storm struct {
	Zookeeper             List   `desc:"ZooKeeper servers that hold Trident and legacy spout positions, as host:port; the last may end in a /chroot"`
	ZookeeperUsername     string `split_words:"true" desc:"user for ZooKeeper's digest authentication"`
	ZookeeperPassword     Secret `split_words:"true" desc:"password for ZooKeeper's digest authentication"`
	ZookeeperPasswordFile string `split_words:"true" desc:"file that holds the password"`
	TridentRoots          List   `split_words:"true" default:"/transactional" desc:"values of transactional.zookeeper.root"`
	SpoutRoots            List   `split_words:"true" desc:"values of zkRoot, for legacy storm-kafka spouts"`
	Spouts                List   `desc:"ids of the spouts that must exist in ZooKeeper"`
	KafkaCluster          string `split_words:"true" desc:"name of the Kafka cluster that those spouts read; needed when there are several"`
	SpoutClusters         Pairs  `split_words:"true" desc:"spout=cluster, for spouts that read another Kafka cluster than that"`
	TridentGroups         Pairs  `split_words:"true" desc:"spout=group, for Trident spouts with a group.id: the group is hidden. Write spout= for one that has none"`
	FindDuplicates        Switch `split_words:"true" default:"true" desc:"hide a group while it moves in step with a Trident spout that is not in LAG_STORM_TRIDENT_GROUPS"`

	// Chroot is taken off Zookeeper when the settings are loaded. Every root lies below it.
	Chroot string `ignored:"true"`
}

func (c *Config) validateStorm() error {
	s := &c.Storm
	if len(s.Zookeeper) == 0 {
		if len(s.SpoutRoots)+len(s.Spouts)+len(s.SpoutClusters)+len(s.TridentGroups) > 0 ||
			s.ZookeeperUsername+string(s.ZookeeperPassword)+s.ZookeeperPasswordFile+s.KafkaCluster != "" {
			return errors.New("LAG_STORM_ZOOKEEPER is not set, but other LAG_STORM_ settings are")
		}
		return nil
	}
	if (s.ZookeeperUsername != "") != (s.ZookeeperPassword != "" || s.ZookeeperPasswordFile != "") {
		return errors.New("LAG_STORM_ZOOKEEPER_USERNAME and LAG_STORM_ZOOKEEPER_PASSWORD (or its _FILE form) go together")
	}
	return cmp.Or(
		s.ZookeeperPassword.check("LAG_STORM_ZOOKEEPER_PASSWORD", s.ZookeeperPasswordFile),
		s.splitServers(),
		cleanRoots("LAG_STORM_TRIDENT_ROOTS", &s.TridentRoots),
		cleanRoots("LAG_STORM_SPOUT_ROOTS", &s.SpoutRoots),
		s.chooseCluster(c.Clusters),
	)
}

var zooKeeperHost = regexp.MustCompile(`^[\w.:%-]+$`)

// splitServers reads a ZooKeeper connect string, in which the port is optional.
func (s *Storm) splitServers() error {
	for i, item := range s.Zookeeper {
		if strings.Contains(item, "://") || strings.Contains(item, "@") {
			return errors.New("LAG_STORM_ZOOKEEPER: write each server as host:port, with no scheme or user")
		}
		server, chroot, hasChroot := strings.Cut(item, "/")
		if chroot = path.Join("/", chroot); hasChroot {
			if s.Chroot != "" && s.Chroot != chroot {
				return fmt.Errorf("LAG_STORM_ZOOKEEPER: %q and %q are two chroots; keep one", s.Chroot, chroot)
			}
			s.Chroot = chroot
		}
		host, port, err := net.SplitHostPort(server)
		if err != nil {
			host, port, err = net.SplitHostPort(server + ":2181")
		}
		if number, _ := strconv.Atoi(port); err != nil || number < 1 || number > 65535 || !zooKeeperHost.MatchString(host) {
			return fmt.Errorf("LAG_STORM_ZOOKEEPER: %q is not host:port", server)
		}
		s.Zookeeper[i] = net.JoinHostPort(host, port)
	}
	return nil
}

func cleanRoots(name string, roots *List) error {
	var clean List
	for _, root := range *roots {
		if !strings.HasPrefix(root, "/") {
			return fmt.Errorf("%s: %q does not start with /", name, root)
		}
		if root = path.Clean(root); !slices.Contains(clean, root) {
			clean = append(clean, root)
		}
	}
	*roots = clean
	return nil
}

// chooseCluster never guesses: against the wrong cluster, a topic of the same name gives a lag that looks real.
func (s *Storm) chooseCluster(clusters []Kafka) error {
	var names []string
	for _, cluster := range clusters {
		names = append(names, cluster.Name)
	}
	switch {
	case len(names) == 0:
		return errors.New("LAG_STORM_ZOOKEEPER needs LAG_KAFKA_BROKERS, the cluster that the spouts read")
	case s.KafkaCluster == "" && len(names) > 1:
		return fmt.Errorf("LAG_STORM_KAFKA_CLUSTER must say which of %q the spouts read", names)
	case s.KafkaCluster == "":
		s.KafkaCluster = names[0]
	case !slices.Contains(names, s.KafkaCluster):
		return fmt.Errorf("LAG_STORM_KAFKA_CLUSTER: %q is not one of %q", s.KafkaCluster, names)
	}
	for _, name := range slices.Sorted(maps.Values(s.SpoutClusters)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("LAG_STORM_SPOUT_CLUSTERS: %q is not one of %q", name, names)
		}
	}
	return nil
}
