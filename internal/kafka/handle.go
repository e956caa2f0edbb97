package kafka

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"lag-exporter/snapshot"
)

// handle is one librdkafka client. It is a consumer that never subscribes, and not a plain admin client, which
// dereferences a null group when a coordinator moves and has no way to read errors or requests for a token.
type handle struct {
	cluster  *cluster
	settings *settings
	openedAt time.Time
	consumer *rd.Consumer
	admin    *rd.AdminClient

	// worn tells the lane to give later calls a new handle.
	worn        atomic.Bool
	hasAnswered atomic.Bool
	// connected ends when no broker can be reached.
	connected  context.Context
	disconnect context.CancelFunc
	// polling is held by whoever takes the consumer's events.
	polling chan struct{}

	// users and finished belong to the lane.
	lane     *lane
	users    int
	finished chan struct{}

	mu        sync.Mutex
	trouble   error
	troubleAt time.Time
}

// ownName is the default client id and group id. The group is never joined or committed to, so it never comes to exist.
const ownName = "lag-exporter"

func openHandle(c *cluster, s *settings, extra properties) (*handle, error) {
	all := properties{
		"client.id":                          ownName,
		"group.id":                           ownName,
		"socket.timeout.ms":                  "15000",
		"socket.connection.setup.timeout.ms": "10000",
		"socket.keepalive.enable":            "true",
		"reconnect.backoff.max.ms":           strconv.Itoa(int(min(max(c.interval/2, 100*time.Millisecond), 2*time.Second).Milliseconds())),
		"enable.metrics.push":                "false",
		"bootstrap.servers":                  strings.Join(c.cfg.Brokers, ","),
	}
	if s.properties["debug"] == "" {
		all["log_level"] = "0" // What matters also arrives as an event.
	}
	if s.properties["reconnect.backoff.ms"] != "" {
		delete(all, "reconnect.backoff.max.ms")
	}
	for _, layer := range []properties{s.properties, fixedProperties(), extra} {
		maps.Copy(all, layer)
	}
	conf := rd.ConfigMap{}
	for key, value := range all {
		conf[key] = value
	}
	consumer, err := rd.NewConsumer(&conf)
	if err != nil {
		return nil, err
	}
	h := &handle{cluster: c, settings: s, openedAt: time.Now(), consumer: consumer, polling: make(chan struct{}, 1), finished: make(chan struct{})}
	h.connected, h.disconnect = context.WithCancel(c.running)
	if h.admin, err = rd.NewAdminClientFromConsumer(consumer); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *handle) close() {
	h.disconnect()
	h.consumer.Close()
}

// clusterID waits briefly for the handle's first metadata. It is empty if none came, or if the cluster has no id.
func (h *handle) clusterID(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	id, _ := uninterruptible(ctx, h, func() (string, error) { return h.admin.ClusterID(ctx) })
	return id
}

// serveEvents takes the events that are waiting, and reports whether there were any.
func (h *handle) serveEvents() (served bool) {
	select {
	case h.polling <- struct{}{}:
		defer func() { <-h.polling }()
	default:
		return false
	}
	for event := h.consumer.Poll(0); event != nil; event = h.consumer.Poll(0) {
		h.observe(event)
		served = true
	}
	return served
}

func (h *handle) observe(event rd.Event) {
	switch event := event.(type) {
	case rd.OAuthBearerTokenRefresh:
		if h.cluster.cfg.MskIamRegion != "" {
			h.refreshToken()
		}
	case rd.Error:
		h.cluster.log.Debug("librdkafka", "stream_cluster", h.cluster.cfg.Name, "err", classify(event))
		switch event.Code() {
		case rd.ErrAllBrokersDown:
			h.worn.Store(true)
			h.disconnect()
		case rd.ErrAuthentication, rd.ErrSsl, rd.ErrTransport, rd.ErrResolve, rd.ErrBadMsg:
			h.note(classify(event))
		}
	}
}

// refreshToken answers librdkafka, which asks at the start and again at 80% of a token's life. It fetches OIDC tokens itself.
func (h *handle) refreshToken() {
	ctx, cancel := context.WithTimeout(h.connected, 10*time.Second)
	defer cancel()
	token, expires, err := signer.GenerateAuthToken(ctx, h.cluster.cfg.MskIamRegion)
	if err == nil {
		err = h.consumer.SetOAuthBearerToken(rd.OAuthBearerToken{TokenValue: token, Expiration: time.UnixMilli(expires)})
	}
	if err != nil {
		h.note(snapshot.Faultf(snapshot.Authentication, "no MSK IAM token: %w; check the exporter's AWS credentials", err))
		_ = h.consumer.SetOAuthBearerTokenFailure(err.Error()) // It schedules another try, and fails only for an empty text.
	}
}

// troubleLasts is how long a failed connection explains the calls that fail after it.
const troubleLasts = 30 * time.Second

// note keeps the most telling recent failure to connect: a refused login says more than the disconnect after it.
func (h *handle) note(trouble error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !isSilence(trouble) || h.trouble == nil || isSilence(h.trouble) || time.Since(h.troubleAt) > troubleLasts {
		h.trouble, h.troubleAt = trouble, time.Now()
	}
}

// explain classes a call's error. To a call, a wrong password or certificate looks like a timeout.
func (h *handle) explain(err error) error {
	if err == nil {
		return nil
	}
	if err = classify(err); !isSilence(err) {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	lost := h.connected.Err() != nil
	switch {
	case h.trouble != nil && time.Since(h.troubleAt) < troubleLasts && (lost || !isSilence(h.trouble)):
		return h.trouble
	case lost:
		return &snapshot.Fault{Reason: snapshot.Unreachable, Err: errors.New(
			"every broker is down or drops the connection; if they are up, check security.protocol and the port")}
	}
	return err
}
