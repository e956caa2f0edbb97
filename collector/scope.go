package collector

import (
	"crypto/sha256"
	"encoding/binary"
	"regexp"
)

// Scope says which consumers and topics this exporter covers. The zero value covers all.
// Sources apply it before they fetch anything; the collector applies it to the topics in their reports.
type Scope struct {
	ConsumersInclude, ConsumersExclude *regexp.Regexp
	TopicsInclude, TopicsExclude       *regexp.Regexp
	// Shard of Shards is this replica's share of the consumers.
	Shard, Shards int
}

// Consumer reports whether a discovered consumer is covered.
func (s Scope) Consumer(name string) bool {
	return s.Owns(name) && matches(name, s.ConsumersInclude, s.ConsumersExclude)
}

// Owns reports whether the consumer falls to this replica. It is the only test for a consumer that the operator named.
func (s Scope) Owns(name string) bool {
	if s.Shards <= 1 {
		return true
	}
	// Replicas of different releases must agree, and names that differ in one digit must spread evenly.
	sum := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint64(sum[:])%uint64(s.Shards) == uint64(s.Shard)
}

// Topic reports whether a topic is covered.
func (s Scope) Topic(name string) bool { return matches(name, s.TopicsInclude, s.TopicsExclude) }

func matches(name string, include, exclude *regexp.Regexp) bool {
	return (include == nil || include.MatchString(name)) && (exclude == nil || !exclude.MatchString(name))
}
