package api

import (
	"bytes"
	"testing"
)

// The frames that are read from any bytes encode back to the start of those bytes.
func FuzzFrames(f *testing.F) {
	f.Add(AppendFrame(AppendFrame(nil, FrameResize, AppendSize(nil, 80, 24)), FrameInput, []byte("ls\r")))
	f.Add([]byte("S\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var again []byte
		for frames := NewFrameReader(bytes.NewReader(data)); ; {
			frame, err := frames.Next()
			if err != nil {
				break
			}
			frame.Size()
			again = AppendFrame(again, frame.Type, frame.Data)
		}
		if !bytes.HasPrefix(data, again) {
			t.Errorf("read %q from %q", again, data)
		}
	})
}
