// Package wire reads single fields of a protobuf message without decoding the
// rest. As in a full decode, the last occurrence of a field wins. Malformed
// input reads as if it ended where the fault begins.
package wire

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/crishim/crishim/pkg/proxy"
)

// Bytes is a string, bytes or message field. It shares the message's memory.
func Bytes(message []byte, number protowire.Number) []byte {
	var value []byte
	for encoded := range occurrences(message, number, protowire.BytesType) {
		value, _ = protowire.ConsumeBytes(encoded)
	}
	return value
}

// Varint is an integer, boolean or enum field.
func Varint(message []byte, number protowire.Number) uint64 {
	var value uint64
	for encoded := range occurrences(message, number, protowire.VarintType) {
		value, _ = protowire.ConsumeVarint(encoded)
	}
	return value
}

func occurrences(message []byte, wantNumber protowire.Number, wantType protowire.Type) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(message) > 0 {
			number, kind, tagLen := protowire.ConsumeTag(message)
			if tagLen < 0 {
				return
			}
			valueLen := protowire.ConsumeFieldValue(number, kind, message[tagLen:])
			if valueLen < 0 {
				return
			}
			if number == wantNumber && kind == wantType && !yield(message[tagLen:tagLen+valueLen]) {
				return
			}
			message = message[tagLen+valueLen:]
		}
	}
}

// ID reads the id that every request about one sandbox or container, and every
// reply that makes one, has as its first field.
func ID(message []byte) string { return string(Bytes(message, 1)) }

// Reply encodes an answer of the shim's own.
func Reply(reply proto.Message) (proxy.Message, error) {
	encoded, err := proto.Marshal(reply)
	return proxy.NewMessage(encoded), err
}
