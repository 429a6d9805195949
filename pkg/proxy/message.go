package proxy

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/mem"
)

// Message is an encoded reply. One that came from the upstream lives in pooled
// buffers: a hook may hand it on once, and must not use it after that.
type Message struct {
	parts mem.BufferSlice
}

// NewMessage wraps encoded bytes, which must not change afterwards.
func NewMessage(encoded []byte) Message {
	return Message{}.Append(encoded)
}

// Len is the encoded size in bytes.
func (m Message) Len() int { return m.parts.Len() }

// Bytes returns a copy of the encoding.
func (m Message) Bytes() []byte { return m.parts.Materialize() }

// Append returns m followed by more bytes, which must not change afterwards.
// Protobuf reads that as a merge: lists grow and scalars are replaced.
func (m Message) Append(encoded []byte) Message {
	if len(encoded) == 0 {
		return m
	}
	return Message{append(slices.Clip(m.parts), mem.SliceBuffer(encoded))}
}

// rawCodec moves messages without reading them.
type rawCodec struct{}

// Name is empty so that the content type stays plain application/grpc.
func (rawCodec) Name() string { return "" }

func (rawCodec) Marshal(value any) (mem.BufferSlice, error) {
	message, ok := value.(*Message)
	if !ok {
		return nil, fmt.Errorf("proxy cannot send a %T", value)
	}
	return message.parts, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, value any) error {
	switch target := value.(type) {
	case *Message:
		data.Ref()
		target.parts = data
	case *[]byte:
		*target = data.Materialize()
	default:
		return fmt.Errorf("proxy cannot receive into a %T", value)
	}
	return nil
}
