package query

import (
	"context"
	"encoding/binary"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	// prefixBytes come before a message: a flag for compression, and the length.
	prefixBytes = 5
	// maxRequestBytes keeps the headers, and the message, within one frame each.
	maxRequestBytes = 4 << 10
	// A timeout has at most eight digits.
	maxTimeout = 99_999_999 * time.Millisecond
)

var errUnusual = errors.New("the answer is not an ordinary one")

// call is a request in gRPC's encoding, and where its answer goes.
type call struct {
	fields          []hpack.HeaderField
	body            []byte
	codec           encoding.CodecV2
	header, trailer *metadata.MD
}

// newCall reports false for a call that is not an ordinary one.
func newCall(ctx context.Context, method string, request any, options []grpc.CallOption) (c call, ok bool) {
	for _, option := range options {
		switch option := option.(type) {
		case grpc.ForceCodecV2CallOption:
			c.codec = option.CodecV2
		case grpc.HeaderCallOption:
			c.header = option.HeaderAddr
		case grpc.TrailerCallOption:
			c.trailer = option.TrailerAddr
		default:
			return c, false
		}
	}
	if c.fields, ok = requestFields(ctx, method); !ok || c.codec == nil || c.header == nil || c.trailer == nil {
		return c, false
	}
	message, err := c.codec.Marshal(request)
	defer message.Free()
	if err != nil || message.Len() > maxRequestBytes {
		return c, false
	}
	c.body = make([]byte, prefixBytes+message.Len())
	binary.BigEndian.PutUint32(c.body[1:], uint32(message.CopyTo(c.body[prefixBytes:])))
	return c, true
}

func requestFields(ctx context.Context, method string) (fields []hpack.HeaderField, ok bool) {
	fields = append(make([]hpack.HeaderField, 0, 8),
		hpack.HeaderField{Name: ":method", Value: "POST"},
		hpack.HeaderField{Name: ":scheme", Value: "http"},
		hpack.HeaderField{Name: ":path", Value: method},
		hpack.HeaderField{Name: ":authority", Value: "localhost"},
		hpack.HeaderField{Name: "content-type", Value: "application/grpc"},
		hpack.HeaderField{Name: "user-agent", Value: "grpc-go/" + grpc.Version},
		hpack.HeaderField{Name: "te", Value: "trailers"},
	)
	if deadline, has := ctx.Deadline(); has {
		left := time.Until(deadline)
		if left <= 0 || left >= maxTimeout {
			return nil, false
		}
		// It is rounded up, so that the caller's deadline comes first. Sensitive keeps it out of the table of repeated headers.
		fields = append(fields, hpack.HeaderField{Name: "grpc-timeout", Value: strconv.FormatInt(left.Milliseconds()+1, 10) + "m", Sensitive: true})
	}
	pairs, _ := metadata.FromOutgoingContext(ctx)
	size := 0
	for name, values := range pairs {
		if slices.Contains([]string{":authority", "content-type", "user-agent"}, name) {
			continue
		}
		for _, value := range values {
			field := hpack.HeaderField{Name: name, Value: value}
			if size += int(field.Size()); size > maxRequestBytes || needsGRPC(name) {
				return nil, false
			}
			fields = append(fields, field)
		}
	}
	return fields, true
}

// needsGRPC reports whether a header has an encoding or a meaning of gRPC's own, as a status's details do.
func needsGRPC(name string) bool {
	return strings.HasSuffix(name, "-bin") || strings.HasPrefix(name, "grpc-") || strings.HasPrefix(name, ":")
}

func (c call) deliver(a *answer, reply any) error {
	defer a.message.Free()
	*c.header, *c.trailer = a.header, a.trailer
	if a.code != codes.OK {
		return status.Error(a.code, a.text)
	}
	if err := c.codec.Unmarshal(a.message, reply); err != nil {
		return status.Errorf(codes.Internal, "decode the reply: %v", err)
	}
	return nil
}

// answer gathers a reply from its frames.
type answer struct {
	header, trailer metadata.MD
	message         mem.BufferSlice
	// begun is set once the prefix has come, and missing counts down from its length.
	begun   bool
	missing int
	code    codes.Code
	text    string
}

func (a *answer) addData(data []byte) error {
	if !a.begun {
		if a.header == nil || len(data) < prefixBytes || data[0] != 0 {
			return errUnusual
		}
		length := binary.BigEndian.Uint32(data[1:])
		if length > maxReplyBytes {
			return errUnusual
		}
		a.begun, a.missing, data = true, int(length), data[prefixBytes:]
	}
	if a.missing -= len(data); a.missing < 0 {
		return errUnusual
	}
	if len(data) > 0 {
		a.message = append(a.message, mem.Copy(data, mem.DefaultBufferPool()))
	}
	return nil
}

// addFields takes the headers, or if last the trailers. An error may come as trailers alone.
func (a *answer) addFields(fields []hpack.HeaderField, last bool) (err error) {
	pairs := metadata.MD{}
	var httpStatus, contentType, code string
	for _, field := range fields {
		switch field.Name {
		case ":status":
			httpStatus = field.Value
		case "content-type":
			contentType = field.Value
		case "grpc-status":
			code = field.Value
		case "grpc-message":
			if a.text, err = url.PathUnescape(field.Value); err != nil {
				return errUnusual
			}
		case "grpc-accept-encoding":
		default:
			if needsGRPC(field.Name) {
				return errUnusual
			}
			pairs[field.Name] = append(pairs[field.Name], field.Value)
		}
	}
	first := a.header == nil
	if first && (httpStatus != "200" || contentType != "application/grpc") || !first && !last {
		return errUnusual
	}
	if !last {
		a.header = pairs
		return nil
	}
	number, err := strconv.ParseUint(code, 10, 31)
	a.code, a.trailer = codes.Code(number), pairs
	if err != nil || a.missing > 0 || a.code == codes.OK && !a.begun {
		return errUnusual
	}
	return nil
}
