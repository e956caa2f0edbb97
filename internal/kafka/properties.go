package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// properties are librdkafka's. They hold secrets, so they are never printed.
type properties map[string]string

// fixedProperties keep the exporter read-only, and the end offset the high watermark.
func fixedProperties() properties {
	return properties{
		"enable.auto.commit":       "false",
		"enable.auto.offset.store": "false",
		"allow.auto.create.topics": "false",
		"isolation.level":          "read_uncommitted",
	}
}

var (
	lineBreak       = regexp.MustCompile(`\r\n|\r|\n`)
	secondProperty  = regexp.MustCompile(`[\s,;](sasl|ssl|security)\.[a-z.]+ *=`)
	trailingComment = regexp.MustCompile(`\s#`)
	propertyKey     = regexp.MustCompile(`^[a-z][a-z0-9_]*(\.[a-z0-9_]+)+$|^(debug|log_level|acks|retries|partitioner)$`)
)

// parseProperties reads key=value lines and # comments, as kcat does. Its errors never quote a value.
func parseProperties(text string) (properties, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the file is empty") // As it is for a moment while it is rewritten.
	}
	parsed := properties{}
	for i, line := range lineBreak.Split(text, -1) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := parsed.add(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return parsed, nil
}

func (p properties) add(line string) error {
	key, value, found := strings.Cut(line, "=")
	key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
	if !found || !propertyKey.MatchString(key) {
		return errors.New("expected a librdkafka property as key=value, or a # comment")
	}
	if instead := insteadOfJava(key, value); instead != "" {
		return fmt.Errorf("%s is for Java clients; %s", key, instead)
	}
	fixed, isFixed := fixedProperties()[key]
	switch {
	case strings.ContainsRune(value, 0):
		return fmt.Errorf("%s holds a NUL byte; save the file as UTF-8", key)
	case len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && value[0] == value[len(value)-1]:
		return fmt.Errorf("%s is in quotes, which would count as part of the value; remove them", key)
	case secondProperty.MatchString(value):
		return fmt.Errorf("%s is followed by another property; give each a line of its own", key)
	case trailingComment.MatchString(value) && !strings.HasSuffix(key, "password") && !strings.HasSuffix(key, "secret"):
		return fmt.Errorf("%s is followed by a comment, which would count as part of the value; give it a line of its own", key)
	case isFixed && !strings.EqualFold(value, fixed):
		return fmt.Errorf("%s is always %s here, since the exporter only reads and measures to the high watermark; remove it", key, fixed)
	case strings.HasPrefix(key, "go."), key == "transactional.id", key == "plugin.library.paths":
		return fmt.Errorf("%s does not apply to the exporter; remove it", key)
	case strings.HasPrefix(key, "kcat."), strings.HasPrefix(key, "kafkacat."), key == "bootstrap.servers", key == "metadata.broker.list":
		// The file can be shared with kcat. The brokers are those of the cluster's own variable.
	case key == "sasl.mechanisms":
		p["sasl.mechanism"] = value
	case key == "ssl.endpoint.identification.algorithm" && value == "":
		p[key] = "none" // Java's way to write it, which kcat also takes.
	default:
		p[key] = value
	}
	return nil
}

// insteadOfJava says what to write in place of a property that only Kafka's Java client has.
func insteadOfJava(key, value string) string {
	switch {
	case key == "sasl.jaas.config":
		return "write sasl.username and sasl.password (PLAIN, SCRAM), sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret (OIDC), " +
			"or sasl.kerberos.principal and sasl.kerberos.keytab; for MSK IAM set the cluster's _MSK_IAM_REGION variable"
	case strings.HasPrefix(key, "sasl.mechanism") && strings.EqualFold(value, "AWS_MSK_IAM"), key == "sasl.client.callback.handler.class":
		return "for MSK IAM remove it and set the cluster's _MSK_IAM_REGION variable"
	case strings.HasPrefix(key, "sasl.login."):
		return "for OIDC write sasl.oauthbearer.method=oidc"
	case strings.HasPrefix(key, "ssl.truststore."):
		return "export the CA as PEM (keytool -exportcert -rfc) and write ssl.ca.location"
	case key == "ssl.keystore.type", key == "ssl.keystore.key", key == "ssl.keystore.certificate.chain",
		key == "ssl.keystore.location" && strings.HasSuffix(strings.ToLower(value), ".jks"):
		return "write ssl.certificate.location and ssl.key.location (PEM), or ssl.keystore.location for a PKCS#12 store (keytool -importkeystore converts JKS)"
	case key == "ssl.protocol", key == "ssl.enabled.protocols", key == "request.timeout.ms", key == "default.api.timeout.ms",
		key == "max.poll.records", strings.HasSuffix(key, "serializer"), strings.HasPrefix(key, "schema.registry."), strings.HasPrefix(key, "basic.auth."):
		return "the exporter needs nothing in its place, so remove it"
	}
	return ""
}
