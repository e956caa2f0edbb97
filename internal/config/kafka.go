package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Kafka is the LAG_KAFKA_ settings, or the LAG_KAFKA_<NAME>_ ones of a further cluster.
type Kafka struct {
	Brokers               List   `desc:"bootstrap brokers, as host:port"`
	Name                  string `desc:"the cluster's stream_cluster label; default unless set, or its name in LAG_KAFKA_CLUSTERS"`
	DiscoverGroups        Switch `split_words:"true" default:"true" desc:"export the cluster's consumer groups; turn off where it is configured only for Druid"`
	Groups                List   `desc:"groups that must exist; they are read even when no listing shows them"`
	PropertiesFile        string `split_words:"true" desc:"librdkafka properties, as kcat reads them; the variables below override them"`
	SecurityProtocol      string `split_words:"true" desc:"plaintext, ssl, sasl_plaintext or sasl_ssl"`
	SaslMechanism         string `split_words:"true" desc:"PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or GSSAPI"`
	SaslUsername          string `split_words:"true" desc:"user for PLAIN and SCRAM"`
	SaslPassword          Secret `split_words:"true" desc:"password for PLAIN and SCRAM"`
	SaslPasswordFile      string `split_words:"true" desc:"file that holds the password"`
	OauthClientSecret     Secret `split_words:"true" desc:"OIDC client secret"`
	OauthClientSecretFile string `split_words:"true" desc:"file that holds the OIDC client secret"`
	SslKeyPassword        Secret `split_words:"true" desc:"password of the TLS client key"`
	SslKeyPasswordFile    string `split_words:"true" desc:"file that holds the password of the TLS client key"`
	MskIamRegion          string `split_words:"true" desc:"AWS region of an MSK cluster; setting it turns IAM authentication on"`

	// Prefix starts the names of this cluster's variables, for messages.
	Prefix string `ignored:"true"`
}

func (c *Config) loadClusters() error {
	c.Kafka.Prefix = prefix + "_KAFKA"
	if len(c.Kafka.Brokers) > 0 {
		if c.Kafka.Name == "" {
			c.Kafka.Name = "default"
		}
		c.Clusters = append(c.Clusters, c.Kafka)
	} else if name := c.Kafka.firstSet(); name != "" {
		return fmt.Errorf("%s is set, but LAG_KAFKA_BROKERS is not; it never applies to brokers found in a Druid spec", name)
	}
	for _, name := range c.KafkaClusters {
		cluster := Kafka{Name: name, Prefix: clusterPrefix(name)}
		if err := process(cluster.Prefix, &cluster); err != nil {
			return err
		}
		if len(cluster.Brokers) == 0 {
			return fmt.Errorf("%s_BROKERS is not set, but LAG_KAFKA_CLUSTERS names %q", cluster.Prefix, name)
		}
		c.Clusters = append(c.Clusters, cluster)
	}
	for i := range c.Clusters {
		if err := c.Clusters[i].validate(c.Clusters[:i]); err != nil {
			return err
		}
	}
	return nil
}

var clusterName = regexp.MustCompile(`^[\w.-]+$`)

// checkClusterNames comes before anything makes variable names of them.
func (c *Config) checkClusterNames() error {
	for _, name := range c.KafkaClusters {
		if !clusterName.MatchString(name) {
			return fmt.Errorf("LAG_KAFKA_CLUSTERS: %q is not a name of letters, digits, dots, dashes and underscores", name)
		}
	}
	return nil
}

// firstSet names a variable that means nothing without brokers, if one is set.
func (k *Kafka) firstSet() string {
	set := ourVariables()
	for _, setting := range settingsOf(k.Prefix, &Kafka{}) {
		if set[setting.Name] != "" && setting.Default == "" && setting.Name != k.Prefix+"_BROKERS" {
			return setting.Name
		}
	}
	return ""
}

func (k *Kafka) validate(earlier []Kafka) (err error) {
	if k.Brokers, err = BrokerAddresses(k.Brokers); err != nil {
		return fmt.Errorf("%s_BROKERS: %w", k.Prefix, err)
	}
	if k.Name == "unknown" {
		return fmt.Errorf("%s_NAME: %q is the label of consumers that match no cluster; choose another", k.Prefix, k.Name)
	}
	for _, other := range earlier {
		switch {
		case other.Prefix == k.Prefix:
			return fmt.Errorf("LAG_KAFKA_CLUSTERS: two names share the variables %s_…", k.Prefix)
		case other.Name == k.Name:
			return fmt.Errorf("%s_NAME and %s_NAME are both %q; each cluster needs its own", other.Prefix, k.Prefix, k.Name)
		}
	}
	for _, err := range []error{
		k.SaslPassword.check(k.Prefix+"_SASL_PASSWORD", k.SaslPasswordFile),
		k.OauthClientSecret.check(k.Prefix+"_OAUTH_CLIENT_SECRET", k.OauthClientSecretFile),
		k.SslKeyPassword.check(k.Prefix+"_SSL_KEY_PASSWORD", k.SslKeyPasswordFile),
	} {
		if err != nil {
			return err
		}
	}
	return nil
}

var (
	listenerPrefix = regexp.MustCompile(`^\w+://`)
	hostName       = regexp.MustCompile(`^[\w.-]+$`)
)

// BrokerAddresses puts a bootstrap list in the one form that can be compared: sorted, each a lower-case host:port.
// A listener name in front is dropped, as Kafka's Java client drops it, and the port is 9092 unless given.
func BrokerAddresses(typed []string) ([]string, error) {
	var addresses []string
	for _, item := range strings.FieldsFunc(strings.Join(typed, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if strings.Contains(item, "@") {
			return nil, errors.New("an address holds a user or password; give only host:port")
		}
		address := strings.ToLower(strings.TrimSuffix(listenerPrefix.ReplaceAllString(item, ""), "/"))
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":9092"
		}
		host, port, _ := net.SplitHostPort(address)
		number, _ := strconv.ParseUint(port, 10, 32)
		if _, notIP := netip.ParseAddr(host); number == 0 || number > 65535 || notIP != nil && !hostName.MatchString(host) {
			return nil, fmt.Errorf("%q is not host:port", item)
		}
		addresses = append(addresses, net.JoinHostPort(host, strconv.FormatUint(number, 10)))
	}
	if len(addresses) == 0 {
		return nil, errors.New("no broker is named")
	}
	slices.Sort(addresses)
	return slices.Compact(addresses), nil
}
