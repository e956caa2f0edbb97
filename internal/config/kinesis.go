package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// Kinesis is the LAG_KINESIS_ settings. Credentials come from the AWS SDK's own variables and files.
type Kinesis struct {
	Region        string        `desc:"AWS region of the streams; setting it turns Kinesis on"`
	Endpoint      string        `desc:"URL to call instead of the region's public endpoint, such as a VPC endpoint"`
	SpecEndpoints List          `split_words:"true" desc:"other addresses by which Druid specs name that same Kinesis; they are never called"`
	RoleArn       string        `split_words:"true" desc:"IAM role to assume"`
	ExternalID    string        `split_words:"true" desc:"external id that the role asks for"`
	ProbePeriod   time.Duration `split_words:"true" default:"30s" desc:"least time between two probes of a shard, which share its read quota with the ingestion; at least 1s"`
}

var (
	awsRegion = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)
	awsRole   = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:role/\S+$`)
)

func (k *Kinesis) validate() error {
	k.Region = strings.ToLower(k.Region)
	switch {
	case k.Region == "" && (k.Endpoint != "" || k.RoleArn != "" || k.ExternalID != "" || len(k.SpecEndpoints) > 0):
		return errors.New("LAG_KINESIS_REGION is not set, but other LAG_KINESIS_ settings are")
	case k.Region == "":
		return nil
	case !awsRegion.MatchString(k.Region):
		return fmt.Errorf("LAG_KINESIS_REGION: %q is not one region, such as us-east-1", k.Region)
	case k.RoleArn != "" && !awsRole.MatchString(k.RoleArn):
		return fmt.Errorf("LAG_KINESIS_ROLE_ARN: %q is not of the form arn:aws:iam::ACCOUNT:role/NAME", k.RoleArn)
	case k.ExternalID != "" && k.RoleArn == "":
		return errors.New("LAG_KINESIS_EXTERNAL_ID needs LAG_KINESIS_ROLE_ARN")
	case k.ProbePeriod < time.Second:
		return fmt.Errorf("LAG_KINESIS_PROBE_PERIOD: %s is below the least, 1s", k.ProbePeriod)
	}
	for _, endpoint := range k.SpecEndpoints {
		if _, err := KinesisEndpoint(endpoint); err != nil {
			return fmt.Errorf("LAG_KINESIS_SPEC_ENDPOINTS: %w", err)
		}
	}
	if k.Endpoint != "" {
		endpoint, err := KinesisEndpoint(k.Endpoint)
		if err != nil {
			return fmt.Errorf("LAG_KINESIS_ENDPOINT: %w", err)
		}
		k.Endpoint = endpoint.String()
	}
	return nil
}

// KinesisEndpoint parses an endpoint as Druid takes it: a URL, or a host that is reached over https.
// Its error does not quote the text, which may hold a password.
func KinesisEndpoint(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Hostname() == "" || endpoint.User != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("not a host, or an http or https URL without a user")
	}
	return endpoint, nil
}
