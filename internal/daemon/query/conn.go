package query

import (
	"bufio"
	"bytes"
	"errors"
	"math"
	"net"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	// HTTP/2's own starting values.
	initialWindowBytes = 65535
	headerTableBytes   = 4096
	maxFrameBytes      = 16 << 10

	// The server gets the largest window once. A connection is spent before a reply could
	// fill that, and long before its stream ids run out.
	windowBytes   = math.MaxInt32
	maxReplyBytes = 1 << 28
	spentBytes    = windowBytes / 2
	spentStream   = 1 << 20

	// A full node's list fits in a few system calls.
	readBufferBytes = 128 << 10
)

// conn is an HTTP/2 connection that carries one call at a time. Nothing reads it
// between calls, so a server's farewell shows as the next call's failure.
type conn struct {
	socket net.Conn
	framer *http2.Framer
	// out holds frames until the next request, so that acknowledgements need no write of their own.
	out     *bufio.Writer
	block   bytes.Buffer
	encoder *hpack.Encoder

	nextStream           uint32
	sendWindow, received int64
}

func newConn(socket net.Conn) *conn {
	c := &conn{socket: socket, out: bufio.NewWriter(socket), nextStream: 1, sendWindow: initialWindowBytes}
	c.encoder = hpack.NewEncoder(&c.block)
	c.framer = http2.NewFramer(c.out, bufio.NewReaderSize(socket, readBufferBytes))
	c.framer.ReadMetaHeaders = hpack.NewDecoder(headerTableBytes, nil)
	c.framer.SetMaxReadFrameSize(maxFrameBytes)
	c.framer.SetReuseFrames()
	// A failure to write shows at the flush.
	_, _ = c.out.WriteString(http2.ClientPreface)
	_ = c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: windowBytes})
	_ = c.framer.WriteWindowUpdate(0, windowBytes-initialWindowBytes)
	return c
}

func (c *conn) close() { _ = c.socket.Close() }

// spent reports whether another call might have to wait for flow control.
func (c *conn) spent() bool {
	return c.sendWindow < prefixBytes+maxRequestBytes || c.received > spentBytes || c.nextStream > spentStream
}

// roundTrip makes a call. After an error the connection is of no more use.
func (c *conn) roundTrip(call call) (*answer, error) {
	stream := c.nextStream
	c.nextStream += 2
	if err := c.send(stream, call); err != nil {
		return nil, err
	}
	a := &answer{}
	for a.trailer == nil {
		if err := c.receive(stream, a); err != nil {
			a.message.Free()
			return nil, err
		}
	}
	return a, nil
}

func (c *conn) send(stream uint32, call call) error {
	c.block.Reset()
	for _, field := range call.fields {
		_ = c.encoder.WriteField(field) // A bytes.Buffer takes everything.
	}
	c.sendWindow -= int64(len(call.body))
	return errors.Join(
		c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: c.block.Bytes(), EndHeaders: true}),
		c.framer.WriteData(stream, true, call.body),
		c.out.Flush(),
	)
}

// receive handles one frame.
func (c *conn) receive(stream uint32, a *answer) error {
	frame, err := c.framer.ReadFrame()
	if err != nil {
		return err
	}
	ours := frame.Header().StreamID == stream
	switch frame := frame.(type) {
	case *http2.DataFrame:
		if c.received += int64(frame.Length); !ours || frame.StreamEnded() {
			return errUnusual
		}
		return a.addData(frame.Data())
	case *http2.MetaHeadersFrame:
		if !ours || frame.Truncated {
			return errUnusual
		}
		return a.addFields(frame.Fields, frame.StreamEnded())
	case *http2.RSTStreamFrame:
		// A server may reset a stream after its trailers, which is seen a call later.
		if ours {
			return errUnusual
		}
	case *http2.WindowUpdateFrame:
		if frame.StreamID == 0 {
			c.sendWindow += int64(frame.Increment)
		}
	case *http2.SettingsFrame:
		if size, has := frame.Value(http2.SettingHeaderTableSize); has {
			c.encoder.SetMaxDynamicTableSizeLimit(size)
		}
		if !frame.IsAck() {
			return c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		if !frame.IsAck() {
			return c.framer.WritePing(true, frame.Data)
		}
	default:
		return errUnusual
	}
	return nil
}
