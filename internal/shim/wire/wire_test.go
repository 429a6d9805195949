package wire

import (
	"testing"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// FuzzAgreesWithProtobuf holds the readers against a full decode.
func FuzzAgreesWithProtobuf(f *testing.F) {
	one, _ := proto.Marshal(&cri.ContainerStatus{Id: "abc", ExitCode: -1, Labels: map[string]string{"a": "b"}})
	two, _ := proto.Marshal(&cri.ContainerStatus{Id: "later", ExitCode: 255})
	for _, seed := range [][]byte{nil, one, append(one, two...), one[:3], {0x0b, 0x0c}, {0x08, 0x01}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		id, exitCode := string(Bytes(encoded, 1)), int32(Varint(encoded, 7))
		var want cri.ContainerStatus
		if proto.Unmarshal(encoded, &want) == nil && (id != want.GetId() || exitCode != want.GetExitCode()) {
			t.Errorf("read %q and %d, want %q and %d", id, exitCode, want.GetId(), want.GetExitCode())
		}
	})
}
