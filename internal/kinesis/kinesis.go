// Package kinesis measures how far behind a position in a Kinesis shard is, in time.
package kinesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// druidDefaultEndpoint is what Druid reads when a spec names none.
const druidDefaultEndpoint = "kinesis.us-east-1.amazonaws.com"

// Streams are the Kinesis streams of the configured region.
type Streams struct {
	// region is nil unless Kinesis is configured.
	region *region
	// places are those that a spec may name. The first is the one that is called.
	places []string
}

// New touches no SDK unless Kinesis is configured, and calls nothing either way.
func New(cfg config.Kinesis, interval time.Duration) (*Streams, error) {
	if cfg.Region == "" {
		return &Streams{}, nil
	}
	var streams Streams
	own := cmp.Or(cfg.Endpoint, "kinesis."+cfg.Region+".amazonaws.com")
	for _, endpoint := range append([]string{own}, cfg.SpecEndpoints...) {
		place, err := placeOf(endpoint)
		if err != nil {
			return nil, fmt.Errorf("a Kinesis endpoint is %w", err)
		}
		streams.places = append(streams.places, place)
	}
	client, err := newClient(cfg)
	if err != nil {
		return nil, fmt.Errorf("LAG_KINESIS_REGION is set, but the AWS settings cannot be loaded: %w", err)
	}
	streams.region = newRegion(cfg.Region, client, max(cfg.ProbePeriod, interval))
	return &streams, nil
}

// For returns the collector.Prober behind the endpoint of a Druid spec, or the reason why there is none.
// The endpoint is only compared: no request, and so no credential, ever goes to it.
func (s *Streams) For(endpoint string) (collector.Stream, error) {
	if s.region == nil {
		return nil, errors.New("it reads from Kinesis, and LAG_KINESIS_REGION is not set")
	}
	place, err := placeOf(cmp.Or(endpoint, druidDefaultEndpoint))
	if err != nil {
		return nil, fmt.Errorf("its Kinesis endpoint is %w", err)
	}
	if !slices.Contains(s.places, place) {
		return nil, fmt.Errorf("it reads from Kinesis at %q, but the exporter is set to %q (LAG_KINESIS_REGION, LAG_KINESIS_ENDPOINT)", place, s.places[0])
	}
	return s.region, nil
}

// awsHost matches the public, FIPS, dual-stack and VPC endpoints of a region, which all lead to the same streams.
var awsHost = regexp.MustCompile(`(?:^|\.)kinesis(?:-fips)?\.([a-z0-9-]+)\.(?:(?:vpce\.)?amazonaws\.com(?:\.cn)?|api\.aws)$`)

// placeOf is the same for endpoints that lead to the same streams: the region for those of AWS, and else host:port.
func placeOf(endpoint string) (string, error) {
	parsed, err := config.KinesisEndpoint(endpoint)
	if err != nil {
		return "", err
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
	if match := awsHost.FindStringSubmatch(host); match != nil {
		return match[1], nil
	}
	return net.JoinHostPort(host, config.Port(parsed)), nil
}

func newClient(cfg config.Kinesis) (*kinesis.Client, error) {
	base, err := awsconfig.LoadDefaultConfig(context.Background(), awsconfig.WithRegion(cfg.Region),
		awsconfig.WithHTTPClient(awshttp.NewBuildableClient()), awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, err
	}
	// The SDK would follow a redirect to any host with the signed request.
	base.HTTPClient = &http.Client{
		Transport:     base.HTTPClient.(*awshttp.BuildableClient).GetTransport(),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	credentials := base.Credentials
	if cfg.RoleArn != "" {
		credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(base), cfg.RoleArn, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = "lag-exporter"
			if cfg.ExternalID != "" {
				o.ExternalID = &cfg.ExternalID
			}
		}), func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	}
	return kinesis.NewFromConfig(base, func(o *kinesis.Options) {
		// The SDK's quick retries would take read quota from the ingestion just when it is short.
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		o.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			found, err := credentials.Retrieve(ctx)
			if err != nil {
				err = snapshot.Faultf(snapshot.Authentication, "no AWS credentials: %w", fault(err))
			}
			return found, err
		})
		if cfg.Endpoint != "" {
			o.BaseEndpoint = &cfg.Endpoint
		}
	}), nil
}
