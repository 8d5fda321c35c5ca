package systemd

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"

	"github.com/godbus/dbus/v5"
)

type recorded struct {
	net.Conn
	from io.Reader
}

func (r recorded) Read(p []byte) (int, error) { return r.from.Read(p) }

// Whatever signals the manager sends around it, a reply passes whole.
func FuzzSieve(f *testing.F) {
	f.Add("PropertiesChanged", "ActiveState", "running")
	f.Add("JobRemoved", "l\nB", "")
	f.Fuzz(func(t *testing.T, member, text, more string) {
		var wire bytes.Buffer
		signal := dbus.Message{Type: dbus.TypeSignal, Body: []any{text, more}, Headers: map[dbus.HeaderField]dbus.Variant{
			dbus.FieldPath: dbus.MakeVariant(dbus.ObjectPath("/")), dbus.FieldInterface: dbus.MakeVariant("a.b"),
			dbus.FieldMember: dbus.MakeVariant(member), dbus.FieldSignature: dbus.MakeVariant(dbus.SignatureOf(text, more)),
		}}
		reply := dbus.Message{Type: dbus.TypeMethodReply, Body: signal.Body, Headers: map[dbus.HeaderField]dbus.Variant{
			dbus.FieldReplySerial: dbus.MakeVariant(uint32(1)), dbus.FieldSignature: signal.Headers[dbus.FieldSignature],
		}}
		if signal.EncodeTo(&wire, binary.NativeEndian) != nil {
			t.Skip("no manager sends that")
		}
		before := wire.Len()
		if err := reply.EncodeTo(&wire, binary.NativeEndian); err != nil {
			t.Fatal(err)
		}
		sent := bytes.Clone(wire.Bytes())
		got, _ := io.ReadAll(newSieve(recorded{from: &wire})) // it ends with the recording
		if !bytes.Equal(got, sent) && (member == "JobRemoved" || !bytes.Equal(got, sent[before:])) {
			t.Errorf("%q came of %q", got, sent)
		}
	})
}
