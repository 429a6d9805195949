package query

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc/codes"
)

// script is what a server sends, written frame by frame.
type script struct {
	*http2.Framer
	sent bytes.Buffer
}

func play(write func(*script)) []byte {
	s := &script{}
	s.Framer = http2.NewFramer(&s.sent, nil)
	write(s)
	return s.sent.Bytes()
}

func (s *script) fields(last bool, pairs ...string) {
	var block bytes.Buffer
	for pair := range slices.Chunk(pairs, 2) {
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1], Sensitive: true})
	}
	_ = s.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: last})
}

func (s *script) headers()         { s.fields(false, ":status", "200", "content-type", "application/grpc") }
func (s *script) data(data string) { _ = s.WriteData(1, false, []byte(data)) }
func (s *script) success()         { s.fields(true, "grpc-status", "0") }

const hello = "\x00\x00\x00\x00\x05hello"

var ordinary = map[string]func(*script){
	"one frame": func(s *script) { s.headers(); s.data(hello); s.success() },
	"pieces":    func(s *script) { s.headers(); s.data(hello[:5]); s.data(""); s.data(hello[5:]); s.success() },
	"padding": func(s *script) {
		s.headers()
		_ = s.WriteDataPadded(1, false, []byte(hello), make([]byte, 9))
		s.success()
	},
	"other frames between": func(s *script) {
		_ = s.WriteSettings(http2.Setting{ID: http2.SettingHeaderTableSize, Val: 0})
		s.headers()
		_ = s.WritePing(false, [8]byte{1})
		_ = s.WriteRSTStream(7, http2.ErrCodeNo)
		s.data(hello)
		s.success()
	},
}

var unusual = map[string]func(*script){
	"no trailers":        func(s *script) { s.headers(); s.data(hello) },
	"no headers":         func(s *script) { s.data(hello); s.success() },
	"headers twice":      func(s *script) { s.headers(); s.headers(); s.data(hello); s.success() },
	"no message":         func(s *script) { s.headers(); s.success() },
	"no status":          func(s *script) { s.headers(); s.data(hello); s.fields(true, "x", "y") },
	"a short message":    func(s *script) { s.headers(); s.data(hello[:8]); s.success() },
	"a long message":     func(s *script) { s.headers(); s.data(hello + "!"); s.success() },
	"a split prefix":     func(s *script) { s.headers(); s.data(hello[:2]); s.data(hello[2:]); s.success() },
	"compression":        func(s *script) { s.headers(); s.data("\x01" + hello[1:]); s.success() },
	"a huge length":      func(s *script) { s.headers(); s.data("\x00\xff\xff\xff\xff"); s.success() },
	"an end in the data": func(s *script) { s.headers(); _ = s.WriteData(1, true, []byte(hello)); s.success() },
	"another's data":     func(s *script) { s.headers(); _ = s.WriteData(3, false, []byte(hello)); s.success() },
	"a reset": func(s *script) {
		s.headers()
		s.data(hello)
		_ = s.WriteRSTStream(1, http2.ErrCodeInternal)
		s.success()
	},
	"a farewell": func(s *script) { _ = s.WriteGoAway(0, http2.ErrCodeNo, nil); s.headers(); s.data(hello); s.success() },
	"an HTTP error": func(s *script) {
		s.fields(false, ":status", "502", "content-type", "application/grpc")
		s.data(hello)
		s.success()
	},
	"a bad escape": func(s *script) { s.headers(); s.fields(true, "grpc-status", "2", "grpc-message", "100%") },
}

type playback struct {
	net.Conn
	from io.Reader
}

func (p playback) Read(into []byte) (int, error) { return p.from.Read(into) }
func (playback) Write(data []byte) (int, error)  { return len(data), nil }

func answerTo(sent []byte) (*answer, error) {
	return newConn(playback{from: bytes.NewReader(sent)}).roundTrip(call{})
}

func TestOnlyAWholeOrdinaryAnswerIsTaken(t *testing.T) {
	for name, write := range ordinary {
		if a, err := answerTo(play(write)); err != nil || a.code != codes.OK || string(a.message.Materialize()) != "hello" {
			t.Errorf("%s: %+v, %v", name, a, err)
		}
	}
	for name, write := range unusual {
		if a, err := answerTo(play(write)); err == nil {
			t.Errorf("%s: taken as %+v", name, a)
		}
	}
}

// A list that is cut short would tell the kubelet that containers have gone.
func FuzzSuccessHasTheWholeMessage(f *testing.F) {
	for _, scripts := range []map[string]func(*script){ordinary, unusual} {
		for _, write := range scripts {
			f.Add(play(write))
		}
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		a, err := answerTo(sent)
		if err != nil || a.code != codes.OK {
			return
		}
		var want []byte
		for frames := http2.NewFramer(nil, bytes.NewReader(sent)); ; {
			frame, err := frames.ReadFrame()
			if headers, ok := frame.(*http2.HeadersFrame); err != nil || ok && headers.StreamEnded() {
				break
			}
			if data, ok := frame.(*http2.DataFrame); ok {
				want = append(want, data.Data()...)
			}
		}
		if got := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(a.message.Len())), a.message.Materialize()...); !bytes.Equal(got, want) {
			t.Errorf("took %q from data frames with %q", got, want)
		}
	})
}
