package deadletter

import "github.com/twmb/franz-go/pkg/kgo"

const headerReceipt = "chute.receipt"

// Receipt returns a record for the dead-letter topic that is no letter. It notes
// something that must be remembered after a group's offsets have expired.
func Receipt(topic string, value []byte) *kgo.Record {
	return &kgo.Record{Topic: topic, Value: value, Headers: []kgo.RecordHeader{{Key: headerReceipt, Value: []byte(version)}}}
}

// IsReceipt reports whether Receipt made r.
func IsReceipt(r *kgo.Record) bool { return len(r.Headers) == 1 && r.Headers[0].Key == headerReceipt }
