//go:build e2e

package rig

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const requestTimeout = 30 * time.Second

// Client makes HTTP requests and follows no redirect. Its zero value is ready for plain HTTP.
type Client struct {
	Username, Password string
	TLS                *tls.Config
	Header             http.Header
}

// Reply is an HTTP response, read whole.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// StatusError is a reply that was not a success.
type StatusError struct{ Reply }

func (e *StatusError) Error() string { return fmt.Sprintf("status %d: %.500s", e.Status, e.Body) }

// Do sends a request, with body as JSON unless it is nil. Any status is a reply, not an error.
func (c Client) Do(method, url string, body any) (Reply, error) {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return Reply{}, err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(payload))
	if err != nil {
		return Reply{}, err
	}
	if c.Header != nil {
		request.Header = c.Header.Clone()
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Username != "" {
		request.SetBasicAuth(c.Username, c.Password)
	}
	transport := http.Transport{TLSClientConfig: c.TLS, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Reply{}, fmt.Errorf("%s %s: %w", method, url, err)
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, content}, err
}

// Call is Do for a request that must succeed. It decodes the JSON reply into result, unless that is nil.
func (c Client) Call(method, url string, body, result any) error {
	reply, err := c.Do(method, url, body)
	switch {
	case err != nil:
		return err
	case reply.Status/100 != 2:
		return fmt.Errorf("%s %s: %w", method, url, &StatusError{reply})
	case result == nil:
		return nil
	}
	return json.Unmarshal(reply.Body, result)
}

// Answers is a Ready check that passes once a GET of the URL succeeds.
func (c Client) Answers(url string) func() error {
	return func() error { return c.Call(http.MethodGet, url, nil, nil) }
}
