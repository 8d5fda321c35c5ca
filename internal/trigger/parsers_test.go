package trigger

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzChannelMessage(f *testing.F) {
	f.Add([]byte(`[{"method":"notifications/claude/channel","params":{"content":"hi","meta":{"todo_id":"7"}}}]`))
	f.Add([]byte(`{"id":1,"method":"ping"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		messages, _ := parseRPC(data) // what it took before an error must be sound too
		for _, message := range messages {
			if event, ok := parseNotification(message.Params); ok != (event != nil) || ok && len(message.Params) > maxChannelParams {
				t.Errorf("%s gives %+v", data, event)
			}
		}
	})
}

func FuzzSeenFile(f *testing.F) {
	f.Add([]byte(`{"version":1,"through":3,"sources":{"webhook.ci":"AAECAwQFBgcICQoL/////wAB"}}`))
	path := filepath.Join(f.TempDir(), seenFile)
	f.Fuzz(func(t *testing.T, data []byte) {
		defer os.Remove(path) // ext4 flushes a file that is overwritten
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		table := seenTable{}
		through, _ := table.load(path) // a damaged one may be an error
		for source, log := range table.snapshot(through).Sources {
			if len(log)%entrySize != 0 {
				t.Errorf("%s keeps part of an entry", source)
			}
		}
	})
}
