package config

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Druid is the LAG_DRUID_ settings.
type Druid struct {
	URL           List   `desc:"Overlords or Routers, tried in turn"`
	Username      string `desc:"basic auth user"`
	Password      Secret `desc:"basic auth password"`
	PasswordFile  string `split_words:"true" desc:"file that holds the password; it may be rotated"`
	CAFile        string `split_words:"true" desc:"PEM file of the authorities that signed Druid's certificates; the system's unless set"`
	CertFile      string `split_words:"true" desc:"PEM file of a client certificate; it may be rotated"`
	KeyFile       string `split_words:"true" desc:"PEM file of that certificate's key"`
	ServerName    string `split_words:"true" desc:"name to expect in the certificate of a Druid process that is addressed by IP, or by a name that its certificate lacks"`
	Supervisors   List   `desc:"supervisors that must exist; they are read even when no listing shows them"`
	KafkaClusters Routes `split_words:"true" desc:"supervisor=cluster pairs, for supervisors whose spec does not lead to their Kafka cluster; * stands for every other supervisor"`
}

// Routes maps supervisor ids to the names of Kafka clusters.
type Routes map[string]string

// Decode implements envconfig.Decoder.
func (r *Routes) Decode(value string) error {
	if err := (*Pairs)(r).decode(value, strings.LastIndex); err != nil {
		return err
	}
	for supervisor, cluster := range *r {
		if cluster == "" {
			return fmt.Errorf("%q is given no cluster", supervisor)
		}
	}
	return nil
}

// Cluster returns the cluster set by hand for a supervisor, or "".
func (r Routes) Cluster(supervisor string) string {
	if cluster, ok := r[supervisor]; ok {
		return cluster
	}
	return r["*"]
}

// Addresses parses URL. Its errors quote no part of an address, which might hold a password.
func (d *Druid) Addresses() ([]*url.URL, error) {
	var addresses []*url.URL
	for i, text := range d.URL {
		address, problem := parseDruidURL(text)
		if problem != "" {
			return nil, fmt.Errorf("LAG_DRUID_URL: address %d %s", i+1, problem)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

func parseDruidURL(text string) (address *url.URL, problem string) {
	address, err := url.Parse(text)
	switch {
	case err != nil || address.Hostname() == "" || (address.Scheme != "http" && address.Scheme != "https"):
		return nil, "is not like http://overlord:8081 or https://router:9088"
	case address.User != nil:
		return nil, "holds credentials; move them to LAG_DRUID_USERNAME and LAG_DRUID_PASSWORD"
	case address.RawQuery != "":
		return nil, "has a query; give only the scheme, host, port and any path prefix"
	}
	if _, err := strconv.ParseUint(address.Port(), 10, 16); address.Port() != "" && err != nil {
		return nil, "has a port above 65535"
	}
	// People copy the address of the web console, or of an API call.
	prefix, _, _ := strings.Cut(address.Path+"/", "/druid/indexer/")
	prefix, _, _ = strings.Cut(prefix, "/unified-console.html")
	return &url.URL{Scheme: address.Scheme, Host: address.Host, Path: strings.TrimRight(prefix, "/")}, ""
}

func (d *Druid) validate() error {
	addresses, err := d.Addresses()
	if err != nil {
		return err
	}
	hasPassword := d.Password != "" || d.PasswordFile != ""
	hasTLS := d.CAFile != "" || d.CertFile != "" || d.ServerName != ""
	switch {
	case len(addresses) == 0 && (hasPassword || hasTLS || d.Username != "" || len(d.Supervisors)+len(d.KafkaClusters) > 0):
		return errors.New("LAG_DRUID_URL is not set, but other LAG_DRUID_ settings are")
	case hasPassword && d.Username == "":
		return errors.New("LAG_DRUID_USERNAME is not set, but a password is")
	case !hasPassword && d.Username != "":
		return errors.New("LAG_DRUID_USERNAME is set, but neither LAG_DRUID_PASSWORD nor LAG_DRUID_PASSWORD_FILE is")
	case strings.Contains(d.Username, ":"):
		return errors.New("LAG_DRUID_USERNAME holds a colon; the password goes in LAG_DRUID_PASSWORD")
	case (d.CertFile == "") != (d.KeyFile == ""):
		return errors.New("LAG_DRUID_CERT_FILE and LAG_DRUID_KEY_FILE go together; only one is set")
	}
	return d.Password.check("LAG_DRUID_PASSWORD", d.PasswordFile)
}
